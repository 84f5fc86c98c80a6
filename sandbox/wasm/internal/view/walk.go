package view

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

const (
	maxLinks = 40
	// maxOpen bounds the descriptors of one operation, and with them a path's depth.
	maxOpen = 1024
)

// A walk is one operation. Its nodes last as long as it does.
type walk struct {
	*View
	actor
	opened []int
	// maxCopy bounds a file that is copied up. Zero is no limit.
	maxCopy int64
}

func (v *View) do(operation func(*walk) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return unix.ESTALE
	}
	w := &walk{View: v}
	defer func() {
		w.resign()
		for _, fd := range w.opened {
			unix.Close(fd)
		}
	}()
	return operation(w)
}

// resolve finds a path, whose last name may be absent. Without follow, that
// name may be a link.
func (w *walk) resolve(name string, follow bool) (*node, error) {
	switch {
	case len(name) > link.MaxPath:
		return nil, unix.ENAMETOOLONG
	case !path.IsAbs(name):
		return nil, unix.ENOENT
	}
	root, err := w.root()
	if err != nil {
		return nil, err
	}
	trail, links := []*node{root}, 0
	for rest := name; ; {
		here := trail[len(trail)-1]
		var part string
		var slash bool
		part, rest, slash = strings.Cut(strings.TrimLeft(rest, "/"), "/")
		switch {
		case part == "":
			return here, nil
		case !here.exists():
			return nil, unix.ENOENT
		case part == "..":
			trail = trail[:max(len(trail)-1, 1)]
			continue
		case part == ".":
			continue
		}
		n, err := w.child(here, part)
		switch {
		case err != nil:
			return nil, err
		case n.is(unix.S_IFLNK) && (follow || slash):
			if links++; links > maxLinks {
				return nil, unix.ELOOP
			}
			target, err := w.readlink(n)
			if err != nil {
				return nil, err
			}
			if path.IsAbs(target) {
				trail = trail[:1]
			}
			if slash {
				target += "/"
			}
			rest = target + rest
		case slash && n.exists() && !n.is(unix.S_IFDIR):
			return nil, unix.ENOTDIR
		default:
			n.slash, trail = slash, append(trail, n)
		}
	}
}

// existing is resolve for a path that must be there.
func (w *walk) existing(name string, follow bool) (*node, error) {
	n, err := w.resolve(name, follow)
	if err == nil && !n.exists() {
		return nil, unix.ENOENT
	}
	return n, err
}

func (w *walk) root() (*node, error) {
	if m := w.mounts["/"]; m != nil {
		return w.mounted(m, "/")
	}
	return way("/"), nil
}

// way returns a folder that is there only to lead to mounts.
func way(at string) *node {
	ino := uint64(1)
	for _, c := range []byte(at) {
		ino = ino*257%(1<<44) + uint64(c)
	}
	return &node{path: at, Info: link.Info{Mode: unix.S_IFDIR | 0o555, Ino: ino, Links: 1}, readOnly: true, fixed: true, entered: true, upper: -1, lower: -1}
}

// child is lookup, across mounts.
func (w *walk) child(dir *node, name string) (*node, error) {
	at := path.Join(dir.path, name)
	if m := w.mounts[at]; m != nil {
		return w.mounted(m, at)
	}
	n, err := w.lookup(dir, name)
	if w.ways[at] != nil && (err != nil || !n.is(unix.S_IFDIR)) {
		return way(at), nil
	}
	if err == nil {
		n.path, n.fixed = at, n.fixed || w.ways[at] != nil
	}
	return n, err
}

// mounted finds the root of a mount, which may lie deep in its tree.
func (w *walk) mounted(m *mount, at string) (n *node, err error) {
	n = &node{
		mount: m, name: ".", rel: m.base, entered: true, upper: m.upper, lower: m.lower, inUpper: m.upper >= 0,
		readOnly: m.readOnly || m.locked[m.base], sealed: m.sealed[m.base],
	}
	n.parent = n
	if _, err := w.stat(n, n.inUpper); err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(m.sub, "/") {
		if name == "" {
			continue
		}
		if n, err = w.lookup(n, name); err != nil {
			return nil, err
		}
	}
	n.path, n.fixed = at, true
	return n, nil
}

// makeSub makes the folder that a mount of a scratch layer shows.
func (w *walk) makeSub(t *tree, sub string) error {
	dir, err := t.upper, w.become(t.upperOwner)
	for name := range strings.SplitSeq(sub, "/") {
		if name == "" || err != nil {
			break
		}
		_ = unix.Mkdirat(dir, name, 0o755) // Opening it tells.
		dir, err = w.open(dir, name, unix.O_PATH|unix.O_DIRECTORY)
	}
	return err
}

// open returns a descriptor that lasts as long as the walk.
func (w *walk) open(dir int, name string, flags int) (int, error) {
	if len(w.opened) >= maxOpen {
		return -1, unix.ENAMETOOLONG
	}
	fd, err := openat(dir, name, flags, 0)
	if err == nil {
		w.opened = append(w.opened, fd)
	}
	return fd, err
}

// openat neither follows nor waits for what has been put in a file's place.
func openat(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, mode)
		if err != unix.EINTR {
			return fd, err
		}
	}
}
