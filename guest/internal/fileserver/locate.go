package fileserver

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

const cachedFolders = 32

// folders opens folders one name at a time, since the sandbox may refuse
// openat2, and keeps the latest few open.
type folders struct {
	root  int
	cache [cachedFolders]openFolder
	next  int
}

type openFolder struct {
	node *node
	fd   int
}

// open returns a descriptor for the caller to close.
func (f *folders) open(n *node) (int, error) {
	if !n.is(unix.S_IFDIR) {
		return -1, unix.ENOTDIR
	}
	var below []*node
	fd := f.cached(n)
	for ; fd < 0; fd = f.cached(n) {
		if len(n.places) == 0 {
			return -1, unix.ENOENT
		}
		below, n = append(below, n), n.places[0].parent
	}
	for _, n := range slices.Backward(below) {
		var err error
		if fd, err = unix.Openat(fd, n.places[0].name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
			return -1, staleIfGone(err)
		}
		f.cache[f.next].close()
		f.cache[f.next] = openFolder{n, fd}
		f.next = (f.next + 1) % cachedFolders
	}
	return duplicate(fd)
}

func (f *folders) cached(n *node) int {
	if n.id == fuse.RootID {
		return f.root
	}
	for _, c := range &f.cache {
		if c.node == n {
			return c.fd
		}
	}
	return -1
}

func (f *folders) drop(n *node) {
	for i := range f.cache {
		if f.cache[i].node == n {
			f.cache[i].close()
		}
	}
}

func (f *folders) clear() {
	for i := range f.cache {
		f.cache[i].close()
	}
}

func (c *openFolder) close() {
	if c.node != nil {
		unix.Close(c.fd)
		c.node = nil
	}
}

// staleIfGone has the guest look a path up again, which the host has changed.
func staleIfGone(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return unix.ESTALE
	}
	return err
}

// pinAt opens a node by one of its names, as O_PATH. What is then done through
// the descriptor is done to the file that was checked.
func (t *tree) pinAt(n *node, p place) (int, error) {
	dir, err := t.folders.open(p.parent)
	if err != nil {
		return -1, staleIfGone(err)
	}
	defer unix.Close(dir)
	fd, err := unix.Openat(dir, p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, staleIfGone(err)
	}
	st, err := statAt(fd, "")
	if err == nil && !t.recognize(n, &st) {
		err = unix.ESTALE
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// pin opens a node by a name that still leads to it, or else by a handle.
func (t *tree) pin(n *node) (fd int, err error) {
	if n == t.root {
		return duplicate(t.folders.root)
	}
	err = unix.ESTALE
	for _, p := range slices.Backward(n.places) {
		if fd, err = t.pinAt(n, p); err == nil {
			return fd, nil
		}
	}
	if len(n.handles) > 0 {
		return duplicate(n.handles[0].fd)
	}
	return -1, err
}

// with runs f on a node's file.
func (t *tree) with(n *node, f func(fd int) error) error {
	fd, err := t.pin(n)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return f(fd)
}

func (t *tree) stat(n *node) (st status, err error) {
	if len(n.handles) > 0 && n.is(unix.S_IFREG) {
		return statAt(n.handles[0].fd, "")
	}
	err = t.with(n, func(fd int) error {
		st, err = statAt(fd, "")
		return err
	})
	return st, err
}

// checkedNames keeps a file with very many hard links quick to open.
const checkedNames = 8

// pinToOpen is pin, but fails once if any name has gone to another file: the
// guest may have come by that name, and must not be given the old contents.
func (t *tree) pinToOpen(n *node) (int, error) {
	fd, stale := -1, false
	for _, p := range slices.Clone(n.places[max(len(n.places)-checkedNames, 0):]) {
		switch pinned, err := t.pinAt(n, p); {
		case errors.Is(err, unix.ESTALE):
			stale = true
			t.detach(p)
			t.collect(p.parent)
		case err != nil:
		case fd < 0:
			fd = pinned
		default:
			unix.Close(pinned)
		}
	}
	switch {
	case stale && fd >= 0:
		unix.Close(fd)
		fallthrough
	case stale:
		return -1, unix.ESTALE
	case fd < 0:
		return t.pin(n)
	}
	return fd, nil
}

// alter runs f, which may copy it up, on a path to a node's file.
func (t *tree) alter(n *node, f func(path string) error) error {
	return t.with(n, func(fd int) error {
		err := f(procPath(fd))
		_, _ = t.adoptOpen(n, fd) // What is not adopted is looked up again.
		return err
	})
}
