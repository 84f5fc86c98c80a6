package vmm

import (
	"context"
	"io"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
)

// WorkDir is where a confined monitor starts, and the one folder that it can write to.
const WorkDir = "/vm"

// A Program is a monitor to confine.
type Program struct {
	// Dir is Config.Dir.
	Dir string
	// Args begins with the program's absolute path on the host.
	Args []string
	// Files maps absolute paths in the sandbox to the host's files shown there, read-only.
	Files map[string]string
	// Input, if set, is the one of those paths to open as standard input.
	Input string
	// Hidden is Config.Hidden.
	Hidden []string
	// KVM shows /dev/kvm.
	KVM    bool
	Limits sandbox.Limits
	Output io.Writer
}

// A Process is a monitor that runs. It has the last four methods of a Machine.
type Process interface {
	// Dir is the host's path of the monitor's working folder. What is in there is untrusted.
	Dir() string
	Signal(syscall.Signal)
	Ended() <-chan struct{}
	Status() int
	Close() error
}

// A Confiner runs monitors in sandboxes of the namespace tier.
type Confiner interface {
	Start(context.Context, Program) (Process, error)
	Sweep(dir string) error
}
