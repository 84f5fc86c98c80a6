package guest

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/agent"
	"github.com/cordon-run/cordon/guest/internal/boot"
	"github.com/cordon-run/cordon/guest/internal/capture"
	"github.com/cordon-run/cordon/guest/internal/spawn"
	"github.com/cordon-run/cordon/guest/wire"
)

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
	var spawner *spawn.Spawner
	if err = capture.Open(&plan.Network); err != nil {
		err = fmt.Errorf("set up the network: %w", err)
	} else {
		spawner, err = boot.Run(plan, rightsFD)
	}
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
