// Package plan turns a runtime spec and layers into the agent's Boot message.
package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
	"github.com/cordon-run/cordon/sandbox/internal/seccomp"
	"github.com/cordon-run/cordon/vfs"
)

// A planner puts a Root together.
type planner struct{ root wire.Root }

// Boot returns the message for an agent that finds the layers at the host's
// paths. Root.Layers begins with one for each of them, so that a back end can
// say otherwise. The workload is in no cgroup.
func Boot(spec *specs.Spec, layers []vfs.Layer, files []images.File) (*wire.Boot, error) {
	p := new(planner)
	for _, m := range spec.Mounts {
		p.addFileSystem(m)
	}
	for _, l := range layers {
		if err := p.addLayer(l); err != nil {
			return nil, err
		}
	}
	if spec.Root.Readonly != (p.root.Image == 0) {
		return nil, errors.New("a root is writable exactly if a layer is mounted there")
	}
	p.addDevices()
	// Parents first. At the same path, what was added later covers the rest.
	slices.SortStableFunc(p.root.Mounts, func(a, b wire.Mount) int { return strings.Count(a.At, "/") - strings.Count(b.At, "/") })
	p.addMountPoints()
	for _, f := range files {
		p.addFile(wire.File(f))
	}
	p.addFile(client.ShellFile)
	p.root.Masked = append(p.root.Masked, spec.Linux.MaskedPaths...)
	p.root.ReadOnly = spec.Linux.ReadonlyPaths

	plan := &wire.Boot{Root: p.root, Hostname: spec.Hostname}
	for name, value := range spec.Linux.Sysctl {
		plan.Sysctls = append(plan.Sysctls, wire.Setting{Name: name, Value: value})
	}
	var err error
	plan.Workload, err = workload(spec)
	return plan, err
}

// UseCgroup starts the workload in a version 2 cgroup.
func UseCgroup(plan *wire.Boot, path string) (err error) {
	plan.Workload.Cgroup = path
	plan.AgentFilter, err = seccomp.Compile(seccomp.Agent())
	return err
}

func workload(spec *specs.Spec) (w wire.Workload, err error) {
	if !spec.Process.NoNewPrivileges {
		return w, errors.New("the agent grants no new privileges")
	}
	for _, name := range spec.Process.Capabilities.Bounding {
		bit, ok := oci.RootCapabilities[name]
		if !ok {
			return w, fmt.Errorf("the agent does not grant %s", name)
		}
		w.Capabilities |= 1 << bit
	}
	resources := map[string]int{"RLIMIT_CORE": unix.RLIMIT_CORE, "RLIMIT_NOFILE": unix.RLIMIT_NOFILE, "RLIMIT_NPROC": unix.RLIMIT_NPROC}
	for _, r := range spec.Process.Rlimits {
		resource, ok := resources[r.Type]
		if !ok {
			return w, fmt.Errorf("unsupported resource limit %s", r.Type)
		}
		w.Rlimits = append(w.Rlimits, wire.Rlimit{Resource: resource, Soft: r.Soft, Hard: r.Hard})
	}
	user := spec.Process.User
	w.UID, w.GID, w.Umask = int(user.UID), int(user.GID), *user.Umask
	for _, gid := range user.AdditionalGids {
		w.Groups = append(w.Groups, int(gid))
	}
	w.Filter, err = seccomp.Compile(spec.Linux.Seccomp)
	return w, err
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
	p.root.Mounts = append(p.root.Mounts, mount)
}

// addDevices supplies the devices and links that the runtime spec takes for granted.
func (p *planner) addDevices() {
	p.root.Layers = append(p.root.Layers, wire.Layer{Source: wire.Tree{Path: "/dev"}})
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		p.root.Mounts = append(p.root.Mounts, Device(len(p.root.Layers)-1, name))
	}
	p.root.Files = append(p.root.Files,
		wire.File{Path: "/dev/ptmx", Link: "pts/ptmx"},
		wire.File{Path: "/dev/fd", Link: "/proc/self/fd"},
		wire.File{Path: "/dev/stdin", Link: "/proc/self/fd/0"},
		wire.File{Path: "/dev/stdout", Link: "/proc/self/fd/1"},
		wire.File{Path: "/dev/stderr", Link: "/proc/self/fd/2"})
}

// Device shows a device node that lies in a layer.
func Device(layer int, name string) wire.Mount {
	return wire.Mount{At: "/dev/" + name, Layer: layer, Sub: name, Attr: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC}
}
