package view

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// This file writes a layer's upper folder as overlayfs would. What takes several
// steps is made in the work folder, and then moved into place.

const (
	attrOpaque = "user.overlay.opaque"
	attrOrigin = "user.overlay.origin"
	// Deletions link to this whiteout and renames make their own, which is how apply tells them apart.
	sharedWhiteout = "whiteout"
)

func isOpaque(dir int) bool {
	var mark [2]byte
	size, _ := unix.Fgetxattr(dir, attrOpaque, mark[:]) // Mostly there is none.
	return size == 1 && mark[0] == 'y'
}

func setOpaque(dir int, name string) error {
	fd, err := openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fsetxattr(fd, attrOpaque, []byte("y"), 0)
}

func spareName() string { return "spare-" + strconv.FormatUint(rand.Uint64(), 36) }

// raise makes sure that n is in the upper folder, and takes the rights to change
// it there. Without contents, a file's copy is empty.
func (w *walk) raise(n *node, contents bool) error {
	t := n.mount.tree
	if n.is(unix.S_IFDIR) {
		if err := w.enter(n); err != nil {
			return err
		}
	}
	if n.inUpper {
		return w.become(t.upperOwner)
	}
	// The copy would be the workload's own.
	if n.uid != t.lowerOwner.UID {
		return unix.EACCES
	}
	if err := w.raise(n.parent, true); err != nil {
		return err
	}
	spare := spareName()
	err := w.copyTo(spare, n, contents)
	if err == nil {
		err = lend(n.parent, func() error { return unix.Renameat2(t.work, spare, n.parent.upper, n.name, unix.RENAME_NOREPLACE) })
	}
	if err != nil {
		w.discard(t, spare)
		// Another view of the layer may have been quicker.
		if !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	if n.inUpper = true; !n.is(unix.S_IFDIR) {
		return nil
	}
	if err := w.openSide(n, true, unix.O_RDONLY, &n.upper); err != nil {
		return err
	}
	return unix.Fchmod(n.upper, n.Mode&0o7777)
}

// copyTo copies n from the lower folder to the work folder.
func (w *walk) copyTo(spare string, n *node, contents bool) (err error) {
	t := n.mount.tree
	switch n.Type() {
	case unix.S_IFDIR:
		// Moving a folder takes the right to write to it.
		if err = unix.Mkdirat(t.work, spare, 0o700); err == nil {
			var fd int
			if fd, err = w.open(t.work, spare, unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
				err = cmp.Or(unix.Fsetxattr(fd, attrOrigin, nil, 0), unix.Fchmod(fd, n.Mode&0o7777|0o700))
			}
		}
	case unix.S_IFLNK:
		var target string
		if target, err = w.readlink(n); err == nil {
			if err = w.become(t.upperOwner); err == nil {
				err = unix.Symlinkat(target, t.work, spare)
			}
		}
	case unix.S_IFREG:
		err = w.copyFile(spare, n, contents)
	default:
		err = unix.EPERM
	}
	if err != nil {
		return err
	}
	return setTimes(t.work, spare, n.Atime, n.Mtime)
}

func (w *walk) copyFile(spare string, n *node, contents bool) error {
	if contents && w.maxCopy > 0 && n.Size > w.maxCopy {
		return unix.EFBIG
	}
	fd, err := openat(n.mount.work, spare, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), spare)
	defer to.Close()
	if contents {
		source, err := w.openFile(n, unix.O_RDONLY)
		if err != nil {
			return err
		}
		from := os.NewFile(uintptr(source), n.name)
		defer from.Close()
		if err := w.become(n.mount.upperOwner); err != nil {
			return err
		}
		if _, err := io.Copy(to, io.LimitReader(from, n.Size)); err != nil {
			return err
		}
	}
	if n.Links == 1 {
		err = unix.Fsetxattr(fd, attrOrigin, nil, 0)
	}
	return cmp.Or(err, unix.Fchmod(fd, n.Mode&0o777))
}

// lend runs call while an upper folder can be written to, whatever its mode.
func lend(dir *node, call func() error) error {
	if dir.Mode&unix.S_IWUSR != 0 {
		return call()
	}
	if err := unix.Fchmodat(dir.upper, ".", dir.Mode&0o7777|unix.S_IWUSR, 0); err != nil {
		return err
	}
	return cmp.Or(call(), unix.Fchmodat(dir.upper, ".", dir.Mode&0o7777, 0))
}

// put has create make an entry that takes the place of whatever n has in the upper folder.
func (w *walk) put(n *node, create func(dir int, name string) error) error {
	if err := w.raise(n.parent, true); err != nil {
		return err
	}
	if !n.whiteout && !n.inUpper {
		return create(n.parent.upper, n.name)
	}
	t, spare := n.mount.tree, spareName()
	defer w.discard(t, spare)
	if err := create(t.work, spare); err != nil {
		return err
	}
	exchange := func() error { return unix.Renameat2(t.work, spare, n.parent.upper, n.name, unix.RENAME_EXCHANGE) }
	if n.is(unix.S_IFDIR) {
		return lend(n, exchange)
	}
	return exchange()
}

// bury removes n from a layered tree.
func (w *walk) bury(n *node) error {
	work := n.mount.work
	err := w.put(n, func(dir int, name string) error {
		if unix.Linkat(work, sharedWhiteout, dir, name, 0) == nil {
			return nil
		}
		// There is none yet, or it has all the links that it can have.
		_ = unix.Unlinkat(work, sharedWhiteout, 0)
		if err := unix.Mknodat(work, sharedWhiteout, unix.S_IFCHR, 0); err != nil {
			return err
		}
		return unix.Linkat(work, sharedWhiteout, dir, name, 0)
	})
	if err == nil && n.below == 0 {
		return unix.Unlinkat(n.parent.upper, n.name, 0)
	}
	return err
}

// discard removes a file, or a folder of whiteouts, from the work folder. What
// it cannot remove is out of sight, and goes with the layer.
func (w *walk) discard(t *tree, spare string) {
	if w.become(t.upperOwner) != nil || unix.Unlinkat(t.work, spare, 0) != unix.EISDIR {
		return
	}
	if dir, err := w.open(t.work, spare, unix.O_RDONLY|unix.O_DIRECTORY); err == nil {
		_ = unix.Fchmod(dir, 0o700)
		names, _ := w.appendNames(nil, dir, t.upperOwner)
		for _, name := range names {
			_ = unix.Unlinkat(dir, name, 0)
		}
	}
	_ = unix.Unlinkat(t.work, spare, unix.AT_REMOVEDIR)
}

func setTimes(dir int, name string, atime, mtime int64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Nsec: unix.UTIME_OMIT}}
	for i, t := range []int64{atime, mtime} {
		if t != link.Keep {
			times[i] = unix.NsecToTimespec(t)
		}
	}
	return unix.UtimesNanoAt(dir, name, times, unix.AT_SYMLINK_NOFOLLOW)
}
