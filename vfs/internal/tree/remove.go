package tree

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// removeDepth is how far a removal descends. A folder that lies deeper is
	// moved to the top and removed from there, so any depth takes few descriptors.
	removeDepth = 32
	// removeBatch is how many names of a folder are held at once.
	removeBatch = 4096
	// removeTries ends the contest with a writer that keeps refilling a folder.
	removeTries = 16
)

// RemoveAll removes an entry and everything below it, whatever the modes.
func (d *Dir) RemoveAll(name string) error {
	err := d.At(name, func(fd int) error { return unix.Unlinkat(fd, name, 0) })
	if errors.Is(err, unix.EISDIR) {
		var r remover
		err = r.folder(d, name, 0)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

type remover struct {
	top     *Dir
	hoisted int
}

func (r *remover) folder(parent *Dir, name string, depth int) error {
	rmdir := func() error {
		return parent.At(name, func(fd int) error { return unix.Unlinkat(fd, name, unix.AT_REMOVEDIR) })
	}
	if err := rmdir(); !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	forced := Dir{fd: parent.fd, force: Folders}
	d, err := forced.Sub(name)
	if err != nil {
		return err
	}
	defer d.Close()
	if depth == 0 {
		r.top = d
	}
	if depth == removeDepth {
		return r.hoist(parent, name, d)
	}
	for tries := 0; ; {
		before := r.hoisted
		names, more, err := d.list(removeBatch)
		if err != nil {
			return err
		}
		for _, child := range names {
			err := d.At(child, func(fd int) error { return unix.Unlinkat(fd, child, 0) })
			if errors.Is(err, unix.EISDIR) {
				err = r.folder(d, child, depth+1)
			}
			if err != nil && !Gone(err) {
				return err
			}
		}
		if more || depth == 0 && r.hoisted != before {
			continue
		}
		tries++
		if err := rmdir(); !errors.Is(err, unix.ENOTEMPTY) || tries == removeTries {
			return err
		}
	}
}

// hoist moves the folder d, called name in parent, to the top.
func (r *remover) hoist(parent *Dir, name string, d *Dir) error {
	// Moving a folder writes to it. If these fail, the rename says why.
	_ = unix.Fchmod(d.fd, 0o700)
	_ = unix.Fchmod(r.top.fd, 0o700)
	for {
		r.hoisted++
		to := ".deep-" + strconv.Itoa(r.hoisted)
		err := parent.At(name, func(fd int) error { return unix.Renameat(fd, name, r.top.fd, to) })
		if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
}
