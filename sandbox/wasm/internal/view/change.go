package view

import (
	"strings"

	"golang.org/x/sys/unix"
)

// A Changer changes a View for one module.
type Changer struct {
	*View
	// MaxFileSize bounds a file that has to be copied to be changed. Zero is no limit.
	MaxFileSize int64
	// Changed, if set, is told each path that may have changed. It must not use the View.
	Changed func(path string)
}

func (c *Changer) do(operation func(*walk) error) error {
	return c.View.do(func(w *walk) error {
		w.maxCopy = c.MaxFileSize
		return operation(w)
	})
}

func (c *Changer) note(path string) {
	if c.Changed != nil {
		c.Changed(path)
	}
}

// alter makes an existing node ready to be changed in its upper folder.
func (c *Changer) alter(w *walk, n *node, contents bool) error {
	if n.readOnly || n.sealed {
		return unix.EROFS
	}
	c.note(n.path)
	return w.raise(n, contents)
}

func (c *Changer) create(w *walk, n *node, create func(dir int, name string) error) error {
	switch {
	case n.exists():
		return unix.EEXIST
	case n.readOnly:
		return unix.EROFS
	case n.sealed:
		return unix.EACCES
	}
	c.note(n.path)
	return w.put(n, create)
}

// Mkdir is the system call.
func (c *Changer) Mkdir(name string) error {
	return c.do(func(w *walk) error {
		n, err := w.resolve(trimSlashes(name), false)
		if err != nil {
			return err
		}
		return c.create(w, n, func(dir int, name string) error {
			if err := unix.Mkdirat(dir, name, 0o777); err != nil || !n.whiteout {
				return err
			}
			return setOpaque(dir, name)
		})
	})
}

// Symlink makes a link called name.
func (c *Changer) Symlink(target, name string) error {
	return c.do(func(w *walk) error {
		n, err := w.resolve(name, false)
		if err != nil {
			return err
		} else if n.slash && !n.exists() {
			return unix.ENOENT
		}
		return c.create(w, n, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
	})
}

// Link gives a file a further name.
func (c *Changer) Link(oldName, newName string, follow bool) error {
	return c.do(func(w *walk) error {
		from, err := w.existing(oldName, follow)
		if err != nil {
			return err
		}
		to, err := w.resolve(newName, false)
		switch {
		case err != nil:
			return err
		case to.exists():
			return unix.EEXIST
		case to.readOnly:
			return unix.EROFS
		case from.mount != to.mount || from.readOnly || from.sealed:
			return unix.EXDEV
		case from.is(unix.S_IFDIR):
			return unix.EPERM
		}
		if err := c.alter(w, from, true); err != nil {
			return err
		}
		return c.create(w, to, func(dir int, name string) error { return unix.Linkat(from.parent.upper, from.name, dir, name, 0) })
	})
}

// SetTimes takes nanoseconds, or link.Keep.
func (c *Changer) SetTimes(name string, follow bool, atime, mtime int64) error {
	return c.do(func(w *walk) error {
		n, err := w.existing(name, follow)
		if err == nil {
			err = c.alter(w, n, true)
		}
		if err != nil {
			return err
		}
		return setTimes(n.parent.upper, n.name, atime, mtime)
	})
}

// Remove is rmdir for a folder, and otherwise unlink.
func (c *Changer) Remove(name string, folder bool) error {
	if folder {
		name = trimSlashes(name)
	}
	return c.do(func(w *walk) error {
		n, err := w.existing(name, false)
		switch {
		case err != nil:
			return err
		case n.is(unix.S_IFDIR) && !folder:
			return unix.EISDIR
		case !n.is(unix.S_IFDIR) && folder:
			return unix.ENOTDIR
		case endsInDots(name):
			return unix.EINVAL
		}
		if err := n.movable(); err != nil {
			return err
		}
		c.note(n.path)
		return w.remove(n)
	})
}

func (n *node) movable() error {
	switch {
	case n.mount == nil || n.parent.readOnly:
		return unix.EROFS
	case n.fixed:
		return unix.EBUSY
	}
	return nil
}

func (w *walk) remove(n *node) error {
	flags := 0
	if n.is(unix.S_IFDIR) {
		flags = unix.AT_REMOVEDIR
	}
	if !n.mount.layered() || flags == 0 && n.below == 0 {
		dir, err := w.side(n, true)
		if err != nil {
			return err
		}
		return unix.Unlinkat(dir, n.name, flags)
	}
	if flags != 0 {
		if err := w.checkEmpty(n); err != nil {
			return err
		}
	}
	return w.bury(n)
}

func (w *walk) checkEmpty(dir *node) error {
	entries, err := w.list(dir)
	if len(entries) > 0 {
		return unix.ENOTEMPTY
	}
	return err
}

func trimSlashes(name string) string {
	if trimmed := strings.TrimRight(name, "/"); trimmed != "" {
		return trimmed
	}
	return name
}

func endsInDots(name string) bool {
	return strings.HasSuffix(name, "/.") || strings.HasSuffix(name, "/..")
}
