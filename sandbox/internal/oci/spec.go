// Package oci describes a sandbox's confinement as an OCI runtime-spec value,
// for every tier that shares the host's kernel. The image and the workspace
// are not part of it: they are mounted beside it, as a snapshotter's are.
package oci

import (
	"maps"
	"slices"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/seccomp"
)

// Hostname is every sandbox's name for itself.
const Hostname = "cordon"

// cpuPeriod is the span of time that a CPU quota is for, in microseconds.
const cpuPeriod = 100_000

// Identity is who the workload is, inside and on the host.
type Identity struct {
	User       specs.User
	UIDs, GIDs []specs.LinuxIDMapping
}

// Options are what differs between sandboxes.
type Options struct {
	Identity Identity
	Limits   sandbox.Limits
	Filter   seccomp.Options
	// Writable leaves the root file system so.
	Writable bool
	// Capable grants RootCapabilities.
	Capable bool
	// OwnBoot gives it a boot id other than the host's.
	OwnBoot bool
}

// RootCapabilities are what installing packages takes. They reach no further
// than the sandbox's own ids.
var RootCapabilities = map[string]uint{
	"CAP_CHOWN": unix.CAP_CHOWN, "CAP_DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE, "CAP_FOWNER": unix.CAP_FOWNER, "CAP_FSETID": unix.CAP_FSETID,
	"CAP_KILL": unix.CAP_KILL, "CAP_SETGID": unix.CAP_SETGID, "CAP_SETUID": unix.CAP_SETUID,
}

// Spec returns the confinement of a sandbox's workload.
func Spec(o Options) *specs.Spec {
	var granted []string
	readOnly := []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
	if o.Capable {
		// Root could write the agent's settings, such as oom_score_adj.
		granted, readOnly = slices.Sorted(maps.Keys(RootCapabilities)), append(readOnly, "/proc/1")
	}
	masked := []string{
		"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
		"/sys/firmware", "/sys/devices/virtual/powercap",
	}
	if o.OwnBoot {
		masked = append(masked, wire.BootID)
	}
	return &specs.Spec{
		Version:  specs.Version,
		Hostname: Hostname,
		Root:     &specs.Root{Readonly: !o.Writable},
		Process: &specs.Process{
			User:            o.Identity.User,
			Capabilities:    &specs.LinuxCapabilities{Bounding: granted, Permitted: granted, Effective: granted},
			NoNewPrivileges: true,
			Rlimits: []specs.POSIXRlimit{
				// Cores go to the host's handler, unless the limit is exactly 1.
				Rlimit("RLIMIT_CORE", unix.RLIMIT_CORE, 1),
				Rlimit("RLIMIT_NOFILE", unix.RLIMIT_NOFILE, 1<<16),
			},
		},
		Mounts: mounts(o.Limits.Memory),
		Linux: &specs.Linux{
			Namespaces:  Namespaces(),
			UIDMappings: o.Identity.UIDs,
			GIDMappings: o.Identity.GIDs,
			Resources:   Resources(o.Limits),
			Seccomp:     seccomp.Workload(o.Filter),
			Sysctl: map[string]string{
				"user.max_user_namespaces": "0",
				// Servers may use any port, and ping needs no capability.
				"net.ipv4.ip_unprivileged_port_start": "0",
				"net.ipv4.ping_group_range":           itoa(o.Identity.User.GID) + " " + itoa(o.Identity.User.GID),
			},
			MaskedPaths:   masked,
			ReadonlyPaths: readOnly,
		},
	}
}

func mounts(memory int64) []specs.Mount {
	shm := []string{"nosuid", "nodev", "mode=1777"}
	if memory > 0 {
		// When it is full, there must be room to run rm. An inode takes about 1 KiB of the kernel's memory.
		shm = append(shm, "size="+strconv.FormatInt(memory-memory/4, 10), "nr_inodes="+strconv.FormatInt(memory>>14+1, 10))
	}
	return []specs.Mount{
		{Destination: "/proc", Type: "proc", Options: []string{"nosuid", "nodev", "noexec"}},
		{Destination: "/sys", Type: "sysfs", Options: []string{"nosuid", "nodev", "noexec", "ro"}},
		{Destination: "/dev", Type: "tmpfs", Options: []string{"nosuid", "nodev", "noexec", "mode=755"}},
		{Destination: "/dev/pts", Type: "devpts", Options: []string{"nosuid", "noexec", "ptmxmode=0666", "mode=0620", "max=256"}},
		{Destination: "/dev/shm", Type: "tmpfs", Options: shm},
	}
}

// Namespaces is the part of Spec that a sandbox needs to begin.
func Namespaces() []specs.LinuxNamespace {
	return []specs.LinuxNamespace{
		{Type: specs.UserNamespace}, {Type: specs.MountNamespace}, {Type: specs.PIDNamespace},
		{Type: specs.NetworkNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
		{Type: specs.CgroupNamespace},
	}
}

// Resources is the part of Spec that cgroups hold.
func Resources(l sandbox.Limits) *specs.LinuxResources {
	r := new(specs.LinuxResources)
	if l.Memory > 0 {
		// Swap counts memory and swap together, so this allows no more.
		r.Memory = &specs.LinuxMemory{Limit: &l.Memory, Swap: &l.Memory}
	}
	if l.Pids > 0 {
		r.Pids = &specs.LinuxPids{Limit: new(int64(l.Pids))}
	}
	if l.CPUs > 0 {
		r.CPU = &specs.LinuxCPU{Quota: new(max(int64(l.CPUs*cpuPeriod), 1000)), Period: new(uint64(cpuPeriod))}
	}
	return r
}

// Rlimit asks for no more than this process could grant.
func Rlimit(name string, resource int, want uint64) specs.POSIXRlimit {
	var own unix.Rlimit
	if unix.Getrlimit(resource, &own) == nil {
		want = min(want, own.Max)
	}
	return specs.POSIXRlimit{Type: name, Soft: want, Hard: want}
}

func itoa(n uint32) string { return strconv.FormatUint(uint64(n), 10) }
