package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// maxRulePath is the longest folder path that is searched. With any name after
// it, it still fits a system call.
const maxRulePath = unix.PathMax - 1 - 256

// findings are what searches leave to be followed up.
type findings struct {
	links  []link
	shared map[inode]bool // protected files with several names: whether hidden
	closed []string       // host folders that could not be searched
	budget tree.Budget
}

type link struct {
	path string // on the host
	standing
}

type inode struct{ dev, ino uint64 }

// A search walks one tree as far as rules can match, and fills in a site.
type search struct {
	*findings
	site *site
	// own says that the sandbox wrote the tree, so its links mean nothing.
	own bool
}

// search looks at and below path in the site's base.
func (f *findings) search(site *site, path string, s standing) error {
	if site.path == "" || site.file || s.idle() {
		return nil
	}
	// Without loans: a search leaves the host as it is.
	top, err := tree.Open(site.layer.Source, tree.Never)
	if err != nil {
		return fmt.Errorf("search for what path rules match: %w", err)
	}
	defer top.Close()
	w := search{findings: f, site: site}
	if path == "" {
		_, err = w.folder(top, "", s)
	} else {
		err = w.single(top, path, s)
	}
	if err != nil {
		return fmt.Errorf("search %q for what path rules match: %w", site.path, err)
	}
	return nil
}

func (w search) single(top *tree.Dir, path string, s standing) error {
	c := top.Cursor()
	defer c.Close()
	d, name, err := c.Parent(path)
	var info tree.Info
	if err == nil {
		info, err = d.Stat(name)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		w.close(path, s)
		return nil
	case err != nil && !tree.Gone(err):
		return err
	}
	_, err = w.entry(d, path, info.Type(), s)
	return err
}

// An outcome sums up the entries of a folder.
type outcome struct{ shown, writable bool }

func (w search) folder(d *tree.Dir, path string, s standing) (sum outcome, err error) {
	var entries []tree.Listed
	names, few := s.names()
	for _, name := range names {
		info, err := d.Stat(name)
		if err != nil && !errors.Is(err, unix.ENAMETOOLONG) {
			return sum, err
		}
		entries = append(entries, tree.Listed{Name: name, Type: info.Type()})
	}
	if few {
		sum = outcome{true, true}
	} else if entries, err = d.List(); err != nil {
		return sum, err
	}
	sum.writable = sum.writable || len(entries) == 0
	for _, e := range entries {
		if w.own && e.Type == unix.S_IFCHR {
			continue // A whiteout.
		}
		if e.Type == unix.S_IFLNK && !w.own {
			if via := s.via(e.Name); !via.idle() {
				w.links = append(w.links, link{filepath.Join(w.site.path, path, e.Name), via})
			}
		}
		next := s.step(e.Name)
		if e.Type != unix.S_IFDIR && !next.hides(false) && !next.readOnly.Matched() {
			sum = outcome{true, true} // The usual case, spared the making of its path.
			continue
		}
		one, err := w.entry(d, tree.Join(path, e.Name), e.Type, next)
		if err != nil {
			return sum, err
		}
		sum = outcome{sum.shown || one.shown, sum.writable || one.writable}
	}
	return sum, nil
}

// entry judges what lies at path in its folder d. A kind of zero is absent.
func (w search) entry(d *tree.Dir, path string, kind uint32, s standing) (outcome, error) {
	site, folder := w.site, kind == unix.S_IFDIR
	switch {
	case site.v != nil && site.v.hidden[path]:
		return outcome{}, nil
	case site.inner[path]:
		return outcome{true, true}, nil
	case site.leadsInward(path):
		return w.descend(d, path, s)
	case s.hides(folder):
		// Where it is absent, hiding it still holds when the host makes it.
		if kind != 0 || !w.own {
			site.hidden[path] = true
		}
		site.hidesSome = site.hidesSome || kind != 0
		return outcome{}, w.protect(d, path, kind == unix.S_IFREG && s.hidden.Matched(), true)
	case s.readOnly.Matched():
		if kind != 0 {
			site.locked[path] = true
		}
		// Only where writes reach the host does another name change the file.
		err := w.protect(d, path, kind == unix.S_IFREG && site.layer.Access == WriteThrough, false)
		sum := outcome{shown: true}
		if s.readOnly = nil; err == nil && folder && s.mayHide() {
			sum, err = w.descend(d, path, s)
		}
		return outcome{shown: sum.shown}, err
	case !folder || s.idle():
		return outcome{true, true}, nil
	}
	sum, err := w.descend(d, path, s)
	if !sum.writable {
		site.full[path] = true
	}
	return sum, err
}

func (w search) descend(parent *tree.Dir, path string, s standing) (sum outcome, err error) {
	if len(path) > maxRulePath {
		return w.close(path, s), nil
	}
	_, name := tree.Split(path)
	d, err := parent.Sub(name)
	if err == nil {
		defer d.Close()
		sum, err = w.folder(d, path, s)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return w.close(path, s), nil
	case tree.Gone(err):
		return outcome{true, true}, nil
	case err == nil && !sum.shown && len(s.only) > 0 && !w.own && !w.site.ways(path) && !w.site.leadsInward(path):
		w.site.barren[path] = true
		return outcome{}, nil
	}
	sum.shown = true
	return sum, err
}

// close treats a folder that cannot be searched as if all of it matched.
func (w search) close(path string, s standing) outcome {
	w.closed = append(w.closed, filepath.Join(w.site.path, path))
	if s.mayHide() {
		w.site.hidden[path], w.site.hidesSome = true, true
	} else {
		w.site.locked[path] = true
	}
	return outcome{shown: !s.mayHide()}
}

// protect counts a match and, if asked, notes whether it has other names.
func (w search) protect(d *tree.Dir, path string, otherNames, hidden bool) error {
	if otherNames && !w.own {
		_, name := tree.Split(path)
		info, err := d.Stat(name)
		if err != nil {
			return err
		}
		if w.site.original != w.site.layer.Source {
			info = tree.Lstat(filepath.Join(w.site.original, path)) // A copy has no hard links.
		}
		if id := (inode{info.Dev, info.Ino}); info.Links > 1 {
			put(&w.shared, id, hidden || w.shared[id])
		}
	}
	return w.budget.Spend(path)
}
