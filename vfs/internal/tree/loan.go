package tree

import (
	"errors"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Force says where a mode that shuts out the owner is overridden. An ordinary
// user does that with a loan: the permission is granted for one system call
// and then taken back.
type Force uint8

const (
	// Never respects every mode.
	Never Force = iota
	// Folders overrides the modes of folders only, so that no file's ctime moves.
	Folders
	// Always overrides the modes of files too.
	Always
)

// loans is locked for the length of a loan and read-locked to look at a mode,
// so that no reader in this process takes a lent mode for the true one.
var loans sync.RWMutex

// lend runs call while the owner has access to the inode behind fd.
// Precondition: loans is locked.
func lend(fd int, call func() error) error {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return call()
	}
	mode := st.Mode & 0o7777
	lent := mode | unix.S_IRUSR
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		lent = mode | unix.S_IRWXU
	}
	if lent == mode || unix.Chmod(procPath(fd), lent) != nil {
		return call()
	}
	err := call()
	// A mode that the guest set meanwhile stands.
	if unix.Fstat(fd, &st) == nil && st.Mode&0o777 == lent&0o777 {
		err = errors.Join(err, unix.Chmod(procPath(fd), mode))
	}
	return err
}

// procPath names the very inode behind fd, even if that was opened O_PATH.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (d *Dir) openEntry(name string, flags int) (int, error) {
	if d == nil {
		return -1, unix.ENOENT
	}
	if !validName(name) {
		return -1, unix.EINVAL
	}
	return d.open(name, flags)
}

// open opens name, with loans on d and on the entry if it needs them.
func (d *Dir) open(name string, flags int) (fd int, err error) {
	err = retry(func() (err error) {
		fd, err = unix.Openat(d.fd, name, flags, 0)
		return err
	})
	if !errors.Is(err, unix.EACCES) || d.force == Never {
		return fd, err
	}
	loans.Lock()
	defer loans.Unlock()
	pin := -1
	err = lend(d.fd, func() (err error) {
		pin, err = unix.Openat(d.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC|flags&unix.O_DIRECTORY, 0)
		return err
	})
	if err != nil {
		return -1, err
	}
	defer unix.Close(pin)
	var st unix.Stat_t
	if err := unix.Fstat(pin, &st); err != nil {
		return -1, err
	}
	reopen := func() (err error) {
		fd, err = unix.Open(procPath(pin), flags&^unix.O_NOFOLLOW, 0)
		return err
	}
	switch info := infoOf(&st); {
	case info.IsDir(), info.IsRegular() && d.force == Always:
		err = lend(pin, reopen)
	case info.IsRegular():
		err = reopen()
	default:
		err = ErrNotRegular
	}
	return fd, err
}
