package journal

import (
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A shutFolder is a host folder whose mode shuts out its owner. Working in it
// takes loans, and a process that is killed during one leaves the lent mode.
type shutFolder struct {
	root int
	path string
	ino  uint64
	mode uint32
}

// findShut records the shut folders that the steps work in or pass through,
// and those that they shut.
func (r *record) findShut() {
	type place struct {
		root int
		path string
	}
	seen := map[place]bool{}
	add := func(at place, ino uint64, mode uint32) {
		if mode&unix.S_IRWXU != unix.S_IRWXU {
			r.shut = append(r.shut, shutFolder{at.root, at.path, ino, mode & 0o7777})
		}
	}
	r.each(func(s Step, c *tree.Cursor) error {
		for path := s.Path; !seen[place{s.Root, path}]; path, _ = tree.Split(path) {
			seen[place{s.Root, path}] = true
			if info, _ := c.Stat(path); info.IsDir() { // What cannot be reached is not lent on.
				add(place{s.Root, path}, info.Ino, info.Mode)
			}
		}
		if s.Op == Chmod && s.Mode|unix.S_IRWXU != s.Old.Mode&0o7777 {
			add(place{s.Root, s.Path}, s.Old.Ino, s.Mode)
		}
		return nil
	})
}

// repay takes back the loans that the record's writer left open.
func (r *record) repay() error {
	for _, f := range r.shut {
		if err := f.repay(r.roots[f.root].Dir); err != nil && !tree.Gone(err) {
			return tree.Fail(f.path, err)
		}
	}
	return nil
}

func (f shutFolder) repay(root *tree.Dir) error {
	c := root.Cursor()
	defer c.Close()
	info, err := c.Stat(f.path)
	if err != nil || info.Ino != f.ino || info.Mode != unix.S_IFDIR|f.mode|unix.S_IRWXU {
		return err
	}
	d, err := c.Dir(f.path)
	if err != nil {
		return err
	}
	return unix.Fchmod(d.Fd(), f.mode)
}
