// Package service holds long-lived sessions for the front ends: the HTTP API,
// MCP and the command line. It decides who may do what, runs each call once, and
// keeps what must outlast a restart.
//
// Several processes may share one folder of state. Each session that is open has
// one of them as its holder, to which the others send its requests.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// Config sets up a Service.
type Config struct {
	// Supervisor makes one with the back ends of a machine. The Service closes it.
	Supervisor func(spec.Machine) (*supervisor.Supervisor, error)
	// Serving is nil unless there are clients beside the user's own commands.
	Serving *Serving
	// Fleet is nil on one machine. With it, Serving is needed, and a worker's has only a Base.Machine.
	Fleet *Membership
	// Limits that are zero are those of DefaultLimits.
	Limits  Limits
	Version string
	// Log is by default silent.
	Log *slog.Logger
}

// Serving is what the operator of a server allows its clients.
type Serving struct {
	// Base is what every client's session stays within, and starts from.
	Base       spec.Session
	Shares     []api.Share
	AdminToken string
}

// Limits bound what a Service takes on.
type Limits struct {
	// IdleTimeout and Lifetime are a session's by default, and the most that an agent gets.
	IdleTimeout, Lifetime time.Duration
	// KeepExpired is how long an expired session's changes can be reviewed.
	KeepExpired time.Duration
	// ApprovalTimeout is how long a question waits for its answer, and a single grant for its call.
	ApprovalTimeout time.Duration
	// SDKApprovalWait is how long a call from E2B's SDKs waits for its approval.
	SDKApprovalWait time.Duration
	// OpenSessions and Calls count for the process, and OwnSessions for each agent, in any state.
	OpenSessions, OwnSessions, Calls int
}

// DefaultLimits returns those that hold unless the operator sets others.
func DefaultLimits() Limits {
	return Limits{
		IdleTimeout: 30 * time.Minute, Lifetime: 24 * time.Hour, KeepExpired: 7 * 24 * time.Hour, ApprovalTimeout: time.Hour,
		OpenSessions: 1000, OwnSessions: 1000, Calls: 256,
	}
}

func (l Limits) orDefault() Limits {
	d := DefaultLimits()
	return Limits{
		cmp.Or(l.IdleTimeout, d.IdleTimeout), cmp.Or(l.Lifetime, d.Lifetime), cmp.Or(l.KeepExpired, d.KeepExpired), cmp.Or(l.ApprovalTimeout, d.ApprovalTimeout),
		l.SDKApprovalWait,
		cmp.Or(l.OpenSessions, d.OpenSessions), cmp.Or(l.OwnSessions, d.OwnSessions), cmp.Or(l.Calls, d.Calls),
	}
}

// A Service is safe for concurrent use. What it refuses is an *api.Problem.
// Wherever a method takes a ref, that is a session's id or name.
type Service struct {
	config Config
	log    *slog.Logger
	// sup is for what needs no sandbox.
	sup      *supervisor.Supervisor
	dir      string
	store    *store.Store
	presence *presence
	// fleet is nil on one machine.
	fleet     *member
	metrics   *metrics
	history   history
	oversight *oversight
	// stopping ends when Stop begins.
	stopping context.Context
	stop     context.CancelFunc
	chores   sync.WaitGroup

	leasing, saving sessionLocks
	// warmed holds the templates whose sandboxes the pool keeps ready.
	warmed sync.Map

	starting    sync.Mutex
	supervisors map[spec.Machine]*supervisor.Supervisor

	mu       sync.Mutex
	held     map[string]*held
	opening  int // sessions that have no id yet
	calls    int
	watched  map[*tokenWatch]bool
	requests map[string]int // by the token's name
}

// Open returns a Service, once it has taken note of the processes that died.
func Open(c Config) (_ *Service, err error) {
	c.Limits = c.Limits.orDefault()
	s := &Service{
		config: c, log: cmp.Or(c.Log, slog.New(slog.DiscardHandler)), oversight: newOversight(),
		supervisors: map[spec.Machine]*supervisor.Supervisor{}, held: map[string]*held{}, watched: map[*tokenWatch]bool{}, requests: map[string]int{},
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	var machine spec.Machine
	if c.Serving != nil {
		machine = c.Serving.Base.Machine
	}
	if s.sup, err = s.supervisor(machine); err != nil {
		return nil, err
	}
	s.dir = filepath.Join(s.sup.Home(), "server")
	if err := os.MkdirAll(filepath.Join(s.dir, "run"), 0o700); err != nil {
		return nil, err
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	if err := s.openStore(); err != nil {
		return nil, err
	}
	s.metrics = newMetrics(s)
	if err := s.openPool(); err != nil {
		return nil, err
	}
	s.chores.Go(s.keepHouse)
	return s, nil
}

func (s *Service) openStore() (err error) {
	id := NewID
	if m := s.config.Fleet; m != nil {
		s.fleet, id = &member{Membership: *m}, m.ID
	}
	if s.presence, err = announce(filepath.Join(s.dir, "run"), id); err != nil {
		return err
	}
	if s.fleet != nil {
		return errors.Join(s.presence.sweep(), s.openReplica(s.stopping))
	}
	if s.store, err = store.Open(filepath.Join(s.dir, "server.db")); err != nil {
		return err
	}
	if err := errors.Join(s.buryDead(), s.presence.sweep(), s.noticePolicy()); err != nil {
		return err
	}
	s.logFailure("look for sessions that the store lacks", s.adoptStrays())
	return nil
}

// Dir is the private folder that holds the Service's files.
func (s *Service) Dir() string { return s.dir }

// Stopping is closed when Stop begins.
func (s *Service) Stopping() <-chan struct{} { return s.stopping.Done() }

func (s *Service) supervisor(m spec.Machine) (_ *supervisor.Supervisor, err error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	sup := s.supervisors[m]
	if sup == nil {
		if sup, err = s.config.Supervisor(m); err != nil {
			return nil, err
		}
		s.supervisors[m] = sup
		for _, note := range sup.Notes() {
			s.log.Warn(note)
		}
	}
	return sup, nil
}

// Stop takes no more work, lets the calls that run finish until ctx ends, and
// interrupts the rest. It suspends every session. What is recorded can be read until Close.
func (s *Service) Stop(ctx context.Context) error {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	for s.working() && ctx.Err() == nil {
		if s.IsWorker() { // Others can take these over meanwhile.
			s.suspendDue()
		}
		time.Sleep(10 * time.Millisecond)
	}
	err := s.suspendAll()
	if s.chores.Wait(); s.IsWorker() {
		s.logFailure("suspend the sessions", err)
		err = s.handBack()
	}
	if s.fleet != nil {
		err = errors.Join(err, s.fleet.ShareAudit(s.fleet.Life()))
	}
	return err
}

// Close follows Stop.
func (s *Service) Close() (err error) {
	if err = s.oversight.close(); s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	if s.presence != nil {
		s.presence.withdraw()
	}
	for _, sup := range s.supervisors {
		err = errors.Join(err, sup.Close())
	}
	return err
}

// Health says why no work can be taken, if so.
func (s *Service) Health() error {
	if s.stopping.Err() != nil {
		return errStopping
	}
	_, err := s.store.LastEvent()
	return err
}

// Info describes the server to a caller.
func (s *Service) Info(c Caller) api.Info {
	info := api.Info{Version: s.config.Version, Name: c.Name, Role: c.Role, Shares: []api.Share{}}
	if serving := s.config.Serving; serving != nil && c.may(read) == nil {
		info.Workspace, info.Shares = serving.Base.Workspace, append(info.Shares, serving.Shares...)
	}
	return info
}
