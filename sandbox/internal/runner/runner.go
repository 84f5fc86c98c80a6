// Package runner confines processes with Linux namespaces, seccomp and cgroups.
// It is the namespace tier, the container tier but for its Launcher, and what
// confines the host's side of a microVM.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/program"
	"github.com/cordon-run/cordon/vfs"
)

// A Runner starts sandboxes.
type Runner struct {
	// Guest returns the path of cordon-guest.
	Guest    func() (string, error)
	identity func() (*identity, error)
	surveys  sync.Map // the last of each image, by its name
}

// New returns a Runner. If guest is empty, it looks for cordon-guest.
func New(guest string) *Runner {
	return &Runner{
		Guest:    sync.OnceValues(func() (string, error) { return program.Find(guest, "CORDON_GUEST", "cordon-guest") }),
		identity: sync.OnceValues(chooseIdentity),
	}
}

// Sweep implements the method of sandbox.Backend.
func Sweep(dir string) error { return cgroup.Sweep(dir) }

// A Box is one running sandbox.
type Box struct {
	*client.Client
	*limiter
	agent *Agent
	id    *identity
	guest string
	began time.Time
	image *images.Image
	// ahead is what the agent has mounted, while it waits for the rest.
	ahead *wire.Root
	// mounts are those that such an agent has a copy of.
	mounts  vfs.HostMounts
	frame   Frame
	dismiss func() // the cgroups' janitor
	info    sandbox.Info
	close   func() error
}

// Start returns a running sandbox, or leaves nothing running.
func (r *Runner) Start(ctx context.Context, spec Spec) (*Box, error) {
	return r.StartBy(ctx, launchChild, spec)
}

// StartBy is Start with another way to start the agent.
func (r *Runner) StartBy(ctx context.Context, launcher Launcher, spec Spec) (*Box, error) {
	return r.start(ctx, launcher, spec, false)
}

func (r *Runner) start(ctx context.Context, launcher Launcher, spec Spec, ahead bool) (_ *Box, err error) {
	guest, err := r.Guest()
	if err != nil {
		return nil, err
	}
	id, err := r.identityFor(spec)
	if err != nil {
		return nil, err
	}
	name := rand.Text()[:12]
	s := &Box{limiter: newLimiter(name, spec.Limits), id: id, guest: guest, began: time.Now(), frame: Frame{ID: name}}
	s.close = sync.OnceValue(s.teardown)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.group.Record(spec.Dir); err != nil {
		return nil, err
	}
	if err := s.group.CreateV2(id.hostUID); err != nil {
		return nil, err
	}
	if ahead && !id.root {
		if s.mounts, err = vfs.ReadHostMounts(); err != nil {
			return nil, err
		}
	}
	// The agent takes longest to start, so the rest is prepared meanwhile.
	s.agent = StartAgent(ctx, launcher, Launch{
		ID: name, Dir: spec.Dir, Guest: guest, Identity: id.Identity, Privileged: id.root, HostUID: id.hostUID, Cgroup: s.group.Agent,
	})
	if err := s.group.CreateV1(); err != nil {
		return nil, cmp.Or(s.agent.started(), err)
	}
	return s, s.boot(ctx, spec, ahead)
}

// boot has the agent build the sandbox or, if ahead, mount it and wait.
func (s *Box) boot(ctx context.Context, spec Spec, ahead bool) (err error) {
	p := &planner{id: s.id, ahead: ahead, mounted: s.ahead}
	defer p.close()
	plan, err := s.prepare(p, spec)
	if err == nil && !ahead {
		err = p.join(plan, s.group)
	}
	// A host that refuses the agent refuses more, and one diagnosis will do.
	if err = cmp.Or(s.agent.started(), err); err != nil {
		return err
	}
	if err := wire.SendFDs(s.agent.rights, p.fds); err != nil {
		return s.agent.explain(err)
	}
	// The host has nothing else to do while the agent mounts.
	looked := make(chan error, 1)
	go func() { looked <- s.hireJanitor() }()
	defer func() { err = cmp.Or(err, <-looked) }()
	if ahead {
		plan.Ahead, plan.Workload.Filter, s.ahead = true, nil, &p.whole
		if err := client.BootAhead(ctx, s.agent.stream, plan); err != nil {
			return s.agent.explain(err)
		}
		return nil
	}
	env := client.MergeEnv(s.image.Env, spec.Env)
	if s.Client, err = client.Boot(ctx, s.agent.stream, plan, env, client.Network{Connect: spec.Connect, Rights: s.agent.rights}, s.agent.Kill); err != nil {
		return s.agent.explain(err)
	}
	s.group.CloseTasks()
	s.ahead, s.frame.Env, s.frame.Shell = nil, env, plan.Shell
	s.info.Offline = s.Offline()
	return s.attach(s.agent.rights)
}

// hireJanitor has the cgroups removed if Cordon is killed. Until then, that is left to the next sweep.
func (s *Box) hireJanitor() (err error) {
	if dirs := s.group.Dirs(); len(dirs) > 0 && s.dismiss == nil {
		s.dismiss, err = cgroup.StartJanitor(dirs)
	}
	return err
}

// Stop implements sandbox.Stopper.
func (s *Box) Stop() {
	s.agent.Kill()
	s.Client.Close()
	// A killed agent starts nothing, so if it was alone there is no more to wait for.
	if !s.alone() {
		_ = s.Close() // The next call returns the same.
	}
}

// ExecOn is Exec with a descriptor as the command's input, which it closes. Two cannot start at once.
func (s *Box) ExecOn(ctx context.Context, input *os.File, cmd sandbox.Command) (sandbox.Exit, error) {
	s.mu.Lock() // Close ends the watch, and only then closes the socket.
	err := sandbox.ErrGone
	if s.proc != nil {
		err = wire.SendFDs(s.agent.rights, []int{int(input.Fd())})
	}
	s.mu.Unlock()
	if err := errors.Join(err, input.Close()); err != nil {
		return sandbox.Exit{}, err
	}
	return s.ExecAttached(ctx, cmd)
}

// Info implements the method of sandbox.Sandbox.
func (s *Box) Info() sandbox.Info { return s.info }

// Close implements the method of sandbox.Sandbox.
func (s *Box) Close() error { return s.close() }

func (s *Box) teardown() (err error) {
	if s.agent != nil {
		s.agent.Kill()
	}
	if s.Client != nil {
		s.Client.Close()
	}
	s.detach()
	if s.agent != nil {
		err = s.agent.Close()
	}
	err = errors.Join(err, s.group.Close())
	if s.dismiss != nil {
		s.dismiss()
	}
	if s.image != nil {
		s.image.Release()
	}
	return err
}
