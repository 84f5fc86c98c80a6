package view

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// Stat describes a path.
func (v *View) Stat(name string, follow bool) (info link.Info, err error) {
	err = v.do(func(w *walk) error {
		n, err := w.existing(name, follow)
		if err == nil {
			info = n.Info
		}
		return err
	})
	return info, err
}

// List returns a folder's entries in order.
func (v *View) List(name string) (entries []link.Entry, err error) {
	err = v.do(func(w *walk) error {
		n, err := w.existing(name, true)
		if err == nil {
			entries, err = w.list(n)
		}
		return err
	})
	return entries, err
}

// Readlink returns a link's target.
func (v *View) Readlink(name string) (target string, err error) {
	err = v.do(func(w *walk) error {
		n, err := w.existing(name, false)
		if err != nil {
			return err
		} else if !n.is(unix.S_IFLNK) {
			return unix.EINVAL
		}
		target, err = w.readlink(n)
		return err
	})
	return target, err
}

// A File is an open regular file or, if FD is -1, a folder.
type File struct {
	FD int
	// Path has no link in it.
	Path string
}

// Open is the system call, for regular files and folders.
func (c *Changer) Open(name string, flags int) (f File, err error) {
	const passed = unix.O_ACCMODE | unix.O_TRUNC | unix.O_APPEND | unix.O_SYNC | unix.O_DSYNC
	creates := flags&unix.O_CREAT != 0
	exclusive, writes := creates && flags&unix.O_EXCL != 0, flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY
	open := func(w *walk) error {
		n, err := w.resolve(name, flags&unix.O_NOFOLLOW == 0 && !exclusive)
		if err != nil {
			return err
		}
		f = File{-1, n.path}
		switch {
		case !n.exists() && (!creates || flags&unix.O_DIRECTORY != 0):
			return unix.ENOENT
		case creates && n.slash:
			return unix.EISDIR
		case !n.exists():
			return c.create(w, n, func(dir int, name string) (err error) {
				f.FD, err = openat(dir, name, flags&passed|unix.O_CREAT|unix.O_EXCL, 0o666)
				return err
			})
		case exclusive:
			return unix.EEXIST
		case flags&unix.O_DIRECTORY != 0 && !n.is(unix.S_IFDIR):
			return unix.ENOTDIR
		case n.is(unix.S_IFLNK):
			return unix.ELOOP
		case n.is(unix.S_IFDIR) && (writes || creates):
			return unix.EISDIR
		case n.sealed:
			return unix.EACCES
		case n.is(unix.S_IFDIR):
			return nil
		case !n.is(unix.S_IFREG):
			return unix.ENXIO
		case writes && !n.readOnly && !n.inUpper && n.Mode&unix.S_IWUSR == 0:
			return unix.EACCES
		case writes:
			if err := c.alter(w, n, flags&unix.O_TRUNC == 0); err != nil {
				return err
			}
		}
		f.FD, err = w.openFile(n, flags&passed)
		return err
	}
	// Another process may make the file between looking and making.
	if err = c.do(open); errors.Is(err, unix.EEXIST) && !exclusive {
		err = c.do(open)
	}
	if err != nil && f.Path != "" && f.FD >= 0 {
		unix.Close(f.FD)
	}
	return f, err
}

// openFile returns a descriptor for the caller to close.
func (w *walk) openFile(n *node, flags int) (int, error) {
	dir, err := w.side(n, n.inUpper)
	if err != nil {
		return -1, err
	}
	fd, err := openat(dir, n.name, flags, 0)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	var fs unix.Statfs_t
	// The files of /proc would be Cordon's own.
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || unix.Fstatfs(fd, &fs) != nil || fs.Type == unix.PROC_SUPER_MAGIC {
		unix.Close(fd)
		return -1, unix.ENXIO
	}
	return fd, nil
}
