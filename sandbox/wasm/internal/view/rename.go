package view

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// errMerged marks a folder with a lower side, which an overlay cannot rename.
var errMerged = errors.New("the folder has a lower side")

// Rename is the system call. A folder that has a lower side is moved entry by
// entry, as the other tiers' agent does.
func (c *Changer) Rename(oldName, newName string) error {
	var from, to *node
	err := c.do(func(w *walk) (err error) {
		if from, err = w.existing(trimSlashes(oldName), false); err != nil {
			return err
		}
		if to, err = w.resolve(trimSlashes(newName), false); err != nil {
			return err
		}
		switch {
		case endsInDots(trimSlashes(oldName)) || endsInDots(trimSlashes(newName)):
			return unix.EBUSY
		case !from.is(unix.S_IFDIR) && (strings.HasSuffix(oldName, "/") || strings.HasSuffix(newName, "/")):
			return unix.ENOTDIR
		}
		return c.rename(w, from, to)
	})
	if errors.Is(err, errMerged) {
		return c.moveEntries(from, to)
	}
	if err == nil && from.is(unix.S_IFDIR) && c.Changed != nil {
		c.noteBelow(from.path, to.path)
	}
	return err
}

func (c *Changer) rename(w *walk, from, to *node) error {
	folder := from.is(unix.S_IFDIR)
	if from.fixed && from.mount != to.mount {
		return unix.EBUSY
	} else if from.mount != to.mount {
		return unix.EXDEV
	}
	if err := errors.Join(from.movable(), to.movable()); err != nil {
		return err
	}
	switch {
	case from.path == to.path || to.exists() && from.inUpper == to.inUpper && from.Dev == to.Dev && from.Ino == to.Ino:
		return nil
	case strings.HasPrefix(to.path, from.path+"/"):
		return unix.EINVAL
	case strings.HasPrefix(from.path, to.path+"/"):
		return unix.ENOTEMPTY
	case to.exists() && folder && !to.is(unix.S_IFDIR):
		return unix.ENOTDIR
	case !folder && to.is(unix.S_IFDIR):
		return unix.EISDIR
	}
	c.note(from.path)
	c.note(to.path)
	if folder && from.mount.layered() {
		return w.renameFolder(from, to)
	}
	if from.mount.layered() {
		if err := w.raise(from, true); err != nil {
			return err
		}
	}
	if err := w.raise(to.parent, true); err != nil {
		return err
	}
	err := unix.Renameat2(from.parent.upper, from.name, to.parent.upper, to.name, from.trace())
	if err == unix.EXDEV && folder && from.parent.Dev == to.parent.Dev {
		return errMerged
	}
	return err
}

// trace returns the flag with which a rename keeps the lower entry from showing.
func (n *node) trace() uint {
	if n.below != 0 {
		return unix.RENAME_WHITEOUT
	}
	return 0
}

func (w *walk) renameFolder(from, to *node) error {
	if err := w.enter(from); err != nil {
		return err
	} else if from.lower >= 0 {
		return errMerged
	}
	if to.exists() {
		if err := w.remove(to); err != nil {
			return err
		}
		to.whiteout = to.below != 0
	}
	if err := w.raise(to.parent, true); err != nil {
		return err
	}
	if to.parent.lower >= 0 {
		if err := lend(from, func() error { return setOpaque(from.upper, ".") }); err != nil {
			return err
		}
	}
	if !to.whiteout {
		return unix.Renameat2(from.parent.upper, from.name, to.parent.upper, to.name, from.trace())
	}
	if err := unix.Renameat2(from.parent.upper, from.name, to.parent.upper, to.name, unix.RENAME_EXCHANGE); err != nil || from.below != 0 {
		return err
	}
	return unix.Unlinkat(from.parent.upper, from.name, 0)
}

// moveEntries first copies up all that it will move, so that what is likely to
// fail does so while the folder is whole.
func (c *Changer) moveEntries(from, to *node) error {
	if entries, _ := c.List(to.path); len(entries) > 0 {
		return unix.ENOTEMPTY
	}
	if err := c.raiseAll(from.path); err != nil {
		return err
	}
	return c.moveFolder(from.path, to.path)
}

func (c *Changer) raiseAll(name string) error {
	var folder bool
	err := c.do(func(w *walk) error {
		n, err := w.existing(name, false)
		if err != nil {
			return err
		}
		if folder = n.is(unix.S_IFDIR); folder && n.Mode&unix.S_IWUSR == 0 {
			return unix.EXDEV // Its entries cannot leave it.
		}
		if err := c.alter(w, n, true); err != nil || n.mount.layered() {
			return err
		}
		return setTimes(n.parent.upper, n.name, n.Atime, n.Mtime) // The kernel's overlay then copies it.
	})
	if err != nil || !folder {
		return err
	}
	entries, err := c.List(name)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = c.raiseAll(name + "/" + entries[i].Name)
	}
	return err
}

func (c *Changer) moveFolder(from, to string) error {
	info, err := c.Stat(from, false)
	if err != nil {
		return err
	}
	if err := c.Remove(to, true); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := c.Mkdir(to); err != nil {
		return err
	}
	err = c.do(func(w *walk) error {
		n, err := w.existing(to, false)
		if err == nil && !n.is(unix.S_IFDIR) {
			err = unix.ENOTDIR
		}
		if err == nil {
			err = c.alter(w, n, true)
		}
		if err != nil {
			return err
		}
		return unix.Fchmodat(n.upper, ".", info.Mode&0o1777, 0)
	})
	if err != nil {
		return err
	}
	entries, err := c.List(from)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = c.Rename(from+"/"+entries[i].Name, to+"/"+entries[i].Name)
	}
	if err != nil {
		return err
	}
	return c.Remove(from, true)
}

// noteBelow tells of all that a renamed folder holds, under both names.
func (c *Changer) noteBelow(from, to string) {
	entries, _ := c.List(to) // What cannot be listed here cannot be seen elsewhere.
	for _, e := range entries {
		c.note(from + "/" + e.Name)
		if c.note(to + "/" + e.Name); e.Type == unix.S_IFDIR {
			c.noteBelow(from+"/"+e.Name, to+"/"+e.Name)
		}
	}
}
