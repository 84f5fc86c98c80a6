// Package runner confines processes with Linux namespaces, seccomp and cgroups.
// It is the namespace tier, and what confines the host's side of a microVM.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
	"github.com/cordon-run/cordon/sandbox/internal/seccomp"
	"github.com/cordon-run/cordon/vfs"
)

// A Runner starts sandboxes.
type Runner struct {
	// Guest returns the path of cordon-guest.
	Guest    func() (string, error)
	identity func() (*identity, error)
}

// New returns a Runner. If guest is empty, it looks for cordon-guest.
func New(guest string) *Runner {
	return &Runner{
		Guest:    sync.OnceValues(func() (string, error) { return findGuest(guest) }),
		identity: sync.OnceValues(chooseIdentity),
	}
}

// User returns who the workload is inside.
func (r *Runner) User() (specs.User, error) {
	id, err := r.identity()
	if err != nil {
		return specs.User{}, err
	}
	return id.User, nil
}

// A Spec describes a sandbox, whose Image it leaves to Compose.
type Spec struct {
	sandbox.Spec
	// Compose is called while the agent starts.
	Compose func(images.HostOptions) (*images.Image, error)
	// KVM shows /dev/kvm.
	KVM bool
}

// Sweep implements the method of sandbox.Backend.
func Sweep(dir string) error { return cgroup.Sweep(dir) }

// A Box is one running sandbox.
type Box struct {
	*client.Client
	*limiter
	agent   *agent
	dismiss func() // the cgroups' janitor
	release func() // the image's hold on its cache
	info    sandbox.Info
	close   func() error
}

// Start returns a running sandbox, or leaves nothing running.
func (r *Runner) Start(ctx context.Context, spec Spec) (_ *Box, err error) {
	guest, err := r.Guest()
	if err != nil {
		return nil, err
	}
	id, err := r.identity()
	if err != nil {
		return nil, err
	}
	s := &Box{limiter: newLimiter(rand.Text()[:12], spec.Limits)}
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
	// The agent takes longest to start, so the rest is prepared meanwhile.
	s.agent = launch(guest, id, s.group.Agent)
	p := &planner{id: id, mappable: map[string]bool{}}
	defer p.close()
	plan, env, err := s.prepare(p, spec, guest)
	// A host that refuses the agent refuses more, and one diagnosis will do.
	if err = cmp.Or(s.agent.started(), err); err != nil {
		return nil, err
	}
	if err := wire.SendFDs(s.agent.rights, p.fds); err != nil {
		return nil, s.agent.explain(err)
	}
	if s.Client, err = client.Boot(ctx, s.agent.stream, plan, env, s.agent.kill); err != nil {
		return nil, s.agent.explain(err)
	}
	return s, s.attach(s.agent.rights)
}

// prepare makes what the sandbox needs on the host, and the plan for the agent.
func (s *Box) prepare(p *planner, spec Spec, guest string) (plan *wire.Boot, env []string, err error) {
	if dirs := s.group.Dirs(); len(dirs) > 0 {
		if s.dismiss, err = cgroup.StartJanitor(dirs); err != nil {
			return nil, nil, err
		}
	}
	if err := s.group.CreateV1(); err != nil {
		return nil, nil, err
	}
	user := p.id.User
	image, err := spec.Compose(images.HostOptions{
		Dir: spec.Dir, Cache: spec.Cache, Hidden: spec.Hidden, Above: spec.Layers, Ownable: p.ownable,
		User: images.User{Name: user.Username, UID: user.UID, GID: user.GID}, Hostname: oci.Hostname,
	})
	if err != nil {
		return nil, nil, err
	}
	s.release = image.Release

	cpus := s.processors()
	confinement := oci.Spec(oci.Options{
		Identity: p.id.Identity,
		Limits:   spec.Limits,
		Filter: seccomp.Options{
			RefuseModes: refusedModes(spec.Layers, p.id), FixedCPUs: len(cpus) > 0, StayVisible: !p.id.root,
			Assist: has(spec.Layers, vfs.CopyOnWrite),
		},
	})
	confinement.Process.Rlimits = append(confinement.Process.Rlimits, s.rlimits()...)
	agent := vfs.Layer{Source: guest, Public: true, Mounts: []vfs.Mount{{At: wire.AgentPath}}}
	plan, err = p.plan(confinement, slices.Concat(image.Layers, spec.Layers, []vfs.Layer{agent}), image.Files, s.group)
	if err == nil && spec.KVM {
		err = p.addKVM(&plan.Root)
	}
	if err != nil {
		return nil, nil, err
	}
	plan.Workload.CPUs = cpus
	s.info = s.describe(len(cpus))
	s.info.Identity, s.info.Image, s.info.Notes = p.id.String(), images.HostName, image.Notes
	return plan, client.MergeEnv(image.Env, spec.Env), nil
}

func has(layers []vfs.Layer, access vfs.Access) bool {
	return slices.ContainsFunc(layers, func(l vfs.Layer) bool { return l.Access == access })
}

// refusedModes keeps a workload that writes to the host from leaving a program
// there that runs with its owner's rights.
func refusedModes(layers []vfs.Layer, id *identity) uint64 {
	switch {
	case !has(layers, vfs.WriteThrough):
		return 0
	case id.root:
		return unix.S_ISUID | unix.S_ISGID
	}
	return unix.S_ISUID // Shared folders need S_ISGID, and the group is the user's own.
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

func (s *Box) teardown() error {
	if s.agent != nil {
		s.agent.kill()
	}
	if s.Client != nil {
		s.Client.Close()
	}
	s.detach()
	if s.agent != nil {
		s.agent.close()
	}
	err := s.group.Close()
	if s.dismiss != nil {
		s.dismiss()
	}
	if s.release != nil {
		s.release()
	}
	return err
}

func findGuest(path string) (string, error) {
	const name = "cordon-guest"
	if path == "" {
		path = os.Getenv("CORDON_GUEST")
	}
	if path == "" {
		self, err := os.Executable()
		if path = filepath.Join(filepath.Dir(self), name); err == nil && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		path = name
	}
	path, err := exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("%w: %w; put %s beside cordon or on PATH, or name it in CORDON_GUEST", sandbox.ErrUnavailable, err, name)
	}
	return filepath.Abs(path)
}
