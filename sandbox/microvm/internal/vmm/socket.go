package vmm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNotYet makes Converse start over.
var ErrNotYet = errors.New("nothing listens yet")

// Dial connects to a socket in a monitor's folder, as soon as that listens.
func Dial(ctx context.Context, p Process, name string) (*os.File, error) {
	return Converse(ctx, p, name, func(*os.File) error { return nil })
}

// Converse connects to one of a monitor's sockets and lets talk use it. It
// starts over while nothing listens, until ctx or the monitor ends.
func Converse(ctx context.Context, p Process, name string, talk func(*os.File) error) (*os.File, error) {
	for pause := 200 * time.Microsecond; ; pause = min(pause+pause/8, 20*time.Millisecond) {
		socket, err := dial(p, name)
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
		if !errors.Is(err, ErrNotYet) {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-p.Ended():
			return nil, err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func dial(p Process, name string) (*os.File, error) {
	node, err := Find(p, name, fs.ModeSocket)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotYet
	} else if err != nil {
		return nil, err
	}
	defer node.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: PathOf(node)}); err != nil {
		unix.Close(fd)
		if err == unix.ECONNREFUSED || err == unix.EAGAIN {
			return nil, ErrNotYet
		}
		return nil, fmt.Errorf("connect to %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Find pins a file in a monitor's folder without opening it, if it is of the
// given type. The monitor may have put a link or a FIFO in its place.
func Find(p Process, name string, kind fs.FileMode) (*os.File, error) {
	node, err := os.OpenFile(p.Dir()+"/"+name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	info, err := node.Stat()
	if err == nil && info.Mode().Type() != kind {
		err = fmt.Errorf("%s is the wrong kind of file (%v)", name, info.Mode())
	}
	if err != nil {
		node.Close()
		return nil, err
	}
	return node, nil
}

// PathOf names an open file, briefly enough for a socket's address.
func PathOf(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }
