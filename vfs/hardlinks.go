package vfs

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// findOtherNames protects the other hard links to protected files. It walks
// only if there are any, and goes by the inode numbers in the listings.
func (s *survey) findOtherNames(found *findings) error {
	if len(found.shared) == 0 {
		return nil
	}
	numbers := map[uint64]bool{}
	for id := range found.shared {
		numbers[id.ino] = true
	}
	for _, site := range s.sites {
		if site.path == "" || site.file {
			continue
		}
		top, err := tree.Open(site.original, tree.Never)
		if err != nil {
			return err
		}
		err = site.findInodes(top, "", numbers, found.shared)
		top.Close()
		if err != nil {
			return fmt.Errorf("search %q for hard links to what path rules match: %w", site.path, err)
		}
	}
	return nil
}

func (s *site) findInodes(d *tree.Dir, dir string, numbers map[uint64]bool, shared map[inode]bool) error {
	entries, err := d.List()
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Type != unix.S_IFDIR && !numbers[e.Ino] {
			continue
		}
		path := tree.Join(dir, e.Name)
		if s.hidden[path] || s.inner[path] || s.v != nil && s.v.hidden[path] || len(dir) > maxRulePath {
			continue
		}
		if e.Type == unix.S_IFDIR {
			var sub *tree.Dir
			if sub, err = d.Sub(e.Name); err == nil {
				err = s.findInodes(sub, path, numbers, shared)
				sub.Close()
			}
		} else {
			var info tree.Info
			info, err = d.Stat(e.Name)
			if hidden, ok := shared[inode{info.Dev, info.Ino}]; hidden {
				s.hidden[path] = true
			} else if ok {
				s.locked[path] = true
			}
		}
		if err != nil && !tree.Gone(err) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
