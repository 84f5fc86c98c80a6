// Package namespace is the default tier: Cordon's own runner, made of Linux
// namespaces, seccomp and cgroups. It needs no root, daemon or download.
package namespace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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

// cgroupRecord is the file in Spec.Dir that tells Sweep what to remove.
const cgroupRecord = "cgroups"

// Options configure the back end.
type Options struct {
	// Guest is the path of cordon-guest. By default it is $CORDON_GUEST, or lies
	// beside this program, or is on PATH.
	Guest string
}

type backend struct {
	guest    func() (string, error)
	identity func() (*identity, error)
}

// New returns the back end. Whether the host can run it shows at Start.
func New(o Options) sandbox.Backend {
	return &backend{
		guest:    sync.OnceValues(func() (string, error) { return findGuest(o.Guest) }),
		identity: sync.OnceValues(chooseIdentity),
	}
}

func (*backend) Tier() sandbox.Tier { return sandbox.Namespace }

func (*backend) Sweep(dir string) error {
	record, err := os.ReadFile(filepath.Join(dir, cgroupRecord))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return cgroup.Remove(strings.Split(string(record), "\n"))
}

// A box is one running sandbox.
type box struct {
	*client.Client
	*limiter
	agent   *agent
	dismiss func() // the cgroups' janitor
	release func() // the image's hold on its cache
	info    sandbox.Info
	close   func() error
}

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (_ sandbox.Sandbox, err error) {
	if spec.Image != "" && spec.Image != images.HostName {
		return nil, fmt.Errorf("unknown image %q: the only image is %q", spec.Image, images.HostName)
	}
	guest, err := b.guest()
	if err != nil {
		return nil, err
	}
	id, err := b.identity()
	if err != nil {
		return nil, err
	}
	s := &box{limiter: newLimiter(rand.Text()[:12], spec.Limits)}
	s.close = sync.OnceValue(s.teardown)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.recordCgroups(spec.Dir); err != nil {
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

func (s *box) recordCgroups(dir string) error {
	dirs := s.group.Dirs()
	if len(dirs) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, cgroupRecord), []byte(strings.Join(dirs, "\n")), 0o600)
}

// prepare makes what the sandbox needs on the host, and the plan for the agent.
func (s *box) prepare(p *planner, spec sandbox.Spec, guest string) (plan *wire.Boot, env []string, err error) {
	if dirs := s.group.Dirs(); len(dirs) > 0 {
		if s.dismiss, err = cgroup.StartJanitor(dirs); err != nil {
			return nil, nil, err
		}
	}
	if err := s.group.CreateV1(); err != nil {
		return nil, nil, err
	}
	user := p.id.User
	image, err := images.Host(images.HostOptions{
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
	if err != nil {
		return nil, nil, err
	}
	plan.Workload.CPUs = cpus
	s.info = s.describe(len(cpus))
	s.info.Identity, s.info.Notes = p.id.String(), image.Notes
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

func (s *box) Info() sandbox.Info { return s.info }
func (s *box) Close() error       { return s.close() }

func (s *box) teardown() error {
	if s.agent != nil {
		s.agent.kill()
	}
	if s.Client != nil {
		s.Client.Close()
	}
	if s.agent != nil {
		s.agent.close()
	}
	err := s.limiter.close()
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
