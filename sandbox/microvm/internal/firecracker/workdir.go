package firecracker

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// find pins a file in the monitor's folder without opening it, if it is of the
// given type. The monitor may have put a link or a FIFO in its place.
func (m *machine) find(name string, kind fs.FileMode) (*os.File, error) {
	dir, err := m.dir.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	if closed := dir.Control(func(dir uintptr) {
		fd, err = unix.Openat(int(dir), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}); closed != nil {
		return nil, closed
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	node := os.NewFile(uintptr(fd), name)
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

// pathOf names an open file, briefly enough for a socket's address.
func pathOf(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }
