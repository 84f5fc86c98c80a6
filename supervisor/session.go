package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	hardQuota bool
	spec      sandbox.Spec
	network   *egress.Network
	// unsettled says that the policy has changed, and the sandboxes have yet to follow.
	unsettled atomic.Bool
	// alive ends at Close, and with it the calls that running counts.
	alive   context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	close   func() error

	// collecting guards watcher.
	collecting sync.Mutex
	watcher    *vfs.Watcher

	// placing guards the next five, and is held while a sandbox starts.
	placing sync.Mutex
	placed  *placement // in a session of the wasm tier, nil until a call needs Linux
	modules map[sandbox.Limits]*placement
	image   string // what no image in the policy has come to mean
	rules   vfs.Rules
	told    []string

	mu          sync.Mutex
	cwd         string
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

// Patch writes the workspace's changes as a patch for git apply.
func (s *Session) Patch(w io.Writer) error {
	if err := s.beforeDelivery(); err != nil {
		return err
	}
	return s.workspace.Patch(w)
}

// StorePatch keeps what Patch would write as an artifact, and returns its ID,
// or none if the patch is empty.
func (s *Session) StorePatch() (string, error) {
	w, err := s.sup.store.Create()
	if err != nil {
		return "", err
	}
	defer w.Abort()
	if err := s.Patch(w); err != nil {
		return "", err
	}
	s.sup.stored.Store(true)
	blob, err := w.Commit()
	if blob.Size == 0 {
		return "", err
	}
	return blob.ID, err
}

// Apply writes the workspace's changes to the host folder. If the host has
// changed one of the same paths, it writes nothing and returns a *vfs.ConflictError.
func (s *Session) Apply(o vfs.ApplyOptions) (vfs.Applied, error) {
	if err := s.beforeDelivery(); err != nil {
		return vfs.Applied{}, err
	}
	// Build tools link what they make into a second place.
	o.MaxBytes = cmp.Or(o.MaxBytes, 2*s.disk)
	applied, err := s.workspace.Apply(o)
	if failure := s.recordApply(applied, err); failure != nil {
		err = errors.Join(err, fmt.Errorf("the apply could not be recorded: %w", failure))
	}
	return applied, err
}

// Signal sends a signal to every process in the sandbox. Limits that a watchdog
// holds are not held while this process is stopped, so send SIGSTOP before that.
func (s *Session) Signal(sig syscall.Signal) {
	s.placing.Lock()
	defer s.placing.Unlock()
	for _, p := range s.placements() {
		p.box.SignalAll(sig)
	}
}

// Stop ends every call and process, and takes no more calls. The workspace
// stays, at rest, for Patch and Apply.
func (s *Session) Stop() error {
	s.mu.Lock()
	s.end(errClosed)
	s.mu.Unlock()
	s.placing.Lock()
	err := s.closeSandboxes()
	s.placing.Unlock()
	s.running.Wait()
	if s.network != nil {
		err = errors.Join(err, s.network.Close())
	}
	return err
}

// Close stops the session and discards what was not applied. It may be called again.
func (s *Session) Close() error { return s.close() }

func (s *Session) teardown() error {
	err := errors.Join(s.Stop(), s.closeScopes())
	s.leaveParent()
	for _, j := range s.jobs {
		j.discard()
	}
	if s.workspace != nil {
		err = errors.Join(err, s.workspace.Close())
	}
	if s.dir != nil {
		err = errors.Join(err, s.quota.Close(), s.dir.Remove())
	}
	return errors.Join(err, s.sup.prune())
}

// enter admits a call, unless the session has stopped. leave must follow.
func (s *Session) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil {
		return nil, nil, errClosed
	}
	s.running.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(s.alive, func() { cancel(errClosed) })
	return ctx, func() {
		detach()
		cancel(nil)
		s.running.Done()
	}, nil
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
