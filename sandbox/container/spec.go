package container

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/containerd/containerd/v2/pkg/cap"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
)

const guestName = "cordon-guest"

// agentSpec describes the agent's container. The rest of oci.Spec, which is for
// the workload, the agent applies itself: it must stay outside those limits.
func agentSpec(l runner.Launch, link string) (*specs.Spec, error) {
	spec := &specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: "rootfs"},
		Process: &specs.Process{
			Args: []string{guestName}, Env: []string{wire.AgentEnv, wire.ContainerEnv + "=1", "PATH=/"}, Cwd: "/",
			User: specs.User{UID: l.User.UID, GID: l.User.GID}, Capabilities: holding(wire.BootCapabilities...), NoNewPrivileges: true,
			// Otherwise these two are containerd's, which the kernel spares when memory runs out.
			Rlimits: ownRlimits(), OOMScoreAdj: new(ownOOMScore()),
		},
		Mounts: []specs.Mount{
			{Destination: wire.ContainerHost, Type: "bind", Source: "/", Options: []string{"rbind", "rprivate"}},
			{Destination: "/" + guestName, Type: "bind", Source: l.Guest, Options: []string{"bind"}},
			{Destination: wire.ContainerLink, Type: "bind", Source: link, Options: []string{"bind"}},
			procAt("/proc"),
		},
		// A name without a slash in front leaves no parent behind.
		Linux: &specs.Linux{Namespaces: l.Namespaces(), UIDMappings: l.UIDs, GIDMappings: l.GIDs, CgroupsPath: cgroup.Prefix + "agent-" + l.ID},
	}
	if l.Cgroup != "" {
		spec.Linux.CgroupsPath = cgroup.Name(l.Cgroup)
	}
	if l.Privileged {
		return spec, nil
	}
	return spec, nest(spec, l)
}

// nest is for an ordinary user, who can watch a workload's memory and open files
// only in a user namespace of their own. The runtime's would be root's, so the
// container's first process makes the agent's namespaces, as that user.
func nest(spec *specs.Spec, l runner.Launch) error {
	groups, err := os.Getgroups()
	if err != nil {
		return err
	}
	p := spec.Process
	p.Args = append(p.Args, l.Guest, fmt.Sprint(l.CloneFlags()), fmt.Sprint(l.User.UID), fmt.Sprint(l.User.GID))
	p.User, p.Capabilities = specs.User{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}, holding(unix.CAP_SYS_ADMIN)
	for _, gid := range groups {
		p.User.AdditionalGids = append(p.User.AdditionalGids, uint32(gid))
	}
	spec.Linux.Namespaces = []specs.LinuxNamespace{{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}}
	spec.Linux.UIDMappings, spec.Linux.GIDMappings = nil, nil
	// It writes its child's id maps there.
	spec.Mounts = append(spec.Mounts, procAt(wire.ContainerHost+"/proc"))
	return nil
}

// procAt has the host's access time flags, since the kernel grants no others inside a user namespace.
func procAt(path string) specs.Mount {
	m := specs.Mount{Destination: path, Type: "proc", Source: "proc", Options: []string{"nosuid", "nodev", "noexec"}}
	var host unix.Statfs_t
	switch {
	case unix.Statfs("/proc", &host) != nil:
	case host.Flags&unix.ST_NOATIME != 0:
		m.Options = append(m.Options, "noatime")
	case host.Flags&unix.ST_RELATIME == 0:
		m.Options = append(m.Options, "strictatime")
	}
	if host.Flags&unix.ST_NODIRATIME != 0 {
		m.Options = append(m.Options, "nodiratime")
	}
	return m
}

func holding(capabilities ...uintptr) *specs.LinuxCapabilities {
	var names []string
	for _, c := range capabilities {
		names = append(names, cap.FromNumber(int(c)))
	}
	return &specs.LinuxCapabilities{Bounding: names, Permitted: names, Effective: names, Inheritable: names, Ambient: names}
}

// ownRlimits are those of Cordon's that a child of its own would have had.
func ownRlimits() []specs.POSIXRlimit {
	limits := []specs.POSIXRlimit{oci.Rlimit("RLIMIT_NOFILE", unix.RLIMIT_NOFILE, 1<<20)}
	for name, resource := range map[string]int{"RLIMIT_CPU": unix.RLIMIT_CPU, "RLIMIT_STACK": unix.RLIMIT_STACK} {
		var own unix.Rlimit
		if unix.Getrlimit(resource, &own) == nil {
			limits = append(limits, specs.POSIXRlimit{Type: name, Soft: own.Cur, Hard: own.Max})
		}
	}
	return limits
}

func ownOOMScore() int {
	text, _ := os.ReadFile("/proc/self/oom_score_adj") // On failure it is the usual 0.
	score, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return score
}
