// Package tree reads and writes folder trees that someone hostile may be
// changing. It works from descriptors, one name at a time, so it follows no
// link and does not depend on the length of a path.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// MaxDepth bounds nesting, and with it the descriptors that a walk holds.
	MaxDepth = 4096
	// maxEntries bounds the entries held in memory.
	maxEntries = 1_000_000
)

var (
	// ErrTooDeep reports a tree that passes MaxDepth.
	ErrTooDeep = errors.New("folders are nested more than 4096 deep")
	// errTooMany reports a tree that passes maxEntries.
	errTooMany = errors.New("there are more than 1000000 entries")
	// ErrNotRegular reports that something else stands where a file was expected.
	ErrNotRegular = errors.New("not a regular file")
)

// A Dir is an open folder. For reading, nil is an empty folder.
type Dir struct {
	fd    int
	force Force
}

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// Open opens a folder whose parents are trusted.
func Open(path string, force Force) (*Dir, error) {
	top := Dir{fd: unix.AT_FDCWD, force: force}
	fd, err := top.open(path, dirFlags)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Dir{fd: fd, force: force}, nil
}

// Gone reports whether err says that an entry is absent or of another type
// than expected, as happens when a reader loses a race.
func Gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, ErrNotRegular)
}

// Close releases the descriptor. It may be called again.
func (d *Dir) Close() {
	if d != nil && d.fd >= 0 {
		unix.Close(d.fd)
		d.fd = -1
	}
}

// Fd gives the descriptor, which stays the Dir's.
func (d *Dir) Fd() int { return d.fd }

// Info describes the folder itself.
func (d *Dir) Info() (Info, error) { return Fstat(d.fd) }

// At runs a system call on one of the folder's entries, taking a loan on the
// folder if its mode is in the way.
func (d *Dir) At(name string, call func(fd int) error) error {
	if d == nil {
		return unix.ENOENT
	}
	if !validName(name) {
		return unix.EINVAL
	}
	loans.RLock()
	err := retry(func() error { return call(d.fd) })
	loans.RUnlock()
	if errors.Is(err, unix.EACCES) && d.force != Never {
		loans.Lock()
		defer loans.Unlock()
		return lend(d.fd, func() error { return call(d.fd) })
	}
	return err
}

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Stat describes an entry. One that is absent is the zero Info, not an error.
func (d *Dir) Stat(name string) (Info, error) {
	var st unix.Stat_t
	err := d.At(name, func(fd int) error { return unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if errors.Is(err, unix.ENOENT) {
		return Info{}, nil
	}
	return infoOf(&st), err
}

// Sub opens a folder in d.
func (d *Dir) Sub(name string) (*Dir, error) {
	fd, err := d.openEntry(name, dirFlags)
	if err != nil {
		return nil, err
	}
	return &Dir{fd: fd, force: d.force}, nil
}

// File opens a regular file in d for reading.
func (d *Dir) File(name string) (*os.File, Info, error) {
	fd, err := d.openEntry(name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC)
	if err != nil {
		return nil, Info{}, err
	}
	info, err := Fstat(fd)
	if err == nil && !info.IsRegular() {
		err = ErrNotRegular
	}
	if err != nil {
		unix.Close(fd)
		return nil, Info{}, err
	}
	f, err := NewFile(fd, name)
	return f, info, err
}

// NewFile takes over a descriptor that was opened non-blocking in case it was
// a FIFO. Left so, it would start Go's poller.
func NewFile(fd int, name string) (*os.File, error) {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// BornAfter reports whether an entry is known to have been created after t.
func (d *Dir) BornAfter(name string, t int64) bool {
	var st unix.Statx_t
	err := d.At(name, func(fd int) error {
		return unix.Statx(fd, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
	})
	return err == nil && st.Mask&unix.STATX_BTIME != 0 && st.Btime.Sec*1e9+int64(st.Btime.Nsec) > t
}

// Readlink gives the target of a link in d.
func (d *Dir) Readlink(name string) (string, error) {
	var buf [unix.PathMax]byte
	var n int
	err := d.At(name, func(fd int) (err error) {
		n, err = unix.Readlinkat(fd, name, buf[:])
		return err
	})
	if errors.Is(err, unix.EINVAL) {
		err = unix.ENOENT // It is a link no longer.
	}
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

// Attr reads a short extended attribute of the folder, or with a name, of a
// regular file in it. An attribute that cannot be read is absent.
func (d *Dir) Attr(name, attr string) (value string, ok bool) {
	fd := d.fd
	if name != "" {
		f, _, err := d.File(name)
		if err != nil {
			return "", false
		}
		defer f.Close()
		fd = int(f.Fd())
	}
	var buf [256]byte
	var n int
	get := func() (err error) {
		n, err = unix.Fgetxattr(fd, attr, buf[:])
		return err
	}
	err := get()
	if errors.Is(err, unix.EACCES) && d.force == Always {
		loans.Lock()
		err = lend(fd, get)
		loans.Unlock()
	}
	if err != nil {
		return "", false
	}
	return string(buf[:n]), true
}

// Names lists the folder in byte order.
func (d *Dir) Names() ([]string, error) {
	names, more, err := d.list(maxEntries)
	if more {
		return nil, errTooMany
	}
	slices.Sort(names)
	return names, err
}

var listBuffers = sync.Pool{New: func() any { return new([8192]byte) }}

// list reads from the start of the folder until it has more than limit names.
func (d *Dir) list(limit int) (names []string, more bool, err error) {
	if d == nil {
		return nil, false, nil
	}
	if _, err := unix.Seek(d.fd, 0, 0); err != nil {
		return nil, false, err
	}
	buf := listBuffers.Get().(*[8192]byte)
	defer listBuffers.Put(buf)
	for len(names) <= limit {
		n, err := unix.Getdents(d.fd, buf[:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ENOENT), err == nil && n == 0:
			return names, false, nil
		case err != nil:
			return nil, false, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	return names, true, nil
}
