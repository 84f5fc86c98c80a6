package supervisor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/brake"
	"github.com/cordon-run/cordon/supervisor/internal/egress"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/vfs"
)

// errClosed ends the calls of a session that is being closed.
var errClosed = errors.New("the session is closed")

// A Session is a workspace, and a sandbox to work on it. It is safe for
// concurrent use.
type Session struct {
	sup     *Supervisor
	options SessionOptions
	// parent is the session that this one is a scope of.
	parent *Session
	// forkOf is the id of the session that this one began as a copy of.
	forkOf string
	layers *layers.Stack
	brakes brake.Brakes
	// hostPath is the workspace's on the host, and roots are its other paths in the sandbox.
	hostPath string
	roots    []string
	disk     int64
	// worked says that a call has run.
	worked    atomic.Bool
	dir       *state.Dir
	workspace *vfs.Workspace
	quota     *vfs.Quota
	keeper    keeper
	spec      sandbox.Spec
	network   *egress.Network
	// unsettled says that the policy has changed, and the sandboxes have yet to follow.
	unsettled atomic.Bool
	// alive ends at Close, and with it the calls that running counts.
	alive   context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	// busy counts those of them that are work.
	busy      atomic.Int32
	finishing sync.Once
	finished  error

	shell shellQueue
	// switching puts changes of brief mode in order.
	switching sync.Mutex

	// collecting guards watcher.
	collecting sync.Mutex
	watcher    *vfs.Watcher

	// placing guards the next group, and is held while a sandbox starts.
	placing sync.Mutex
	placed  *placement // in a session of the wasm tier, nil until a call needs Linux
	modules map[sandbox.Limits]*placement
	rules   vfs.Rules
	told    []string
	// spare came with the folder, and has yet to be claimed. asked says that the
	// pool has been asked for the first sandbox.
	spare *spare
	asked bool
	// dormant says that no sandbox is to start but for a call.
	dormant bool
	// stopped says that Signal has stopped the workload.
	stopped             bool
	hardened, hardQuota bool

	mu sync.Mutex
	// Changing the next two needs placing too.
	reached     sandbox.Tier // the strongest that has had the session's files, but for wasm
	image       string       // what no image in the policy has come to mean
	started     StartKind
	planning    bool         // by SetMode
	dialled     map[int]bool // the ports that Dial has recorded
	cwd         string
	talk        conversation
	untold      []string // notes for the next result
	jobs        map[string]*job
	jobsStarted int
	scopes      map[*Session]bool
}

// ID names the session in the audit log.
func (s *Session) ID() string { return s.dir.ID }

// Info says what holds each of the sandbox's limits.
func (s *Session) Info() sandbox.Info {
	s.placing.Lock()
	defer s.placing.Unlock()
	var info sandbox.Info
	if all := s.placements(); len(all) > 0 {
		info = all[0].box.Info()
	}
	enforced := map[string]string{}
	maps.Copy(enforced, info.Enforced)
	info.Enforced = enforced
	if info.Enforced["disk"] = "a file size limit and a watchdog"; s.hardQuota {
		info.Enforced["disk"] = "a project quota"
	}
	return info
}

// Tier returns the tier in which the session's next plain call would run.
func (s *Session) Tier() sandbox.Tier {
	usual := s.layers.Last().Settings.Tier
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reached == "" || s.reached.Before(usual) {
		return usual
	}
	return s.reached
}

// Busy reports whether a call, a background job or a forwarded connection is under way.
func (s *Session) Busy() bool { return s.busy.Load() > 0 }

// Signal sends a signal to every process in the sandbox. Limits that a watchdog
// holds are not held while this process is stopped, so send SIGSTOP before that.
func (s *Session) Signal(sig syscall.Signal) {
	s.placing.Lock()
	defer s.placing.Unlock()
	if sig == syscall.SIGSTOP || sig == syscall.SIGCONT {
		s.stopped = sig == syscall.SIGSTOP
	}
	s.signalAll(sig)
}

// signalAll needs placing.
func (s *Session) signalAll(sig syscall.Signal) {
	for _, p := range s.placements() {
		if p.box.SignalAll(sig); sig == syscall.SIGCONT {
			p.guard.Rouse() // It may have looked away from what stood still.
		}
	}
}

// tell adds notes to the next result.
func (s *Session) tell(notes ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.untold = append(s.untold, notes...)
}

// tellOnce is tell for what each new sandbox would say again. It needs placing.
func (s *Session) tellOnce(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(s.told, note) {
			s.told = append(s.told, note)
			s.tell(note)
		}
	}
}

func (s *Session) takeUntold() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := s.untold
	s.untold = nil
	return notes
}
