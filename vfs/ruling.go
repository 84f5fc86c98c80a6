package vfs

import (
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A pathSet holds paths, each of which stands for all below it too.
type pathSet map[string]bool

func (s pathSet) covers(path string) bool {
	if len(s) == 0 {
		return false
	}
	for parent := range tree.Parents(path) {
		if s[parent] {
			return true
		}
	}
	return s[path]
}

// A ruling is what the rules mean for one layer. It judges by name, so it holds
// for paths that did not exist when it was made. The zero value allows all.
type ruling struct {
	top standing
	// hidden and locked are what was found in the base, links followed.
	hidden, locked pathSet
	// barren folders are left out because Only shows nothing in them so far.
	barren pathSet
}

// at gives the standing of the folder that path is in, and the name in it.
func (r *ruling) at(path string) (standing, string) {
	s := r.top
	for {
		name, rest, more := strings.Cut(path, "/")
		if !more || s.idle() {
			return s, name
		}
		s, path = s.step(name), rest
	}
}

func (r *ruling) hides(path string, folder bool) bool {
	s, name := r.at(path)
	return s.step(name).hides(folder) || r.hidden.covers(path)
}

func (r *ruling) locks(path string) bool {
	s, name := r.at(path)
	return s.readOnly.Step(name).Matched() || r.locked.covers(path)
}

// conceals reports whether a difference concerns what the sandbox may not see.
func (v *view) conceals(d overlay.Diff) bool {
	folder := !d.Old.IsFile() && !d.New.IsFile()
	return v.hidden[d.Path] || v.unseen[d.Path] || v.rules.hides(d.Path, folder) ||
		!d.New.Exists() && v.rules.barren.covers(d.Path)
}

// forbids reports whether the rules keep a difference from the host.
func (v *view) forbids(d overlay.Diff) bool {
	if d.Hidden || v.rules.locks(d.Path) {
		return true
	}
	// A link on the way to a protected path would supply that path from elsewhere.
	s, name := v.rules.at(d.Path)
	return (d.New.IsLink() || d.Old.IsLink()) && !s.via(name).idle()
}

// withholds reports whether the rules keep the file at path from the host.
func (v *view) withholds(path string) bool {
	return v.unseen.covers(path) || v.rules.hides(path, false) || v.rules.locks(path)
}
