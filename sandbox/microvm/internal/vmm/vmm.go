// Package vmm is what the microvm tier knows of a virtual machine monitor.
package vmm

import (
	"context"
	"io"
	"os"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
)

// A Driver starts the machines of one monitor.
type Driver interface {
	// Describe checks that the monitor can be used. A host that lacks something
	// gives sandbox.ErrUnavailable.
	Describe(context.Context) (Description, error)
	// Start returns a machine that is running, though perhaps still booting, or
	// leaves nothing running. The context bounds only the start.
	Start(context.Context, Config) (Machine, error)
	// Sweep removes what a killed process's machine, started with this
	// Config.Dir, left outside that folder.
	Sweep(dir string) error
}

// A Description tells monitors apart.
type Description struct {
	// Name is for people, such as "Firecracker 1.16.1 with KVM".
	Name string
	// Confinement says what confines the monitor itself.
	Confinement string
	// Key changes whenever a snapshot of this monitor's could stop working.
	Key string
}

// A Config describes a machine. It has no network device.
type Config struct {
	// Dir is an existing, empty, private folder. Its path may be long. The caller
	// removes it after Close.
	Dir string
	// Kernel is an uncompressed ELF file. Root, if set, is the read-only disk.
	Kernel, Initramfs, Root string
	// KernelArgs come after the monitor's own.
	KernelArgs []string
	MemoryMiB  int
	CPUs       int
	// Limits bound the monitor's process, and the machine with it.
	Limits sandbox.Limits
	// Hidden lists host paths that the monitor must not see.
	Hidden []string
	// Template says that Save will be called.
	Template bool
	// Snapshot, if set, is a folder that Save filled for the same kernel,
	// initramfs, root, memory and processors. The machine resumes from it, and
	// must not be able to change it.
	Snapshot string
	// Console receives the guest's console and the monitor's own output.
	Console io.Writer
}

// A Port is a byte stream between the host and the guest. The guest finds it
// as the vsock port of that number if the kernel is given cordon_channel=vsock,
// and as the virtio-serial port named "cordon.NUMBER" with cordon_channel=serial.
type Port uint32

// A Machine is safe for concurrent use.
type Machine interface {
	// Connect returns a non-blocking Unix socket that leads to a port. It is
	// called once for each port, after the guest has said that it is ready.
	Connect(context.Context, Port) (*os.File, error)
	// Save stops the machine for good and writes its state to an existing, empty
	// folder, in files that the monitor never had open. No port is in use.
	Save(ctx context.Context, dir string) error
	// Signal signals the monitor's process.
	Signal(syscall.Signal)
	// Ended is closed when the monitor has ended, and all its output is written.
	Ended() <-chan struct{}
	// Status waits for that, and returns the monitor's status as a shell would.
	Status() int
	// Close ends the monitor. It may be called again.
	Close() error
}
