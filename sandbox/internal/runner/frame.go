package runner

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

// A Frame is what another kernel needs to run a workload on a Box's files, and
// within its limits. The Box itself then runs nothing.
type Frame struct {
	oci.Options
	// ID is the Box's.
	ID    string
	Env   []string
	Shell string
	// Proc is the Box's /proc, until Close.
	Proc int
	// Cgroups are the folders of those that hold the limits.
	Cgroups []string
	// NoMemoryCgroup, if set, is why none holds the memory limit.
	NoMemoryCgroup error
}

// Frame describes a Box that has started.
func (s *Box) Frame() Frame {
	f := s.frame
	f.Proc, f.Cgroups, f.NoMemoryCgroup = s.proc.fd, s.group.Limiting(), s.group.Missing[cgroup.Memory]
	return f
}

// Processes lists the host's ids for what runs in the Frame's cgroups.
func (f Frame) Processes() []string {
	list, _ := os.ReadFile(f.Cgroups[0] + "/cgroup.procs") // One that is gone has none.
	return strings.Fields(string(list))
}

// Unlinked is the method of sandbox.Sandbox for those processes.
func (f Frame) Unlinked() int64 {
	fd, err := unix.Open("/proc", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var processes []process
	for _, pid := range f.Processes() {
		processes = append(processes, process{pid: pid})
	}
	disk, _ := (&procFS{fd}).unlinked(processes)
	return disk
}
