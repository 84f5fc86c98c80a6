// Package guest is the agent that runs as PID 1 in every Linux sandbox. It
// must stay a static binary that starts quickly, so it never imports net.
package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/account"
	"github.com/cordon-run/cordon/guest/internal/agent"
	"github.com/cordon-run/cordon/guest/internal/container"
	"github.com/cordon-run/cordon/guest/internal/filetool"
	"github.com/cordon-run/cordon/guest/internal/machine"
	"github.com/cordon-run/cordon/guest/wire"
)

// The descriptors that a back end starts the agent with. A container's runtime
// passes none, so there the agent fetches them.
var (
	streamFD = 3 // the byte stream
	rightsFD = 4 // a Unix socket for the descriptors that messages refer to
)

// Calls get threads of their own that end with them. The main thread cannot
// end, so it is kept for the main goroutine.
func init() { runtime.LockOSThread() }

// Main runs the program that the first argument names, and exits.
func Main() {
	var err error
	name := "cordon-guest"
	switch {
	case len(os.Args) > 0 && path.Base(os.Args[0]) == path.Base(wire.SudoPath):
		name, err = "sudo", account.Sudo(os.Args[1:])
	case len(os.Args) == 2 && os.Args[1] == agent.FileWorker:
		// Handled, it would interrupt an open that copies a file up, and Go would retry for ever.
		signal.Ignore(unix.SIGXFSZ)
		err = filetool.Serve(os.Stdin, os.Stdout)
	case len(os.Args) >= 2 && os.Args[1] == wire.ServeArg:
		err = serveFiles(os.Args[2:])
	case len(os.Args) == 2 && os.Args[1] == wire.RefreshArg:
		err = refresh(os.Stdin)
	case len(os.Args) >= 2 && os.Args[1] == machine.RehearseArg && os.Getpid() == 1:
		err = machine.Rehearse(slices.Contains(os.Args, wire.RootArg))
	// The kernel puts the arguments that it does not know first.
	case slices.Contains(os.Args[1:], wire.MachineArg) && os.Getpid() == 1:
		machine.Run(os.Args[1:])
	case os.Getpid() == 1 && os.Getenv(wire.ContainerEnv) != "":
		err = runInContainer(os.Args[1:])
	case os.Getpid() == 1 && os.Getenv(wire.GVisorEnv) != "":
		err = runInGVisor()
	case container.IsRuntimeCall(os.Args[1:]):
		err = container.Runsc(os.Args[1:])
	case len(os.Args) == 1 && os.Getpid() == 1:
		err = runAgent()
	default:
		err = errors.New("this is the agent inside Cordon's sandboxes; run cordon instead")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, name+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runInContainer(args []string) (err error) {
	if streamFD, rightsFD, err = container.Enter(); err != nil {
		return err
	}
	if len(args) > 0 {
		return container.Nest(args, streamFD, rightsFD)
	}
	return runAgent()
}

func openStream() (fd int, err error) {
	fd = streamFD
	if os.Getenv(machine.LateStream) != "" {
		if err := wire.SendFDs(rightsFD, nil); err != nil {
			return -1, err
		}
		if fd, err = wire.ReceiveFD(rightsFD); err != nil {
			return -1, err
		}
	}
	return fd, unix.SetNonblock(fd, true)
}
