package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/phase"
	"github.com/cordon-run/cordon/vfs"
)

// NewSession prepares a workspace and starts its sandbox.
func (s *Supervisor) NewSession(ctx context.Context, o SessionOptions) (*Session, error) {
	if o.Workspace == "" {
		o.Mode = vfs.Empty
	}
	session := s.blankSession(o)
	session.dormant = o.Portable
	if o.Workspace != "" {
		session.hostPath = resolve(o.Workspace)
	}
	return session.launch(ctx, vfs.Open)
}

// blankSession returns a session that can be opened, or else closed.
func (s *Supervisor) blankSession(o SessionOptions) *Session {
	if o.Policy != nil {
		o.Policy = new(*o.Policy)
	}
	o.Shares = slices.Clone(o.Shares)
	session := &Session{sup: s, options: o, jobs: map[string]*job{}, scopes: map[*Session]bool{}}
	session.modules = map[sandbox.Limits]*placement{}
	session.alive, session.end = context.WithCancelCause(context.Background())
	return session
}

// An opener gives a session its workspace.
type opener func(vfs.Options) (*vfs.Workspace, error)

// launch opens a new session and starts its sandbox, or closes it.
func (s *Session) launch(ctx context.Context, workspace opener) (_ *Session, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	// The log takes a while to open, and the rest to start.
	opened, recorded := make(chan bool, 1), make(chan error, 1)
	go func() {
		defer close(recorded)
		_, _ = s.sup.Audit() // The record reports a failure.
		if <-opened {
			recorded <- s.recordOpening("opened")
		}
	}()
	err = s.open(workspace)
	if opened <- err == nil; err != nil {
		return nil, cmp.Or(err, <-recorded) // The log must not open after its Supervisor has closed.
	}
	if !s.dormant {
		err = s.begin(ctx, s.layers.Last())
	}
	phase.End("sandbox start")
	if err = cmp.Or(err, <-recorded); err != nil {
		return nil, err
	}
	s.beginBrief()
	phase.End("audit")
	if err := errors.Join(s.dropSpare(), s.startKeeping()); err != nil {
		return nil, err
	}
	s.workspace.Settle()
	phase.End("workspace")
	return s, nil
}

// resolve leaves it to the workspace to say what is wrong with a path.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd()
		path = dir + "/" + path
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

func validateEnv(env []string) error {
	for _, pair := range env {
		if key, _, ok := strings.Cut(pair, "="); !ok || key == "" || strings.Contains(pair, "\x00") {
			return fmt.Errorf("the environment entry %.200q is not KEY=VALUE", pair)
		} else if len(pair) > maxVariable {
			return fmt.Errorf("the variable %.100q has %d bytes with its name, and may have %d", key, len(pair), maxVariable)
		}
	}
	return nil
}

// open prepares all of a session but its sandbox.
func (s *Session) open(workspace opener) error {
	if err := errors.Join(s.openPolicy(), validateEnv(s.options.Env), s.options.checkEndpoint()); err != nil {
		return err
	}
	phase.End("policy")
	s.spec = s.sup.baseSpec()
	s.spec.Fetch, s.spec.Furnished = s.sup.fetch, s.options.Furnished
	if err := s.openNetwork(); err != nil {
		return err
	}
	defer phase.End("workspace")
	return s.openFiles(s.options, workspace)
}

func (s *Session) openFiles(o SessionOptions, open opener) (err error) {
	home, current := s.sup.home, s.layers.Last()
	s.disk, s.rules = current.Settings.Limits.Disk, s.pathRules(current)
	var growing []string // outside the session's folder
	if o.Cache != "" {
		if s.spec.Cache, err = home.Cache(o.Cache); err != nil {
			return err
		}
		growing = append(growing, s.spec.Cache)
	}
	protected := configDirs()
	if o.Mode == vfs.Through {
		// There is no apply to hold these back at.
		s.spec.Hidden = append(s.spec.Hidden, protected...)
		growing = append(growing, s.hostPath)
	}
	later := s.dir == nil && s.sup.pool != nil
	if s.dir == nil {
		if err := s.takeDir(); err != nil {
			return err
		}
	}
	s.quota = vfs.NewQuota(s.dir.Path, s.disk, growing...)
	workspace := vfs.Options{
		Dir: s.dir.Path, Source: o.Workspace, Mode: o.Mode, Mounts: o.Mounts, Rules: s.rules,
		Hidden: s.spec.Hidden, Home: os.Getenv("HOME"), Journal: home.Journal(), Recovered: s.sup.recordRecovery, Protected: append(protected, s.obeyed(current)...),
		Shares: o.Shares, Keep: o.Keep, Portable: o.Portable, Away: o.Away, FlushLater: later, CheckpointBytes: s.disk,
	}
	if s.workspace, err = open(workspace); err != nil {
		return err
	}
	// The policy was read for hostPath.
	if host := s.workspace.Host(); o.Shares != nil && host != "" && host != s.hostPath {
		return fmt.Errorf("workspace %q changed while the session was opened, and is treated as if %w", o.Workspace, ErrNotShared)
	}
	if err := s.checkOnly(current); err != nil {
		return err
	}
	s.spec.Dir, s.spec.Env, s.cwd = s.dir.Path, slices.Concat(s.workspace.Env(), o.Env), s.workspace.StartDir()
	s.tell(s.workspace.Notes()...)
	for _, m := range s.workspace.Layers()[0].Mounts {
		if m.Sub == "" && m.At != vfs.Root {
			s.roots = append(s.roots, m.At)
		}
	}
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
