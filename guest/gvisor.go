package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/agent"
	"github.com/cordon-run/cordon/guest/internal/boot"
	"github.com/cordon-run/cordon/guest/wire"
)

// runInGVisor is runAgent for a sandbox that its runtime has built.
func runInGVisor() error {
	// A child's files must not get the numbers that it moves them to.
	stream, err := unix.FcntlInt(1, unix.F_DUPFD_CLOEXEC, 0)
	if err = errors.Join(err, unix.SetNonblock(stream, true)); err != nil {
		return fmt.Errorf("open the stream to the host: %w", err)
	}
	conn := wire.NewConn(os.NewFile(uintptr(stream), "host"))
	plan, err := greet(conn)
	if err != nil {
		return err
	}
	spawner, err := boot.InGVisor(plan)
	if err != nil {
		return conn.Send(0, &wire.Ready{Failure: err.Error()})
	}
	if err := conn.Send(0, &wire.Ready{}); err != nil {
		return err
	}
	agent.CallTag = wire.GVisorTag
	return agent.Serve(conn, -1, spawner, nil, plan)
}
