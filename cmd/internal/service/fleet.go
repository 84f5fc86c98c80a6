package service

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/vfs"
)

// A Fleet is a process's way to the others, and to what they share.
//
// Each has a replica of one store. A front takes clients' requests, and passes those that
// need a session's sandbox or files to the worker that holds it.
type Fleet interface {
	store.Ledger
	// ID names this life of the process, and Secret is the same for all members.
	ID() string
	Secret() string
	// Life ends when this process has given the fleet up. Nothing can be stored there after that.
	Life() context.Context

	// Feed fills a replica. After Sync it has all that was written, and after Await all that another had Seen.
	Feed(ctx context.Context, whole bool, take func(store.Entry) error) error
	Sync(context.Context) error
	Seen() int64
	Await(ctx context.Context, seen int64) error

	// Members is for fronts, and is up to date after SyncMembers. Alive is false only for one that is gone for good.
	Members() []Member
	SyncMembers(context.Context) error
	Alive(id string) bool
	// Transport takes requests whose URL has a member's id as its host.
	Transport() http.RoundTripper

	Depot() vfs.Depot
	Sweep(ctx context.Context, packs func() ([][]byte, error)) error
	ShareArtifact(ctx context.Context, id string, content io.Reader) error
	FetchArtifact(ctx context.Context, id string, into io.Writer) error

	// ShareAudit sends what is new in the log that was offered. Audit returns all members' as one, which it builds in dir.
	OfferAudit(ctx context.Context, machine string, log *audit.Log) error
	ShareAudit(context.Context) error
	Audit(ctx context.Context, dir string) (*audit.Log, error)
}

// A Member is a process of a fleet, as it describes itself.
type Member struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Machine stands for its folder of state, and so outlasts it.
	Machine string `json:"machine"`
	Worker  bool   `json:"worker"`
	// Flags is a digest of what a front says of its sessions.
	Flags string `json:"flags,omitempty"`

	// The rest is a worker's. Images are those that it need not fetch.
	Tiers       []sandbox.Tier `json:"tiers,omitempty"`
	Images      []string       `json:"images,omitempty"`
	Sessions    int            `json:"sessions"`
	MaxSessions int            `json:"max_sessions"`
	Calls       int            `json:"calls"`
	Draining    bool           `json:"draining,omitempty"`
	// Trouble says why it takes no calls.
	Trouble string `json:"trouble,omitempty"`
	// Silent is set by whoever has not heard from it for some seconds.
	Silent bool `json:"silent,omitempty"`
}

// Membership makes a Service one of a fleet.
type Membership struct {
	Fleet
	// Self has what does not change. Its Images may be nil.
	Self Member
	// PackEvery is how often a worker copies the files of a session that has had work.
	PackEvery time.Duration
}

// A member is a Service's part in a fleet.
type member struct {
	Membership
	policy mirror
	source source
	// packers hold a *packer for each session whose files are here.
	packers sync.Map
	places  placements
}

// IsFront reports a member that takes clients.
func (s *Service) IsFront() bool { return s.fleet != nil && !s.fleet.Self.Worker }

// IsWorker reports one that runs their sessions.
func (s *Service) IsWorker() bool { return s.fleet != nil && s.fleet.Self.Worker }

// alive is true of a holder that may be. A worker leaves that judgment to the fronts.
func (s *Service) alive(holder string) bool {
	if s.fleet == nil {
		return s.presence.alive(holder)
	}
	return s.IsWorker() || s.fleet.Alive(holder)
}

// openReplica returns once the store has all that the fleet has.
func (s *Service) openReplica(ctx context.Context) (err error) {
	f := s.fleet
	s.store, err = store.OpenReplica(s.presence.file(".db"), store.Replication{Ledger: f, Holder: f.ID(), Whole: s.IsFront()})
	if err != nil {
		return err
	}
	log, err := s.sup.Audit()
	if err != nil {
		return err
	}
	if err := errors.Join(f.Feed(ctx, s.IsFront(), s.store.Take), f.OfferAudit(ctx, f.Self.Machine, log)); err != nil {
		return err
	}
	if s.IsFront() {
		if f.Self.Flags = s.flagsDigest(); !s.frontsAgree() {
			s.log.Warn("another front has other flags for sessions; those that are open keep theirs until all fronts agree")
		}
	}
	return s.openMirror()
}

// Self describes the process as it is now.
func (s *Service) Self() Member {
	m := s.fleet.Self
	if !m.Worker {
		return m
	}
	if err := s.fleet.policy.trouble(); err != nil {
		m.Trouble = err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.Sessions, m.MaxSessions, m.Calls, m.Draining = len(s.held)+s.opening, s.config.Limits.OpenSessions, s.calls, s.stopping.Err() != nil
	return m
}

// Sync has a front answer a request from all that was written before it came.
func (s *Service) Sync(ctx context.Context) error {
	if !s.IsFront() {
		return nil
	}
	if err := s.fleet.Sync(ctx); err != nil {
		return err
	}
	s.followPolicy()
	return nil
}

// Await is Sync for a request that another member has passed on, with what that had seen.
func (s *Service) Await(ctx context.Context, seen int64) error {
	if err := s.fleet.Await(ctx, seen); err != nil {
		return err
	}
	s.followPolicy()
	return nil
}

// Tag is for the name of something that only this process has in memory, so that other fronts can pass requests for it here.
func (s *Service) Tag() string {
	if s.fleet == nil {
		return ""
	}
	return tagMark + s.fleet.ID()
}

// SigningKey is the same in all of a fleet's fronts.
func (s *Service) SigningKey() []byte {
	if s.fleet == nil {
		return []byte(NewSecret("key"))
	}
	return []byte(s.fleet.Secret())
}

// AuditPath is the route on a front's private socket that answers with AuditFolder.
const AuditPath = "/fleet/audit"

// AuditFolder brings a front's copy of the whole fleet's log up to date, and says where that is.
func (s *Service) AuditFolder(ctx context.Context, c Caller) (string, error) {
	if !c.Local || !s.IsFront() {
		return "", Refuse(api.Forbidden, "the log's files are only for commands on a front's machine")
	}
	dir := s.presence.file(".audit")
	_, err := s.fleet.Audit(ctx, dir)
	return dir, err
}

// keepFleet is keepHouse's part for a member.
func (s *Service) keepFleet() error {
	err := errors.Join(s.fleet.ShareAudit(s.stopping), s.releaseUnheld(), s.dropStale())
	if s.IsWorker() {
		err = errors.Join(err, s.packDue())
	}
	return err
}

// releaseUnheld makes up for a claim that was stored although its answer was lost.
func (s *Service) releaseUnheld() error {
	ids, err := s.store.HeldBy(s.presence.id)
	for _, id := range ids {
		if h := s.seizeUnheld(id); h != nil {
			if failure := s.store.Release(id, s.presence.id, ""); !errors.Is(failure, store.ErrMissing) {
				err = errors.Join(err, failure)
			}
			s.vacate(h)
		}
	}
	return err
}

// sweepInterval is how often the lead front removes what the fleet no longer needs.
const sweepInterval = time.Hour

func (s *Service) sweepFleet() error {
	if s.Lead(User) != nil {
		return nil
	}
	return s.fleet.Sweep(s.stopping, s.store.PackNames)
}
