package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// SessionOptions describe a session.
type SessionOptions struct {
	// Workspace is the host folder that /workspace shows. Empty gives an empty one.
	Workspace string
	// Mode is by default a copy-on-write view of Workspace.
	Mode vfs.Mode
	// Mounts are further host folders, each copy-on-write.
	Mounts []vfs.Folder
	// Policy is by default policy.Default.
	Policy *policy.Policy
	// Image is by default the tier's own: host in namespace, and base in microvm.
	// A session that moves keeps its image.
	Image string
	// Cache names a place where package and build caches outlive the session.
	Cache string
	// Env holds KEY=VALUE pairs for every process.
	Env []string
	// Artifacts are globs relative to the workspace, by default out/**.
	Artifacts []string
}

// errClosed ends the calls of a session that is being closed.
var errClosed = errors.New("the session is closed")

// A Session is a workspace, and a sandbox to work on it. It is safe for
// concurrent use.
type Session struct {
	sup       *Supervisor
	policy    policy.Policy
	dir       *state.Dir
	workspace *vfs.Workspace
	quota     *vfs.Quota
	hardQuota bool
	spec      sandbox.Spec
	// alive ends at Close, and with it the calls that running counts.
	alive   context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	close   func() error

	// collecting guards watcher.
	collecting sync.Mutex
	watcher    *vfs.Watcher

	// placing guards placed, and is held while a sandbox starts.
	placing sync.Mutex
	placed  *placement

	mu          sync.Mutex
	cwd         string
	untold      []string // notes for the next result
	jobs        map[string]*job
	jobsStarted int
}

// NewSession prepares a workspace and starts its sandbox.
func (s *Supervisor) NewSession(ctx context.Context, o SessionOptions) (_ *Session, err error) {
	session := &Session{sup: s, policy: policy.Default(), jobs: map[string]*job{}}
	if o.Policy != nil {
		session.policy = *o.Policy
	}
	if err := errors.Join(session.policy.Validate(), validateEnv(o.Env)); err != nil {
		return nil, err
	}
	session.alive, session.end = context.WithCancelCause(context.Background())
	session.close = sync.OnceValue(session.teardown)
	defer func() {
		if err != nil {
			err = errors.Join(err, session.Close())
		}
	}()
	if err := session.open(o); err != nil {
		return nil, err
	}
	if _, err := session.place(ctx, session.policy.Tier); err != nil {
		return nil, err
	}
	if session.hardQuota, err = session.quota.Harden(); err != nil {
		return nil, err
	}
	session.workspace.Settle()
	return session, nil
}

func validateEnv(env []string) error {
	for _, pair := range env {
		if key, _, ok := strings.Cut(pair, "="); !ok || key == "" || strings.Contains(pair, "\x00") {
			return fmt.Errorf("the environment entry %q is not KEY=VALUE", pair)
		}
	}
	return nil
}

func (s *Session) open(o SessionOptions) (err error) {
	home, limits := s.sup.home, s.policy.Limits
	s.spec = sandbox.Spec{
		Image: o.Image, Images: s.sup.images, Hidden: []string{string(home), s.sup.images},
		Limits: sandbox.Limits{Memory: limits.Memory, CPUs: limits.CPUs, Pids: limits.Pids, FileSize: limits.Disk},
	}
	if other := state.DefaultHome(); other != "" && other != string(home) {
		s.spec.Hidden = append(s.spec.Hidden, other)
	}
	var growing []string // outside the session's folder
	if o.Cache != "" {
		if s.spec.Cache, err = home.Cache(o.Cache); err != nil {
			return err
		}
		growing = append(growing, s.spec.Cache)
	}
	protected := configDirs()
	switch {
	case o.Workspace == "":
		o.Mode = vfs.Empty
	case o.Mode == vfs.Through:
		// There is no apply to hold these back at.
		s.spec.Hidden = append(s.spec.Hidden, protected...)
		growing = append(growing, o.Workspace)
	}
	if s.dir, err = home.NewDir(); err != nil {
		return err
	}
	s.quota = vfs.NewQuota(s.dir.Path, limits.Disk, growing...)
	s.workspace, err = vfs.Open(vfs.Options{
		Dir: s.dir.Path, Source: o.Workspace, Mode: o.Mode, Mounts: o.Mounts,
		Hidden: s.spec.Hidden, Home: os.Getenv("HOME"), Journal: home.Journal(), Protected: protected,
	})
	if err != nil {
		return err
	}
	s.spec.Dir, s.spec.Layers, s.spec.Env = s.dir.Path, s.workspace.Layers(), slices.Concat(s.workspace.Env(), o.Env)
	s.cwd, s.untold = s.workspace.Start(), s.workspace.Notes()
	s.watcher, err = s.workspace.Watch(o.Artifacts)
	return err
}

// configDirs are where policy files live.
func configDirs() []string {
	dirs := []string{"/etc/cordon"}
	if base := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"); filepath.IsAbs(base) {
		dirs = append(dirs, filepath.Join(base, "cordon"))
	}
	return dirs
}

// Info says what holds each of the sandbox's limits.
func (s *Session) Info() sandbox.Info {
	s.placing.Lock()
	defer s.placing.Unlock()
	info := s.placed.box.Info()
	info.Enforced = maps.Clone(info.Enforced)
	if info.Enforced["disk"] = "a file size limit and a watchdog"; s.hardQuota {
		info.Enforced["disk"] = "a project quota"
	}
	return info
}

// Patch writes the workspace's changes as a patch for git apply.
func (s *Session) Patch(w io.Writer) error { return s.workspace.Patch(w) }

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
	// Build tools link what they make into a second place.
	o.MaxBytes = cmp.Or(o.MaxBytes, 2*s.policy.Limits.Disk)
	return s.workspace.Apply(o)
}

// Signal sends a signal to every process in the sandbox. Limits that a watchdog
// holds are not held while this process is stopped, so send SIGSTOP before that.
func (s *Session) Signal(sig syscall.Signal) {
	s.placing.Lock()
	defer s.placing.Unlock()
	s.placed.box.SignalAll(sig)
}

// Stop ends every call and process, and takes no more calls. The workspace
// stays, at rest, for Patch and Apply.
func (s *Session) Stop() error {
	s.mu.Lock()
	s.end(errClosed)
	s.mu.Unlock()
	s.placing.Lock()
	var err error
	if s.placed != nil {
		err = s.placed.box.Close()
	}
	s.placing.Unlock()
	s.running.Wait()
	return err
}

// Close stops the session and discards what was not applied. It may be called again.
func (s *Session) Close() error { return s.close() }

func (s *Session) teardown() error {
	err := s.Stop()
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

func (s *Session) takeUntold() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := s.untold
	s.untold = nil
	return notes
}
