package microvm

import (
	"cmp"
	"math"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
)

const (
	mib = 1 << 20
	// defaultMemory stands in for "no limit", which a machine cannot have.
	defaultMemory = 2048 * mib
	// kernelMemory is for the guest's kernel and agent, with a 32nd of the limit
	// for page tables. Sizes go up in steps of the same, so that few snapshots are needed.
	kernelMemory = 128 * mib
	// monitorMemory is for the monitor's own process, an emulator's code included.
	monitorMemory = 512 * mib
	// monitorCPUs is for its devices.
	monitorCPUs = 0.5
	// Each processor makes a restore slower, so many must be asked for.
	defaultCPUs, maxCPUs = 8, 32
)

// A shape is a machine's size. A cgroup inside holds the workload to the exact
// limits; the shape is what holds a guest that has taken over its kernel.
type shape struct{ memoryMiB, cpus int }

func shapeFor(l sandbox.Limits, emulated bool) shape {
	memory := cmp.Or(l.Memory, defaultMemory)
	steps := (memory+memory/32+kernelMemory-1)/kernelMemory + 1
	cpus := cmp.Or(int(math.Ceil(l.CPUs)), defaultCPUs)
	if emulated && l.CPUs == 0 {
		cpus = 1 // Waking one emulated processor from another slows each file operation severalfold.
	}
	var host unix.Sysinfo_t
	if unix.Sysinfo(&host) == nil {
		steps = min(steps, int64(host.Totalram)*int64(host.Unit)/kernelMemory) // The host would refuse more.
	}
	return shape{memoryMiB: int(steps * kernelMemory / mib), cpus: min(cpus, maxCPUs, runtime.NumCPU())}
}

// monitorLimits bound the process that runs a machine of this shape.
func (s shape) monitorLimits() sandbox.Limits {
	return sandbox.Limits{Memory: int64(s.memoryMiB)*mib + monitorMemory, Pids: 128 + s.cpus}
}
