// Package guest is the agent that runs as PID 1 in every Linux sandbox. It
// must stay a static binary that starts quickly, so it never imports net.
package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/agent"
	"github.com/cordon-run/cordon/guest/internal/boot"
	"github.com/cordon-run/cordon/guest/internal/filetool"
	"github.com/cordon-run/cordon/guest/internal/machine"
	"github.com/cordon-run/cordon/guest/wire"
)

// The descriptors that a back end starts the agent with.
const (
	streamFD = 3 // the byte stream
	rightsFD = 4 // a Unix socket for the descriptors that messages refer to
)

// Calls get threads of their own that end with them. The main thread cannot
// end, so it is kept for the main goroutine.
func init() { runtime.LockOSThread() }

// Main runs the program that the first argument names, and exits.
func Main() {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[1] == agent.FileWorker:
		// Handled, it would interrupt an open that copies a file up, and Go would retry for ever.
		signal.Ignore(unix.SIGXFSZ)
		err = filetool.Serve(os.Stdin, os.Stdout)
	case len(os.Args) >= 2 && os.Args[1] == wire.ServeArg:
		err = serveFiles(os.Args[2:])
	// The kernel puts the arguments that it does not know first.
	case slices.Contains(os.Args[1:], wire.MachineArg) && os.Getpid() == 1:
		machine.Run(os.Args[1:])
	case len(os.Args) == 1 && os.Getpid() == 1:
		err = runAgent()
	default:
		err = errors.New("this is the agent inside Cordon's sandboxes; run cordon instead")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "cordon-guest:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runAgent returns when the host has gone, and the kernel then ends every
// process in the sandbox.
func runAgent() error {
	// It may have been started by descriptor, and so be called "5". Only ps cares.
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData("cordon-guest\x00"))), 0, 0, 0)
	stream, err := openStream()
	if err != nil {
		return fmt.Errorf("open the stream to the host: %w", err)
	}
	conn := wire.NewConn(os.NewFile(uintptr(stream), "host"))
	if err := conn.Send(0, &wire.Hello{Version: wire.Version}); err != nil {
		return err
	}
	_, first, err := conn.Receive()
	if err != nil {
		return err
	}
	plan, ok := first.(*wire.Boot)
	if !ok {
		return fmt.Errorf("%w: %T before Boot", wire.ErrProtocol, first)
	}
	spawner, err := boot.Run(plan, rightsFD)
	if err != nil {
		failed := wire.Ready{Failure: err.Error()}
		errors.As(err, &failed.Errno)
		return conn.Send(0, &failed)
	}
	if err := conn.Send(0, &wire.Ready{}); err != nil {
		return err
	}
	return agent.Serve(conn, rightsFD, spawner, plan.Workload.Report)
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
