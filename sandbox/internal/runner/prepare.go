package runner

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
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
	// Root is the OCI or furnished image that Compose is for, if any. The workload is its user.
	Root *images.Root
	// ForAll is for a file server, which acts for each of Root's users in turn.
	ForAll bool
}

func (r *Runner) identityFor(spec Spec) (*identity, error) {
	id, err := r.identity()
	if err != nil || spec.Root == nil {
		return id, err
	}
	return id.as(spec.Root.User), nil
}

// Confinement returns what a Spec's image decides of its workload's confinement.
func (r *Runner) Confinement(spec Spec) (oci.Options, error) {
	id, err := r.identityFor(spec)
	if err != nil {
		return oci.Options{}, err
	}
	return id.confinement(spec), nil
}

func (id *identity) confinement(spec Spec) oci.Options {
	isRoot := id.User.UID == 0
	o := oci.Options{
		Identity: id.Identity, Limits: spec.Limits, Filter: seccomp.Options{FakeIDs: isRoot && !id.root},
		Writable: spec.Root != nil && !spec.ForAll, Capable: isRoot || (spec.ForAll || spec.Furnished) && id.root, OwnBoot: spec.Furnished,
	}
	if spec.Furnished {
		o.Identity.User.Umask = new(uint32(0o022))
	}
	return o
}

// prepare makes what the sandbox needs on the host, and the plan for the agent.
func (s *Box) prepare(p *planner, spec Spec) (*wire.Boot, error) {
	image, err := p.compose(spec)
	if err != nil {
		return nil, err
	}
	if s.image != nil {
		s.image.Release()
	}
	s.image = image
	if err := s.checkMounts(slices.Concat(image.Layers, spec.Layers)); err != nil {
		return nil, err
	}

	cpus := s.processors()
	options := p.id.confinement(spec)
	filter := &options.Filter
	filter.RefuseModes, filter.FixedCPUs, filter.StayVisible = refusedModes(spec.Layers, p.id), len(cpus) > 0, !p.id.root
	filter.Assist = spec.Root != nil || has(spec.Layers, vfs.CopyOnWrite)
	p.root, p.capable = spec.Root, options.Capable
	s.frame.Options = options
	confinement := oci.Spec(options)
	confinement.Process.Rlimits = append(confinement.Process.Rlimits, s.rlimits()...)
	agent := vfs.Layer{Source: s.guest, Public: true, Mounts: []vfs.Mount{{At: wire.AgentPath}}}
	plan, err := p.plan(confinement, slices.Concat(image.Layers, spec.Layers, []vfs.Layer{agent}), slices.Concat(image.Files, spec.Files), spec.KVM)
	if err != nil {
		return nil, err
	}
	plan.Workload.CPUs, plan.Shell = cpus, ShellOf(spec.Root)
	planNetwork(plan, spec.Spec)
	s.info = s.describe(len(cpus))
	s.info.Identity, s.info.Image, s.info.Notes = p.id.String(), images.HostName, image.Notes
	if spec.Root != nil {
		s.info.Image = spec.Root.Name
	}
	return plan, nil
}

func (p *planner) compose(spec Spec) (*images.Image, error) {
	user := p.id.User
	p.mappable = map[string]bool{}
	return spec.Compose(images.HostOptions{
		Dir: spec.Dir, Cache: spec.Cache, Hidden: spec.Hidden, Above: spec.Layers, Ownable: p.ownable, OneID: !p.id.root,
		User: images.User{Name: user.Username, UID: user.UID, GID: user.GID}, Hostname: oci.Hostname,
	})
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
