package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-run/cordon/vfs/internal/glob"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

const (
	// wideDepth is how far ** is followed from the home folder or above it.
	wideDepth = 2
	// maxConcealEntries bounds the search for one glob outside the layers.
	maxConcealEntries = 200_000
)

// conceal finds what the Hidden globs match outside the layers.
func (w *Workspace) conceal(s *survey) {
	source := w.views[0].path
	var paths []string
	for _, typed := range s.rules.Hidden {
		choices, _ := glob.Expand(typed) // It has been compiled.
		for _, choice := range choices {
			if !filepath.IsAbs(choice) {
				continue
			}
			dir, rest := glob.Split(choice)
			c := concealer{skip: source, left: maxConcealEntries}
			dir, depth := tree.Resolve(dir), tree.MaxDepth
			if rest.Deep() && (dir == "/" || w.opts.Home != "" && tree.Within(dir, tree.Resolve(w.opts.Home))) {
				depth = max(wideDepth, len(rest))
				s.note("Outside the workspace and --mount folders, the rule for %q is followed only %d levels down; name the folder to hide more.", typed, depth)
			}
			if c.look(dir, new(glob.Set).Add(rest), depth); c.left < 0 && depth == tree.MaxDepth {
				c.found = []string{dir}
				s.note("All of %q is hidden, since it has too many entries to search for %q.", dir, typed)
			} else if c.left < 0 {
				s.note("The search for %q outside the workspace stopped after %d entries; name the folder to hide the rest.", typed, maxConcealEntries)
			}
			paths = append(paths, c.found...)
		}
	}
	for _, site := range s.sites {
		if site.path == "" {
			continue
		}
		first := len(s.withheld)
		for path := range site.hidden {
			s.withheld = append(s.withheld, filepath.Join(site.path, path))
		}
		// The host image shows these folders too, and with them what a layer leaves out.
		if slices.ContainsFunc([]string{"/usr", "/etc", "/opt"}, func(dir string) bool { return tree.Within(dir, site.path) }) {
			paths = append(paths, s.withheld[first:]...)
		}
	}
	s.concealed = outermost(paths)
}

type concealer struct {
	skip  string
	left  int
	found []string
}

func (c *concealer) look(path string, s *glob.State, depth int) {
	if s == nil || c.left < 0 || c.skip != "" && tree.Within(c.skip, path) || path == "/proc" || path == "/sys" || path == "/dev" {
		return
	}
	if s.Matched() && path != "/" {
		if tree.Lstat(path).Exists() {
			c.found = append(c.found, path, tree.Resolve(path))
		}
		return
	}
	if depth == 0 {
		return
	}
	names, few := s.Names()
	for _, name := range names {
		c.follow(filepath.Join(path, name), s.Step(name), depth-1)
	}
	if few {
		return
	}
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrPermission) {
		c.found = append(c.found, path)
	}
	c.left -= len(entries)
	for _, e := range entries {
		if next := s.Step(e.Name()); e.IsDir() || next.Matched() {
			c.look(filepath.Join(path, e.Name()), next, depth-1)
		} else if e.Type() == fs.ModeSymlink {
			c.follow(filepath.Join(path, e.Name()), s.Via(e.Name()), depth-1)
		}
	}
}

// follow is look for a path that may be a link to a folder.
func (c *concealer) follow(path string, s *glob.State, depth int) {
	if s != nil && !s.Matched() {
		path = tree.Resolve(path)
	}
	c.look(path, s, depth)
}
