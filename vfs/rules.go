package vfs

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cordon-run/cordon/vfs/internal/glob"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Rules narrow what a sandbox may see and change. They hold doublestar globs,
// and a match covers all below it. An absolute glob is a host path. A relative
// one starts at the workspace or, if it begins with **, at every folder shown.
// In Hidden and ReadOnly it also starts at each folder of Options.Shares.
type Rules struct {
	Hidden, ReadOnly []string
	// Only holds lists that each narrow the folders shown to what matches the
	// list, and the folders that lead there. All the rest is hidden.
	Only [][]string
	// Frozen makes every layer read-only. It does not hold back earlier changes.
	Frozen bool
}

// Restrict replaces the rules, for what the session has written too. Call it
// while no sandbox runs, and give the next one the new Layers and Concealed. If
// it fails, the old rules stay.
func (w *Workspace) Restrict(rules Rules) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	if w.rollingBack != "" {
		w.opts.Rules = rules
		return w.ready()
	}
	s, err := w.survey(rules)
	if err == nil {
		err = w.enforce(s)
	}
	if err != nil {
		return err
	}
	w.opts.Rules = rules
	return w.save()
}

// Concealed lists the host paths outside the workspace that the rules hide, for
// an image to leave out.
func (w *Workspace) Concealed() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.concealed)
}

// Withheld lists the host paths that the rules hide in the layers, for whatever
// shows their folders a second time to leave out.
func (w *Workspace) Withheld() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.withheld)
}

// A matcher is a list of globs, ready for any folder.
type matcher struct {
	rooted   *glob.State // at /
	floating *glob.State // at each folder shown
	// ways holds the absolute folders that the globs spell out.
	ways map[string]bool
}

// compile prepares globs for the workspace whose host folder, if any, is source.
// With follow, a glob also stands for where the links in its plain start lead.
// A relative glob also starts at each of anchors.
func compile(globs []string, source string, follow func(path string) string, anchors []string) (matcher, error) {
	m := matcher{ways: map[string]bool{}}
	var rooted, floating []glob.Pattern
	add := func(dir string, rest glob.Pattern) {
		rooted = append(rooted, rest.Below(dir))
		for ; !m.ways[dir]; dir = filepath.Dir(dir) {
			m.ways[dir] = true
		}
	}
	for _, typed := range globs {
		choices, err := glob.Expand(typed)
		if err != nil {
			return m, fmt.Errorf("the path rule %q: %w", typed, err)
		}
		for _, choice := range choices {
			dir, rest := glob.Split(choice)
			if dir == "" && rest.Floats() {
				floating = append(floating, rest)
			}
			if !filepath.IsAbs(dir) {
				for _, anchor := range anchors {
					if add(filepath.Join(anchor, dir), rest); follow != nil {
						add(follow(filepath.Join(anchor, dir)), rest)
					}
				}
				if !tree.Within("..", dir) {
					add(filepath.Join(Root, dir), rest)
				}
				if source == "" {
					continue
				}
				dir = filepath.Join(source, dir)
			}
			add(dir, rest)
			if follow != nil {
				if target := follow(dir); target != dir {
					add(target, rest)
				}
			}
		}
	}
	set := new(glob.Set)
	m.rooted, m.floating = set.Add(rooted...), set.Add(floating...)
	return m, nil
}

// at gives the state at the top of a layer that goes by several paths.
func (m matcher) at(paths []string, file bool) *glob.State {
	s := m.floating
	if file {
		s = s.Step(filepath.Base(paths[0]))
	}
	for _, path := range paths {
		s = s.Or(m.rooted.Walk(path))
	}
	return s
}

// A standing is what the rules make of a path, and can still make of those below.
type standing struct {
	hidden, readOnly *glob.State
	only             []*glob.State // the lists that have not matched yet
}

func (s standing) step(name string) standing {
	next := standing{hidden: s.hidden.Step(name), readOnly: s.readOnly.Step(name)}
	for _, list := range s.only {
		if list = list.Step(name); !list.Matched() {
			next.only = append(next.only, list)
		}
	}
	return next
}

// via gives the standing of what a link called name leads to.
func (s standing) via(name string) standing {
	return standing{hidden: s.hidden.Via(name), readOnly: s.readOnly.Via(name)}
}

func (s standing) hides(folder bool) bool {
	return s.hidden.Matched() || !folder && len(s.only) > 0 || slices.Contains(s.only, nil)
}

// mayHide reports whether something below can be hidden.
func (s standing) mayHide() bool { return s.hidden != nil || len(s.only) > 0 }

func (s standing) idle() bool { return !s.mayHide() && s.readOnly == nil }

// names lists the only entries of a folder that the rules can concern, if there
// is such a list.
func (s standing) names() ([]string, bool) {
	hidden, few := s.hidden.Names()
	readOnly, alsoFew := s.readOnly.Names()
	if !few || !alsoFew || len(s.only) > 0 {
		return nil, false
	}
	names := slices.Concat(hidden, readOnly)
	slices.Sort(names)
	return slices.Compact(names), true
}
