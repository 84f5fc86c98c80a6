package cgroup

import (
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Under gVisor the limit is many times the policy's.
func TestALimitOnProcessesFitsTheKernel(t *testing.T) {
	var got string
	EachLimit(&specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(16 << 20))}}, func(file, value string) { got += file + "=" + value })
	if got != "pids.max=4194304" {
		t.Errorf("got %q", got)
	}
}
