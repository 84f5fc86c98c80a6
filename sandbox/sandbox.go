// Package sandbox is what the supervisor knows of its back ends.
//
// A Backend runs one tier. It starts a Sandbox from a Spec; the Sandbox runs
// any number of commands, side by side if need be, until it is closed. The
// Spec's layers belong to the caller and outlive the Sandbox.
package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/vfs"
)

// A Tier is a kind of boundary.
type Tier string

const (
	// Namespace confines with Linux namespaces, seccomp and cgroups.
	Namespace Tier = "namespace"
	// Container leaves the namespaces to containerd and one of its runtimes.
	Container Tier = "container"
	// MicroVM confines as Namespace does, under a kernel of the sandbox's own.
	MicroVM Tier = "microvm"
	// Wasm runs WASI modules. It is neither weaker nor stronger than the others.
	Wasm Tier = "wasm"
)

// Before reports whether a session can move from t to a stronger tier.
func (t Tier) Before(stronger Tier) bool {
	order := []Tier{Namespace, Container, MicroVM}
	at := slices.Index(order, t)
	return at >= 0 && at < slices.Index(order, stronger)
}

var (
	// ErrUnavailable marks a host that cannot run a tier. The message says why,
	// and what to change.
	ErrUnavailable = errors.New("this host cannot run the tier")
	// ErrGone marks a sandbox that has ended. A new one can take over its layers.
	ErrGone = errors.New("the sandbox has ended")
)

// A Backend starts sandboxes of one tier.
type Backend interface {
	Tier() Tier
	// Start returns a running sandbox, or leaves nothing running.
	Start(context.Context, Spec) (Sandbox, error)
	// Sweep removes what a killed process's sandbox, started with this Spec.Dir,
	// left outside that folder.
	Sweep(dir string) error
}

// A Checker is a Backend that needs more of the host than Linux.
type Checker interface {
	// Check says at once what the tier would run on, or why it cannot run.
	Check(context.Context) (string, error)
}

// A Preparer is a Backend that may have slow work to do before a Start, such as
// building or fetching an image.
type Preparer interface {
	// Prepare does the slow work, and leaves the Spec's layers alone.
	Prepare(context.Context, Spec) error
}

// A Spec says what a sandbox holds and may use.
type Spec struct {
	// Dir is an existing private folder for the sandbox's HOME and /tmp, among
	// others. They are kept for the next sandbox with the same Dir.
	Dir string
	// Image names the root file system. Empty means the tier's default.
	Image string
	// Furnished gives the image the layout of a machine of one's own: an account
	// "user" that has sudo, and a root folder that can be written. Of the host's
	// image, which is then every tier's default, it has only the system folders.
	Furnished bool
	// Images is the folder that keeps built images, and is made when needed.
	Images string
	// Fetch, if set, is asked to put into Images an OCI image that is not there.
	Fetch func(ctx context.Context, image string) error
	// Layers lie on top of the image.
	Layers []vfs.Layer
	// Files add to the image's, and take their place.
	Files []ImageFile
	// Hidden lists host paths that the image must not show.
	Hidden []string
	// Cache, if set, is a folder that keeps the image's package and build caches.
	Cache string
	// Env holds KEY=VALUE pairs that add to and replace the image's.
	Env    []string
	Limits Limits
	// Wrote, if set, is called soon after files change in a sandbox whose Busy
	// is only its guest's word.
	Wrote func()
	// Connect takes over each TCP connection that leaves the sandbox, and must not
	// block. Exec returns only after it has had those that the command made.
	// Without it, no name resolves and no address but loopback has a route.
	Connect func(Connection)
	// Beside, for the Wasm tier, is the running sandbox that has the same Layers
	// mounted, if there is one. Without it, none may start before Close.
	Beside Sandbox
}

// Limits bound all of a sandbox's processes together. Zero is no limit.
type Limits struct {
	Memory int64 // bytes
	CPUs   float64
	Pids   int // processes and threads
	// FileSize bounds each file, whatever a Place says. The caller bounds their sum.
	FileSize int64
}

// A Sandbox is safe for concurrent use.
type Sandbox interface {
	// Exec runs a command until its first process ends. If ctx ends before that,
	// so do all the processes that the command started, and Exit.Stopped is set.
	Exec(context.Context, Command) (Exit, error)
	// File serves a request with the workload's rights, starting from a folder.
	File(ctx context.Context, at Place, request FileRequest) (FileReply, error)
	// Watch holds the limits that the kernel does not, and counts how often any
	// was met. Call it every few milliseconds while Busy.
	Watch() Breaches
	// Alive is false once the sandbox has ended, for whatever reason.
	Alive() bool
	// Busy reports whether any process of the workload runs.
	Busy() bool
	// Processes counts the workload's processes, and describes the first few.
	Processes(context.Context) (count int, names []string, err error)
	// SignalAll signals every process of the workload, ahead of any later command.
	SignalAll(syscall.Signal)
	// Unlinked returns the disk space held by files that are deleted but open.
	Unlinked() int64
	// Info describes the sandbox as it was started.
	Info() Info
	// Close ends the sandbox. It may be called again.
	Close() error
}

// A Loader is a Sandbox that compiles programs before it runs them.
type Loader interface {
	// Load does that under bounds of its own. What is wrong with the program is for Exec to say.
	Load(context.Context, Command) error
}

// An Expecter is a Sandbox that can begin on a command before it is known.
type Expecter interface {
	// Expect says that an Exec with a Stderr, and no Stdin or Terminal, is likely to
	// follow at once. Nothing of it runs before then, and it need not come.
	Expect()
}

// A Meter is a Sandbox that can say what its workload uses.
type Meter interface {
	// Measure gives the processor time so far, and the present memory without mapped files.
	Measure(context.Context) (cpu time.Duration, memory int64, err error)
}

// Info says how much of its Spec a sandbox could honour.
type Info struct {
	// Image is the name of the root file system.
	Image string
	// Boundary describes the virtual machine, if there is one.
	Boundary string
	// Restored says that the machine came from a snapshot.
	Restored bool
	// Identity says who the workload is, and what follows from that.
	Identity string
	// Enforced says, for "memory", "cpus" and "pids", what holds the limit.
	Enforced map[string]string
	// Unenforced names the limits that nothing holds.
	Unenforced []string
	// Offline, if set, is why no connection can leave although Spec.Connect is set.
	Offline string
	// Notes are worth telling the user once.
	Notes []string
}

// Breaches only ever grow.
type Breaches struct {
	// Memory counts processes that were killed for the memory limit.
	Memory int
	// Pids grows while the limit on processes is being met.
	Pids int
}

// A Place is where a process starts, and how large a file it may write.
type Place struct {
	// Dir is the current folder. If it is gone, the nearest above it is used.
	Dir string
	// MaxFileSize is in bytes. Zero is no limit.
	MaxFileSize int64
}

// A Command is a program to run.
type Command struct {
	Place
	// Args holds the program, looked up on the sandbox's PATH, and its arguments.
	Args []string
	// Script, if there are no Args, reaches bash byte for byte.
	Script string
	// Login runs the Script in a login shell or, if it is empty, starts an interactive one.
	Login bool
	// AsRoot runs it as root, in a furnished sandbox.
	AsRoot bool
	// Exact fails if Dir is gone.
	Exact bool
	// Started, if set, is given the process's id before any output.
	Started func(pid int)
	// Signals are each sent to all of the command's processes.
	Signals <-chan syscall.Signal
	// Env adds to and replaces the sandbox's environment.
	Env []string
	// Stdin is at its end if nil. Exec does not wait for a read that blocks.
	Stdin io.Reader
	// Stdout receives the output. If a write fails, the command's pipe breaks.
	Stdout io.Writer
	// Stderr, if nil, goes to Stdout in the order written.
	Stderr io.Writer
	// Terminal, if set, is used for all three standard files.
	Terminal *Terminal
	// Owner marks the Connections that the command's processes make.
	Owner uint64
	// Module, for the Wasm tier, runs in place of the file that Args[0] names.
	Module *Module
}

// A Module is a WASI program on the host.
type Module struct {
	Path string
	// Folders maps paths that the module sees to host folders, which it can only read.
	Folders map[string]string
}

// A Terminal is a pseudo-terminal inside the sandbox.
type Terminal struct {
	Size    Size
	Resized <-chan Size
}

// Size is the size of a terminal in characters.
type Size struct{ Rows, Cols uint16 }

// Exit says how a command's first process ended.
type Exit struct {
	// Status is as a shell reports it: 128 plus the signal, 127 for a program
	// that was not found, 126 for one that could not be run.
	Status int
	Signal syscall.Signal
	// Stopped says that the context ended the command.
	Stopped bool
	// Dir is the folder that the process was last in, or empty.
	Dir string
	// CPU sums the command's ended processes; PeakMemory is the largest one's.
	CPU        time.Duration
	PeakMemory int64
	// Left counts the command's processes that still run. Names describes the
	// first few.
	Left  int
	Names []string
}
