package overlay

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A Copy duplicates an upper layer that a sandbox may be writing to. It keeps
// overlayfs's marks, holes and hard links, so the copy is no larger.
type Copy struct {
	// Skip chooses entries to leave out. It is not asked about deletions.
	Skip func(path string, info tree.Info) bool
	// Copied is told of each file, link and folder, and of its copy.
	Copied func(path string, was, now tree.Info)
	// Attrs keeps all the extended attributes that an owner can set.
	Attrs bool

	budget tree.Budget
	made   *tree.Cursor
	first  map[uint64]string // where each inode with several names went
	copied []copied
}

type copied struct {
	path string
	was  tree.Info
}

// Run fills the empty folder to.
func (c Copy) Run(to, from *tree.Dir) error {
	c.made, c.first = to.Cursor(), map[uint64]string{}
	defer c.made.Close()
	if err := c.folder(to, from, "", 0); err != nil {
		return err
	}
	// Only now, since each further link moves a file's ctime.
	for _, e := range c.copied {
		now, err := c.made.Stat(e.path)
		if err != nil {
			return tree.Fail(e.path, err)
		}
		c.Copied(e.path, e.was, now)
	}
	return nil
}

func (c *Copy) folder(to, from *tree.Dir, dir string, depth int) error {
	if depth > tree.MaxDepth {
		return tree.Fail(dir, tree.ErrTooDeep)
	}
	self, err := from.Info()
	if err != nil {
		return tree.Fail(dir, err)
	}
	names, err := from.Names()
	if err != nil {
		return tree.Fail(dir, err)
	}
	for _, name := range names {
		if err := c.entry(to, from, tree.Join(dir, name), depth); err != nil && !tree.Gone(err) {
			return err
		}
	}
	if IsOpaque(from) {
		err = unix.Fsetxattr(to.Fd(), attrOpaque, []byte("y"), 0)
	}
	// Without its origin, a folder would list its whiteouts once the base has lost it.
	return tree.Fail(dir, errors.Join(err, copyOrigin(to.Fd(), from, ""), c.copyAttrs(to.Fd(), from.Fd()), tree.Dress(to.Fd(), self)))
}

func (c *Copy) entry(to, from *tree.Dir, path string, depth int) error {
	_, name := tree.Split(path)
	info, err := from.Stat(name)
	if err == nil {
		err = c.budget.Spend(path)
	}
	switch {
	case err != nil:
		return tree.Fail(path, err)
	case IsWhiteout(from, name, info):
		if c.link(to, name, info) {
			return nil
		}
		c.first[info.Ino] = path
		return tree.Fail(path, to.At(name, func(fd int) error { return unix.Mknodat(fd, name, unix.S_IFCHR, 0) }))
	case !info.IsDir() && !info.IsFile() || c.Skip(path, info):
		return nil
	case info.IsDir():
		err = c.subfolder(to, from, path, depth)
	case info.IsLink():
		var target string
		if target, err = from.Readlink(name); err == nil {
			err = tree.Fail(path, to.Symlink(name, target, info))
		}
	case !c.link(to, name, info):
		if err = tree.Fail(path, c.file(to, from, name)); err == nil && info.Links > 1 {
			c.first[info.Ino] = path
		}
	}
	if err == nil {
		c.copied = append(c.copied, copied{path, info})
	}
	return err
}

func (c *Copy) subfolder(to, from *tree.Dir, path string, depth int) error {
	_, name := tree.Split(path)
	fromSub, err := from.Sub(name)
	if err != nil {
		return tree.Fail(path, err)
	}
	defer fromSub.Close()
	if err := to.Mkdir(name); err != nil {
		return tree.Fail(path, err)
	}
	toSub, err := to.Sub(name)
	if err != nil {
		return tree.Fail(path, err)
	}
	defer toSub.Close()
	return c.folder(toSub, fromSub, path, depth+1)
}

// link makes name another link to the copy of info, if there is one yet.
func (c *Copy) link(to *tree.Dir, name string, info tree.Info) bool {
	path, ok := c.first[info.Ino]
	if !ok || info.Links < 2 {
		return false
	}
	d, old, err := c.made.Parent(path)
	return err == nil && d.At(old, func(fd int) error { return unix.Linkat(fd, old, to.Fd(), name, 0) }) == nil
}

func (c *Copy) copyAttrs(to, from int) error {
	if !c.Attrs {
		return nil
	}
	attrs, err := tree.Attrs(from)
	if err != nil {
		return err
	}
	return tree.SetAttrs(to, attrs)
}

// copyOrigin copies the mark of what was copied up, from a file or, with no name, from the folder.
func copyOrigin(to int, from *tree.Dir, name string) error {
	origin, ok := from.Attr(name, attrOrigin)
	if !ok {
		return nil
	}
	return unix.Fsetxattr(to, attrOrigin, []byte(origin), 0)
}

func (c *Copy) file(to, from *tree.Dir, name string) error {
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
		err = copyOrigin(int(dst.Fd()), from, name)
	}
	info.Mode &^= unix.S_ISUID | unix.S_ISGID
	return errors.Join(err, c.copyAttrs(int(dst.Fd()), int(src.Fd())), tree.Dress(int(dst.Fd()), info), dst.Close())
}
