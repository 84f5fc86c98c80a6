package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

var (
	errNotYet = errors.New("nothing listens yet")
	accepted  = regexp.MustCompile(`^OK \d+\n$`)
)

// Connect needs no pause after a restore. The guest then resets its vsock
// connections, but Firecracker holds new ones back until it has done so.
func (m *machine) Connect(ctx context.Context, port vmm.Port) (*os.File, error) {
	socket, err := m.converse(ctx, vsockSocket, func(socket *os.File) error { return handshake(socket, port) })
	return socket, m.explain(ctx, fmt.Sprintf("connect to the guest's port %d", port), err)
}

func handshake(socket *os.File, port vmm.Port) error {
	if _, err := fmt.Fprintf(socket, "CONNECT %d\n", port); err != nil {
		return err
	}
	// Byte by byte, since the guest's own follow at once.
	var line []byte
	for b := []byte{0}; b[0] != '\n' && len(line) < len("OK 4294967295\n"); line = append(line, b[0]) {
		if _, err := socket.Read(b); errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
			return errNotYet
		} else if err != nil {
			return err
		}
	}
	if !accepted.Match(line) {
		return fmt.Errorf("%s in place of OK", line)
	}
	return nil
}

// converse connects to one of the monitor's sockets and lets talk use it. It
// starts over while nothing listens, until ctx or the monitor ends.
func (m *machine) converse(ctx context.Context, name string, talk func(*os.File) error) (*os.File, error) {
	for pause := 200 * time.Microsecond; ; pause = min(pause+pause/4, 20*time.Millisecond) {
		socket, err := m.dial(name)
		if err == nil {
			stop := context.AfterFunc(ctx, func() { socket.Close() })
			if err = talk(socket); !stop() {
				err = context.Cause(ctx)
			}
			if err == nil {
				return socket, nil
			}
			socket.Close()
		}
		if !errors.Is(err, errNotYet) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-m.Ended():
			return nil, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *machine) dial(name string) (*os.File, error) {
	node, err := m.find(name, fs.ModeSocket)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNotYet
	} else if err != nil {
		return nil, err
	}
	defer node.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: pathOf(node)}); err != nil {
		unix.Close(fd)
		if err == unix.ECONNREFUSED || err == unix.EAGAIN {
			return nil, errNotYet
		}
		return nil, fmt.Errorf("connect to %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
