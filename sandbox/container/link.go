package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
)

const linkFile = "container.sock"

// A door is the socket at which an agent calls for its descriptors, since
// containerd passes none.
type door struct {
	path     string
	listener *net.UnixListener
}

func openDoor(l runner.Launch) (*door, error) {
	dir, err := os.Open(l.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	d := &door{path: filepath.Join(l.Dir, linkFile)}
	_ = os.Remove(d.path) // If a killed process left one and it stays, listening fails.
	// A socket's own path must be short.
	d.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), linkFile)})
	if err != nil {
		return nil, err
	}
	d.listener.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chmod(d.path, 0o600), os.Chown(d.path, l.HostUID, -1)); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *door) close() {
	_, _ = d.listener.Close(), os.Remove(d.path) // At worst it goes with its folder.
}

// A link is a hold on a running agent that does not depend on containerd.
type link struct {
	// The agent ends when this closes.
	conn    *os.File
	process int
}

// admit waits for the agent, and gives it its descriptors.
func (d *door) admit(ctx context.Context, fds []int) (*link, error) {
	defer context.AfterFunc(ctx, func() { _ = d.listener.Close() })() // Accept reports it.
	accepted, err := d.listener.AcceptUnix()
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer accepted.Close()
	conn, err := accepted.File()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = accepted.CloseRead() })() // ReceiveFD reports it.
	fd := int(conn.Fd())
	process := -1
	if err = unix.SetNonblock(fd, false); err == nil {
		process, err = wire.ReceiveFD(fd)
	}
	if err == nil {
		err = wire.SendFDs(fd, fds)
	}
	if err != nil {
		conn.Close()
		unix.Close(process)
		return nil, fmt.Errorf("hear from the guest agent: %w", cmp.Or(context.Cause(ctx), err))
	}
	return &link{conn, process}, nil
}

func (l *link) kill() {
	_ = unix.PidfdSendSignal(l.process, unix.SIGKILL, nil, 0) // It may have ended.
}

// wait returns when the agent has ended, which the kernel lets it do only after
// the rest of its namespace.
func (l *link) wait() {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(l.process), Events: unix.POLLIN}}, -1)
	}
}

func (l *link) close() {
	l.conn.Close()
	unix.Close(l.process)
}
