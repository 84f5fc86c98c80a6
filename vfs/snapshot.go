package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

const (
	// baseFolder, in the session's folder, holds the copied bases.
	baseFolder = "base"

	// A folder with a mount below it is copied unasked up to this size.
	smallEntries = 2000
	smallBytes   = 32 << 20
)

// copyBase copies the view's host folder, to be the layer's Source.
func (w *Workspace) copyBase(v *view) (string, error) {
	path := filepath.Join(w.opts.Dir, baseFolder, strconv.Itoa(len(w.layers)))
	err := os.MkdirAll(path, 0o700)
	if err == nil {
		v.copy, err = tree.Open(path, tree.Always)
	}
	if err != nil {
		return "", err
	}
	// A Dir of its own, which takes no loans: a copy leaves the host as it is.
	from, err := v.host.Again(tree.Never)
	if err != nil {
		return "", err
	}
	defer from.Close()
	c := w.copier(v)
	c.hidden = v.hidden
	if err := c.run(from); err != nil {
		return "", fmt.Errorf("copy %q: %w", v.path, err)
	}
	if c.unread > 0 {
		w.note("The copy of %q leaves out what could not be read: %q, %d in all.", v.path, c.firstUnread, c.unread)
	}
	return path, nil
}

// isSmall reports whether the view is small enough to be copied unasked.
func (v *view) isSmall() bool {
	from, err := v.host.Again(tree.Never)
	if err != nil {
		return false
	}
	defer from.Close()
	var entries, size int64
	return nil == tree.Walk(from, "", func(e tree.Entry) error {
		if v.hidden[e.Path] {
			return fs.SkipDir
		}
		if e.IsRegular() {
			size += min(e.Size, e.Allocated)
		}
		if entries++; entries > smallEntries || size > smallBytes {
			return fs.SkipAll
		}
		return nil
	})
}

type copier struct {
	hidden      map[string]bool
	unread      int
	firstUnread string
	into        *tree.Dir
	// linked, if not nil, holds where each file with several names went. Path
	// rules then find the other names without the host's folder.
	linked map[inode]string
}

func (w *Workspace) copier(v *view) *copier {
	c := &copier{into: v.copy}
	if w.opts.Portable {
		c.linked = map[inode]string{}
	}
	return c
}

func (c *copier) run(from *tree.Dir) error { return c.folder(c.into, from, "", 0) }

// link reports whether it has made path a further name of a file that was copied.
func (c *copier) link(to *tree.Dir, path string, info tree.Info) (bool, error) {
	if c.linked == nil || info.Links == 1 {
		return false, nil
	}
	first, met := c.linked[inode{info.Dev, info.Ino}]
	if !met {
		c.linked[inode{info.Dev, info.Ino}] = path
		return false, nil
	}
	made := c.into.Cursor()
	defer made.Close()
	from, old, err := made.Parent(first)
	if err == nil {
		_, name := tree.Split(path)
		err = from.At(old, func(fd int) error { return unix.Linkat(fd, old, to.Fd(), name, 0) })
	}
	return true, err
}

func (c *copier) folder(to, from *tree.Dir, path string, depth int) error {
	if depth > tree.MaxDepth {
		return tree.Fail(path, tree.ErrTooDeep)
	}
	info, err := from.Info()
	if err != nil {
		return tree.Fail(path, err)
	}
	names, err := from.Names()
	if err != nil {
		return tree.Fail(path, err)
	}
	for _, name := range names {
		child := tree.Join(path, name)
		if c.hidden[child] {
			continue
		}
		switch err := c.entry(to, from, child, depth); {
		case errors.Is(err, fs.ErrPermission):
			if c.unread++; c.unread == 1 {
				c.firstUnread = child
			}
		case err != nil && !tree.Gone(err):
			return err
		}
	}
	return tree.Fail(path, tree.Dress(to.Fd(), ownerless(info)))
}

func (c *copier) entry(to, from *tree.Dir, path string, depth int) error {
	_, name := tree.Split(path)
	info, err := from.Stat(name)
	switch {
	case err != nil:
	case info.IsRegular():
		var linked bool
		if linked, err = c.link(to, path, info); !linked {
			err = copyFile(to, from, name)
		}
	case info.IsLink():
		var target string
		if target, err = from.Readlink(name); err == nil {
			err = to.Symlink(name, target, ownerless(info))
		}
	case info.IsDir():
		var fromSub, toSub *tree.Dir
		if fromSub, err = from.Sub(name); err != nil {
			break
		}
		defer fromSub.Close()
		if err = to.Mkdir(name); err != nil {
			break
		}
		if toSub, err = to.Sub(name); err != nil {
			break
		}
		defer toSub.Close()
		return c.folder(toSub, fromSub, path, depth+1)
	}
	return tree.Fail(path, err)
}

// ownerless leaves a copy to whoever makes it. With one owner, all of the copy
// can be the workload's.
func ownerless(info tree.Info) tree.Info {
	info.UID, info.GID = 0, 0
	return info
}

func copyFile(to, from *tree.Dir, name string) error {
	src, info, err := from.File(name)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := to.Create(name)
	if err != nil {
		return err
	}
	if err = tree.CopyData(dst, src, info.Size); err == nil {
		info.Mode &^= setID
		err = tree.Dress(int(dst.Fd()), ownerless(info))
	}
	return errors.Join(err, dst.Close())
}
