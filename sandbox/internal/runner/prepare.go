package runner

import (
	"slices"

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

// A Spec describes a sandbox, whose Image it leaves to Compose.
type Spec struct {
	sandbox.Spec
	// Compose is called while the agent starts.
	Compose func(images.HostOptions) (*images.Image, error)
	// KVM shows /dev/kvm.
	KVM bool
}

func (r *Runner) identityFor(Spec) (*identity, error) { return r.identity() }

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
	plan, err = p.plan(confinement, slices.Concat(image.Layers, spec.Layers, []vfs.Layer{agent}), slices.Concat(image.Files, spec.Files), s.group)
	if err == nil && spec.KVM {
		err = p.addKVM(&plan.Root)
	}
	if err != nil {
		return nil, nil, err
	}
	plan.Workload.CPUs = cpus
	planNetwork(plan, spec.Spec)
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
