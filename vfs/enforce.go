package vfs

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// What rules may add to the start of a sandbox, over all its layers.
const (
	// maxCovers bounds the sealed and locked paths and the folders above them,
	// each of which takes a mount.
	maxCovers = 10_000
	// maxMasks bounds the hidden paths.
	maxMasks = 50_000
	// maxRuleBytes bounds the names of each kind, which travel in one message.
	maxRuleBytes = 2 << 20
)

// enforce puts a survey's rules in force.
func (w *Workspace) enforce(s *survey) error {
	layers := slices.Clone(w.layers)
	masks := make([][]string, len(layers))
	for i, site := range s.sites {
		var err error
		if masks[i], err = site.cover(&layers[i], w.mountPoints(i)); err != nil {
			return err
		}
	}
	if err := s.fit(layers); err != nil {
		return err
	}
	// Nothing fails from here on.
	w.ruled = nil
	for i, l := range layers {
		var r ruling
		if s.sites != nil {
			r = s.sites[i].ruling
		}
		if v := w.viewOf(i); v != nil {
			v.rules = r
			v.remask(masks[i])
		} else if s.sites != nil && s.sites[i].file && r.top.hides(false) {
			continue
		}
		l.Mounts = slices.DeleteFunc(slices.Clone(l.Mounts), func(m Mount) bool {
			return m.Sub != "" && (r.hidden.covers(m.Sub) || r.barren.covers(m.Sub))
		})
		for j := range l.Mounts {
			l.Mounts[j].ReadOnly = l.Mounts[j].ReadOnly || s.rules.Frozen || r.top.readOnly.Matched()
		}
		w.ruled = append(w.ruled, l)
	}
	if s.sites != nil && w.opts.Mode == Through {
		s.note("With --write-through, path rules cover the files that exist now: not one that is made, or that the host replaces, later.")
	}
	w.excuseTracked(s)
	w.concealed, w.withheld = s.concealed, s.withheld
	for _, note := range s.notes {
		if !slices.Contains(w.notes, note) {
			w.notes = append(w.notes, note)
		}
	}
	return nil
}

// mountPoints lists the paths in a layer at which others are mounted. A sandbox
// may have made them, and the next one needs them.
func (w *Workspace) mountPoints(layer int) pathSet {
	points := pathSet{}
	for _, outer := range w.layers[layer].Mounts {
		for i, l := range w.layers {
			if rel, ok := tree.Rel(outer.At, l.Mounts[0].At); ok && i != layer && outer.Sub == "" {
				points[rel] = true
			}
		}
	}
	return points
}

// cover adds to l what the site's rules need, and lists the paths that it takes
// out of the base.
func (s *site) cover(l *Layer, mountPoints pathSet) (masks []string, err error) {
	hidden, locked := slices.Collect(maps.Keys(s.hidden)), slices.Collect(maps.Keys(s.locked))
	masks = outermost(slices.AppendSeq(slices.Clone(hidden), maps.Keys(s.barren)))
	var sealed []string
	if l.Access == WriteThrough {
		sealed, masks = present(s.v.host, masks), nil
	}
	l.Hidden = outermost(slices.Concat(l.Hidden, masks))
	if s.v != nil && s.v.upper != nil {
		own := &site{v: s.v, path: s.path, full: pathSet{}, inner: mountPoints}
		own.hidden, own.locked = pathSet{}, pathSet{}
		if _, err := (search{&findings{}, own, true}).folder(s.v.upper, "", s.top); err != nil {
			return nil, fmt.Errorf("search the session's changes for what path rules match: %w", err)
		}
		sealed = slices.DeleteFunc(present(s.v.upper, hidden), own.leadsInward)
		sealed = slices.AppendSeq(sealed, maps.Keys(own.hidden))
		locked = slices.AppendSeq(locked, maps.Keys(own.locked))
		if s.path == "" {
			s.full = own.full
		}
	}
	l.Sealed = outermost(sealed)
	if l.Access != ReadOnly && !s.top.readOnly.Matched() {
		l.Locked = slices.DeleteFunc(outermost(locked), s.hidden.covers)
	}
	return masks, nil
}

// present keeps the paths that d has, or may have.
func present(d *tree.Dir, paths []string) []string {
	c := d.Cursor()
	defer c.Close()
	return slices.DeleteFunc(slices.Sorted(slices.Values(paths)), func(path string) bool {
		parent, name, err := c.Parent(path)
		if err != nil {
			return tree.Gone(err)
		}
		info, err := parent.Stat(name)
		return err == nil && (!info.Exists() || overlay.IsWhiteout(parent, name, info))
	})
}

// fit brings the layers within the limits, or says why it cannot.
func (s *survey) fit(layers []Layer) error {
	if s.sites == nil {
		return nil
	}
	var masks load
	for i, l := range layers {
		masks.add(l.Hidden...)
		if s.rules.Frozen {
			layers[i].Locked = nil
		}
	}
	if masks.over(maxMasks) {
		return fmt.Errorf("path rules hide %d separate paths, over the limit of %d paths or %d MiB of names; hide whole folders, like secrets/**",
			masks.paths, maxMasks, maxRuleBytes>>20)
	}
	wanted := covers(layers)
	if !wanted.over(maxCovers) {
		return nil
	}
	excess := fmt.Sprintf("rules protect %d separate files and folders, over the limit of %d paths or %d MiB of names", wanted.paths, maxCovers, maxRuleBytes>>20)
	for i, l := range layers {
		if len(l.Locked) > 0 {
			layers[i].Locked = outermost(slices.AppendSeq(l.Locked, maps.Keys(s.sites[i].full)))
		}
	}
	if !covers(layers).over(maxCovers) {
		s.note("Path %s, so a folder that holds only read-only files is read-only as a whole.", excess)
		return nil
	}
	for i, l := range layers {
		if l.Access != WriteThrough {
			layers[i].Locked = nil
		}
	}
	if covers(layers).over(maxCovers) {
		return fmt.Errorf("path %s; name whole folders, like vendor/**, or do without --write-through", excess)
	}
	s.note("Path %s, so read-only files can be changed in the sandbox. Such changes are never applied. Name whole folders, like vendor/**.", excess)
	return nil
}

type load struct{ paths, bytes int }

func (l *load) add(paths ...string) {
	for _, path := range paths {
		l.paths, l.bytes = l.paths+1, l.bytes+len(path)
	}
}

func (l load) over(limit int) bool { return l.paths > limit || l.bytes > maxRuleBytes }

func covers(layers []Layer) (total load) {
	for _, l := range layers {
		total.add(slices.Concat(l.Sealed, l.Locked, l.Pinned())...)
	}
	return total
}
