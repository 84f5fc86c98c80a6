package view

import (
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

const maxEntries = 1_000_000

// A node is a name in a folder, and what is there, if anything.
type node struct {
	link.Info
	uid int
	// mount is nil for a way, and for what is absent from one.
	mount *mount
	// parent is the folder above it in its tree, whose root is its own parent.
	parent *node
	// path is the view's, and rel the layer's.
	name, path, rel string
	slash           bool // it was named with one at the end

	inUpper, whiteout bool
	// below is the type of the lower folder's entry, even if the upper one covers it.
	below uint32
	// A fixed node cannot be removed, renamed or replaced.
	readOnly, sealed, fixed bool

	// A folder that has been entered has those of these that show, and -1 for the others.
	entered      bool
	upper, lower int
}

func (n *node) exists() bool        { return n.Mode != 0 }
func (n *node) is(kind uint32) bool { return n.Type() == kind }

// side returns the upper or the lower folder that n is in, with the rights to use it.
func (w *walk) side(n *node, upper bool) (int, error) {
	if upper {
		return n.parent.upper, w.become(n.mount.upperOwner)
	}
	return n.parent.lower, w.become(n.mount.lowerOwner)
}

// stat describes n as one side has it, and reports whether that is a mounted folder.
func (w *walk) stat(n *node, upper bool) (mounted bool, err error) {
	dir, err := w.side(n, upper)
	if err != nil {
		return false, err
	}
	var st unix.Statx_t
	if err := unix.Statx(dir, n.name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &st); err != nil {
		return false, err
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	n.uid, n.Info = int(st.Uid), link.Info{
		Dev: unix.Mkdev(st.Dev_major, st.Dev_minor), Ino: st.Ino, Links: uint64(st.Nlink), Mode: uint32(st.Mode), Size: int64(st.Size),
		Atime: nanoseconds(st.Atime), Mtime: nanoseconds(st.Mtime), Ctime: nanoseconds(st.Ctime),
	}
	if n.is(unix.S_IFCHR) && st.Rdev_major|st.Rdev_minor == 0 && n.mount.lower >= 0 {
		n.Info, n.whiteout = link.Info{}, upper
	}
	return st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && n.is(unix.S_IFDIR), nil
}

// lookup finds a name in a folder's own tree.
func (w *walk) lookup(dir *node, name string) (*node, error) {
	if err := w.enter(dir); err != nil {
		return nil, err
	}
	n := &node{mount: dir.mount, parent: dir, name: name, rel: path.Join(dir.rel, name), readOnly: dir.readOnly, upper: -1, lower: -1}
	if n.mount == nil {
		return n, nil
	}
	if dir.lower >= 0 && !n.mount.hidden[n.rel] {
		// An overlay does not show what is mounted in its lower folder.
		if mounted, err := w.stat(n, false); mounted {
			n.Info = link.Info{}
		} else if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, err
		}
		n.below = n.Type()
	}
	if lower := n.Info; dir.upper >= 0 {
		_, err := w.stat(n, true)
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, err
		}
		if n.inUpper = err == nil && !n.whiteout; n.below == unix.S_IFDIR && n.is(unix.S_IFDIR) {
			n.Dev, n.Ino = lower.Dev, lower.Ino // Being copied up does not make it another folder.
		}
	}
	locked := n.mount.locked[n.rel]
	n.sealed = n.mount.sealed[n.rel]
	n.readOnly, n.fixed = n.readOnly || locked, locked || n.sealed || n.mount.pinned[n.rel]
	if n.sealed && n.exists() {
		kind := uint32(unix.S_IFREG)
		if n.is(unix.S_IFDIR) {
			kind = unix.S_IFDIR
		}
		n.Info = link.Info{Dev: n.Dev, Ino: n.Ino, Links: 1, Mode: kind}
	}
	return n, nil
}

// enter opens a folder's sides.
func (w *walk) enter(n *node) error {
	switch {
	case !n.exists():
		return unix.ENOENT
	case !n.is(unix.S_IFDIR):
		return unix.ENOTDIR
	case n.sealed:
		return unix.EACCES
	case n.entered:
		return nil
	}
	merged := n.below == unix.S_IFDIR
	if n.inUpper {
		flags := unix.O_PATH
		if merged {
			flags = unix.O_RDONLY // For its attribute.
		}
		if err := w.openSide(n, true, flags, &n.upper); err != nil {
			return err
		}
		merged = merged && !isOpaque(n.upper)
	}
	if merged {
		if err := w.openSide(n, false, unix.O_PATH, &n.lower); err != nil {
			return err
		}
	}
	n.entered = true
	return nil
}

func (w *walk) openSide(n *node, upper bool, flags int, fd *int) error {
	dir, err := w.side(n, upper)
	if err == nil {
		*fd, err = w.open(dir, n.name, flags|unix.O_DIRECTORY)
	}
	return err
}

func (w *walk) readlink(n *node) (string, error) {
	dir, err := w.side(n, n.inUpper)
	if err != nil {
		return "", err
	}
	buf := make([]byte, link.MaxPath)
	size, err := unix.Readlinkat(dir, n.name, buf)
	return string(buf[:max(size, 0)]), err
}

// list returns a folder's entries in order.
func (w *walk) list(dir *node) (entries []link.Entry, err error) {
	if err := w.enter(dir); err != nil {
		return nil, err
	}
	names := slices.Clone(w.ways[dir.path])
	if dir.upper >= 0 {
		names, err = w.appendNames(names, dir.upper, dir.mount.upperOwner)
	}
	if dir.lower >= 0 && err == nil {
		names, err = w.appendNames(names, dir.lower, dir.mount.lowerOwner)
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		n, err := w.child(dir, name)
		if err != nil && w.mounts[path.Join(dir.path, name)] == nil {
			return nil, err
		} else if err == nil && n.exists() {
			entries = append(entries, link.Entry{Name: name, Ino: n.Ino, Type: n.Type()})
		}
	}
	return entries, nil
}

func (w *walk) appendNames(names []string, dir int, owner Owner) ([]string, error) {
	if err := w.become(owner); err != nil {
		return nil, err
	}
	fd, err := openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for buf := make([]byte, 16<<10); len(names) <= maxEntries; {
		size, err := unix.ReadDirent(fd, buf)
		if size <= 0 {
			return names, os.NewSyscallError("getdents", err)
		}
		_, _, names = unix.ParseDirent(buf[:size], -1, names)
	}
	return nil, unix.EOVERFLOW
}
