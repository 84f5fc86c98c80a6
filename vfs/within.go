package vfs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// ErrNotShared marks a host path outside Options.Shares, whether or not it exists.
var ErrNotShared = errors.New("it is not inside a shared folder")

// Shared gives the places that the folders of an Options.Shares lead to. It
// leaves out one that is reached through a link inside another, since whoever
// works in that other can point the link anywhere.
func Shared(within []string) []string {
	var trails [][]string
	for _, dir := range within {
		if abs, err := filepath.Abs(dir); err == nil && dir != "" {
			trails = append(trails, tree.Trail(abs))
		}
	}
	places := []string{}
	for i, trail := range trails {
		links, sound := trail[:len(trail)-1], true
		for j, other := range trails {
			inOther := func(link string) bool { return tree.Within(other[len(other)-1], link) }
			sound = sound && (i == j || !slices.ContainsFunc(links, inOther))
		}
		if sound {
			places = append(places, trail[len(trail)-1])
		}
	}
	return places
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return tree.Within(dir, path) })
}

// shares reports whether a resolved path may be shown.
func (w *Workspace) shares(path string) bool {
	return w.opts.Shares == nil || withinAny(w.opts.Shares, path)
}

// locateShared is locate under Shares. What it says depends on nothing outside.
func (w *Workspace) locateShared(path string) (resolved, typed string, err error) {
	if typed, err = filepath.Abs(path); err != nil || path == "" {
		return locate(path)
	}
	resolved, err = tree.Resolve(typed), ErrNotShared
	if w.shares(resolved) {
		_, err = tree.StatExact(resolved)
	}
	if errors.Is(err, unix.ELOOP) {
		err = ErrNotShared
	}
	if err != nil {
		return "", "", fmt.Errorf("%q: %w", path, err)
	}
	return resolved, typed, nil
}

// openHost opens a resolved host folder. Under Shares, a link that has appeared
// in its path since is not followed.
func (w *Workspace) openHost(path string) (*tree.Dir, error) {
	if w.opts.Shares == nil {
		return tree.Open(path, tree.Folders)
	}
	if w.shares(path) {
		if d, err := tree.OpenExact(path, tree.Folders); !errors.Is(err, unix.ELOOP) {
			return d, err
		}
	}
	return nil, fmt.Errorf("%q: %w", path, ErrNotShared)
}

// Host gives the workspace's host folder with its links resolved, or "" with Empty.
func (w *Workspace) Host() string { return w.views[0].path }

// WritesWithin reports whether each host folder that Apply or Through would
// write to lies inside one of dirs. A workspace in a git folder or a folder of
// hooks does not count, since from it nothing would be held back.
func (w *Workspace) WritesWithin(dirs []string) bool {
	places := Shared(dirs)
	for dir := w.Host(); dir != "" && dir != "/" && withinAny(places, dir); dir = filepath.Dir(dir) {
		if strings.EqualFold(filepath.Base(dir), ".git") || git.IsGitDir(dir) {
			return false
		}
	}
	if w.repo.Dir != "" && withinAny(w.repo.Obeyed(w.opts.Home), w.Host()) {
		return false
	}
	return !slices.ContainsFunc(w.views, func(v *view) bool {
		return v.path != "" && v.role != aroundRole && !withinAny(places, v.path)
	})
}
