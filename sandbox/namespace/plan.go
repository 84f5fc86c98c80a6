package namespace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/seccomp"
	"github.com/cordon-run/cordon/vfs"
)

// A planner turns a runtime spec and layers into the agent's Boot message.
type planner struct {
	id    *identity
	root  wire.Root
	fds   []int // to send with the plan
	owned []int // those of fds to close afterwards
	// mappable remembers the answers of ownable.
	mappable map[string]bool
}

func (p *planner) plan(spec *specs.Spec, layers []vfs.Layer, files []images.File, group *cgroup.Group) (*wire.Boot, error) {
	for _, m := range spec.Mounts {
		p.addFileSystem(m)
	}
	p.addDevices()
	for _, l := range layers {
		if err := p.addLayer(l); err != nil {
			return nil, err
		}
	}
	// Parents first. At the same path, what was added later covers the rest.
	slices.SortStableFunc(p.root.Mounts, func(a, b wire.Mount) int { return strings.Count(a.At, "/") - strings.Count(b.At, "/") })
	p.addMountPoints()
	for _, f := range files {
		p.addFile(wire.File(f))
	}
	p.addFile(client.ShellFile)
	p.root.Masked = append(p.root.Masked, spec.Linux.MaskedPaths...)
	p.root.ReadOnly = spec.Linux.ReadonlyPaths

	workload, err := p.workload(spec, group)
	if err != nil {
		return nil, err
	}
	plan := &wire.Boot{Root: p.root, Hostname: spec.Hostname, Netlink: [][]byte{loopbackUp()}, Workload: workload}
	for name, value := range spec.Linux.Sysctl {
		plan.Sysctls = append(plan.Sysctls, wire.Sysctl{Name: name, Value: value})
	}
	if group.Workload != "" {
		plan.AgentFilter, err = seccomp.Compile(seccomp.Agent())
	}
	return plan, err
}

func (p *planner) workload(spec *specs.Spec, group *cgroup.Group) (w wire.Workload, err error) {
	// The agent knows only one way to start a process, the strictest.
	if process := spec.Process; !process.NoNewPrivileges || len(process.Capabilities.Bounding) > 0 || !spec.Root.Readonly {
		return w, errors.New("the namespace tier grants neither capabilities, new privileges nor a writable root")
	}
	resources := map[string]int{"RLIMIT_CORE": unix.RLIMIT_CORE, "RLIMIT_NOFILE": unix.RLIMIT_NOFILE, "RLIMIT_NPROC": unix.RLIMIT_NPROC}
	for _, r := range spec.Process.Rlimits {
		resource, ok := resources[r.Type]
		if !ok {
			return w, fmt.Errorf("unsupported resource limit %s", r.Type)
		}
		w.Rlimits = append(w.Rlimits, wire.Rlimit{Resource: resource, Soft: r.Soft, Hard: r.Hard})
	}
	for _, fd := range group.Tasks {
		w.TaskFDs = append(w.TaskFDs, p.send(fd))
	}
	w.Umask, w.Cgroup = *spec.Process.User.Umask, group.Workload
	w.Filter, err = seccomp.Compile(spec.Linux.Seccomp)
	return w, err
}

// send adds a descriptor to those for the agent, and returns its number there.
func (p *planner) send(fd int) int {
	p.fds = append(p.fds, fd)
	return len(p.fds)
}

func (p *planner) close() {
	for _, fd := range p.owned {
		unix.Close(fd)
	}
}

func (p *planner) addFileSystem(m specs.Mount) {
	mount := wire.Mount{At: m.Destination, Type: m.Type}
	for _, option := range m.Options {
		switch option {
		case "ro":
			mount.Attr |= unix.MOUNT_ATTR_RDONLY
		case "nosuid":
			mount.Attr |= unix.MOUNT_ATTR_NOSUID
		case "nodev":
			mount.Attr |= unix.MOUNT_ATTR_NODEV
		case "noexec":
			mount.Attr |= unix.MOUNT_ATTR_NOEXEC
		default:
			mount.Options = append(mount.Options, option)
		}
	}
	// The kernel grants these two only with the host's own access time flags.
	var host unix.Statfs_t
	if (m.Type == "proc" || m.Type == "sysfs") && unix.Statfs(m.Destination, &host) == nil {
		switch {
		case host.Flags&unix.ST_NOATIME != 0:
			mount.Attr |= unix.MOUNT_ATTR_NOATIME
		case host.Flags&unix.ST_RELATIME == 0:
			mount.Attr |= unix.MOUNT_ATTR_STRICTATIME
		}
		if host.Flags&unix.ST_NODIRATIME != 0 {
			mount.Attr |= unix.MOUNT_ATTR_NODIRATIME
		}
	}
	p.root.Mounts = append(p.root.Mounts, mount)
}

// addDevices supplies the devices and links that the runtime spec takes for granted.
func (p *planner) addDevices() {
	p.root.Layers = append(p.root.Layers, wire.Layer{Source: wire.Tree{Path: "/dev"}})
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		p.root.Mounts = append(p.root.Mounts, wire.Mount{
			At: "/dev/" + name, Layer: len(p.root.Layers) - 1, Sub: name,
			Attr: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC,
		})
	}
	p.root.Files = append(p.root.Files,
		wire.File{Path: "/dev/ptmx", Link: "pts/ptmx"},
		wire.File{Path: "/dev/fd", Link: "/proc/self/fd"},
		wire.File{Path: "/dev/stdin", Link: "/proc/self/fd/0"},
		wire.File{Path: "/dev/stdout", Link: "/proc/self/fd/1"},
		wire.File{Path: "/dev/stderr", Link: "/proc/self/fd/2"})
}

// loopbackUp is the netlink request that switches on a namespace's only device.
// It is built here because the agent does without the libraries for it.
func loopbackUp() []byte {
	const loopback = 1
	link := nl.NewIfInfomsg(unix.AF_UNSPEC)
	link.Index, link.Change, link.Flags = loopback, unix.IFF_UP, unix.IFF_UP
	request := nl.NewNetlinkRequest(unix.RTM_NEWLINK, unix.NLM_F_ACK)
	request.AddData(link)
	return request.Serialize()
}
