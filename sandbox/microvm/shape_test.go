package microvm

import (
	"runtime"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

func TestAShapeHasRoomForTheLimitAndTheKernel(t *testing.T) {
	for memory, want := range map[int64]int{0: 2304, 4 * mib: 256, 96 * mib: 256, 128 * mib: 384, 2048 * mib: 2304} {
		if got := shapeFor(sandbox.Limits{Memory: memory}, false).memoryMiB; got != want {
			t.Errorf("a limit of %d gives %d MiB, want %d", memory, got, want)
		}
	}
	if got := shapeFor(sandbox.Limits{Memory: 1 << 50}, false).memoryMiB; got >= 1<<30 {
		t.Errorf("a limit beyond the host's memory gives %d MiB", got)
	}
	for cpus, want := range map[float64]int{0: defaultCPUs, 0.01: 1, 1: 1, 1.5: 2, 4096: maxCPUs} {
		if got := shapeFor(sandbox.Limits{CPUs: cpus}, false).cpus; got != min(want, runtime.NumCPU()) {
			t.Errorf("a limit of %v gives %d processors", cpus, got)
		}
	}
}
