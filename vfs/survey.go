package vfs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-run/cordon/vfs/internal/glob"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A survey is what some rules match on the host. Making one changes nothing.
type survey struct {
	rules     Rules
	sites     []*site // one for each layer, unless no rule names a path
	concealed []string
	withheld  []string
	notes     []string
}

// A site is a layer under survey.
type site struct {
	ruling
	layer Layer
	v     *view // nil for a layer that is read-only anyway
	path  string
	// original is the folder in which hard links are as on the host.
	original string
	file     bool
	// hidesSome says that a hidden path exists.
	hidesSome bool
	// full holds the folders in which everything is read-only.
	full pathSet
	// ways holds the folders that stay in sight although they show nothing.
	ways func(path string) bool
	// inner holds the places of other layers, which have their own sites.
	inner pathSet
}

func (s *survey) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (w *Workspace) survey(rules Rules) (*survey, error) {
	s := &survey{rules: rules}
	if len(rules.Hidden)+len(rules.ReadOnly)+len(rules.Only) == 0 {
		return s, nil
	}
	if err := w.addSites(s); err != nil {
		return nil, err
	}
	found := &findings{}
	for _, site := range s.sites {
		if err := found.search(site, "", site.top); err != nil {
			return nil, err
		}
	}
	if err := s.followLinks(found); err != nil {
		return nil, err
	}
	if err := s.findOtherNames(found); err != nil {
		return nil, err
	}
	s.share()
	if len(found.closed) > 0 {
		s.note("Path rules cover all of %s, which could not be searched (unreadable or too deep).", listPaths(outermost(found.closed)))
	}
	w.conceal(s)
	return s, nil
}

// resolve follows the links in a host path, in the copied bases if the host is away.
func (w *Workspace) resolve(path string) string {
	if !w.opts.Away {
		return tree.Resolve(path)
	}
	trail := tree.TrailBy(path, func(path string) (string, error) {
		for _, v := range w.layered() {
			if rel, ok := tree.Rel(v.path, path); ok && v.path != "" {
				return os.Readlink(filepath.Join(w.layers[v.layer].Source, rel))
			}
		}
		return os.Readlink(path)
	})
	return trail[len(trail)-1]
}

func (w *Workspace) addSites(s *survey) error {
	source := w.views[0].path
	hidden, err := compile(s.rules.Hidden, source, w.resolve, w.opts.Shares)
	if err != nil {
		return err
	}
	readOnly, err := compile(s.rules.ReadOnly, source, w.resolve, w.opts.Shares)
	if err != nil {
		return err
	}
	only := make([]matcher, len(s.rules.Only))
	for i, list := range s.rules.Only {
		// Following a link would widen this kind of rule.
		if only[i], err = compile(list, source, nil, nil); err != nil {
			return err
		}
	}
	for i, l := range w.layers {
		site := &site{layer: l, v: w.viewOf(i), path: l.Source, full: pathSet{}, inner: pathSet{}}
		site.hidden, site.locked, site.barren = pathSet{}, pathSet{}, pathSet{}
		if site.v != nil {
			site.path = site.v.path
		} else {
			site.file = !tree.Lstat(l.Source).IsDir()
		}
		if site.original = site.path; w.opts.Away && site.path != "" {
			site.original = l.Source
		}
		var paths []string
		if site.path != "" {
			paths = append(paths, site.path)
		}
		for _, m := range l.Mounts {
			if m.Sub == "" {
				paths = append(paths, m.At)
			}
		}
		site.top = standing{hidden: hidden.at(paths, site.file), readOnly: readOnly.at(paths, site.file)}
		for _, list := range only {
			if state := list.at(paths, site.file); !state.Matched() {
				site.top.only = append(site.top.only, state)
			}
		}
		site.ways = func(rel string) bool {
			return slices.ContainsFunc(only, func(m matcher) bool {
				return slices.ContainsFunc(paths, func(top string) bool { return m.ways[filepath.Join(top, rel)] })
			})
		}
		for _, v := range w.views {
			if rel, ok := tree.Rel(site.path, v.path); ok && rel != "" && site.v != nil && site.v.role == aroundRole {
				site.inner[rel] = true
			}
		}
		s.sites = append(s.sites, site)
	}
	return nil
}

// followLinks gives the target of each link the standing that its name has.
func (s *survey) followLinks(found *findings) error {
	type key struct {
		target           string
		hidden, readOnly *glob.State
	}
	followed := map[key]bool{}
	for i := 0; i < len(found.links); i++ {
		link := found.links[i]
		trail := tree.TrailBy(link.path, s.readlink)
		target := trail[len(trail)-1]
		k := key{target, link.hidden, link.readOnly}
		// A link to a folder above it is no other name for a secret.
		if followed[k] || tree.Within(target, link.path) && (link.hidden.Matched() || link.readOnly.Matched()) {
			continue
		}
		followed[k] = true
		for _, site := range s.sites {
			var err error
			if rel, ok := tree.Rel(target, site.path); ok {
				top := standing{hidden: link.hidden.Walk(rel), readOnly: link.readOnly.Walk(rel)}
				site.top.hidden, site.top.readOnly = site.top.hidden.Or(top.hidden), site.top.readOnly.Or(top.readOnly)
				err = found.search(site, "", top)
			} else if rel, ok := tree.Rel(site.path, target); ok && site.path != "" {
				err = found.search(site, rel, link.standing)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// readlink reads a host link as the sandbox would find it, in a copied base too.
func (s *survey) readlink(path string) (string, error) {
	for _, site := range s.sites {
		if rel, ok := tree.Rel(site.path, path); ok && site.path != "" {
			return os.Readlink(filepath.Join(site.layer.Source, rel))
		}
	}
	return os.Readlink(path)
}

// share passes on what was found in one layer to others that show it too.
func (s *survey) share() {
	for _, from := range s.sites {
		for _, to := range s.sites {
			if from == to || from.path == "" || to.path == "" || !tree.Within(from.path, to.path) && !tree.Within(to.path, from.path) {
				continue
			}
			for _, sets := range [][2]pathSet{{from.hidden, to.hidden}, {from.locked, to.locked}, {from.barren, to.barren}} {
				for path := range sets[0] {
					if rel, ok := tree.Rel(to.path, filepath.Join(from.path, path)); ok && rel != "" && !to.leadsInward(rel) {
						sets[1][rel] = true
					}
				}
			}
		}
	}
}

// leadsInward reports whether another layer is mounted at or below path.
func (s *site) leadsInward(path string) bool {
	for inner := range s.inner {
		if tree.Within(path, inner) {
			return true
		}
	}
	return false
}
