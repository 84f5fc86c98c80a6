package vfs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cordon-run/cordon/vfs/internal/history"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// openFrom gives w the layers of from, each with its own copy of the changes.
func (w *Workspace) openFrom(from *Workspace) error {
	from.mu.Lock()
	defer from.mu.Unlock()
	if err := from.ready(); err != nil {
		return err
	}
	var at *state
	if w.opts.At != "" {
		cp, err := from.find(w.opts.At)
		if err == nil {
			at, err = from.readState(cp.ID)
		}
		if err == nil {
			err = from.check(cp.ID, at, false)
		}
		if err != nil {
			return err
		}
	}
	w.opts.Mode, w.opts.Protected = from.opts.Mode, slices.Concat(w.opts.Protected, from.opts.Protected)
	for _, path := range from.hidden {
		w.hide(path)
	}
	// Conflicts are judged from the moment at which the first session began.
	w.start, w.began, w.applied, w.repo, w.index = from.start, from.began, from.applied, from.repo, from.index.Clone()
	w.excused = maps.Clone(from.excused)
	for i, l := range from.layers {
		if old := from.viewOf(i); old != nil {
			if err := w.branch(old, &l, slices.Contains(from.views, old)); err != nil {
				return err
			}
		} else if err := w.checkShown(l.Source); err != nil {
			return err
		}
		w.layers = append(w.layers, l)
	}
	s, err := w.survey(w.opts.Rules)
	if err != nil {
		return err
	}
	for _, v := range w.layered() {
		if s.sites != nil {
			v.rules = s.sites[v.layer].ruling
		}
	}
	copyNow := func() (err error) {
		for _, v := range w.layered() {
			err = cmp.Or(err, v.inherit(from.viewOf(v.layer)))
		}
		return err
	}
	switch {
	case at != nil:
		err = w.inheritAt(from, at)
	case w.opts.Pause != nil:
		err = from.steadily(w.opts.Pause, copyNow)
	default:
		err = copyNow()
	}
	if w.opts.Pause = nil; err != nil {
		return fmt.Errorf("copy the session's changes: %w", err)
	}
	return w.enforce(s)
}

// inheritAt is inherit for all views, from a checkpoint.
func (w *Workspace) inheritAt(from *Workspace, at *state) error {
	store, err := history.Open(context.Background(), from.saved(dataFolder))
	if err != nil {
		return err
	}
	defer store.Close()
	w.excused = at.excused
	for _, v := range w.layered() {
		old, l := from.viewOf(v.layer), at.layers[v.layer]
		v.traces, v.carried = l.traces, old.carried // restore makes its own.
		l.root.Prune("", func(path string, e *history.Entry) bool {
			hidden := !e.IsWhiteout() && v.leavesOut(old, path, e.Info())
			if hidden {
				v.masked = append(v.masked, path)
			}
			return hidden
		})
		if err := v.restore(store, l.root, false); err != nil {
			return err
		}
	}
	if w.opts.Mode == Empty && w.opts.At == startID && w.opts.Rules.Frozen {
		return w.makeMountPoints()
	}
	return nil
}

func (v *view) leavesOut(old *view, path string, info tree.Info) bool {
	return v.hidden[path] || v.rules.hides(path, info.IsDir()) || old.rules.hides(path, info.IsDir())
}

// branch adds a view like old but without changes, and makes l its layer.
func (w *Workspace) branch(old *view, l *Layer, applied bool) (err error) {
	v := &view{
		role: old.role, path: old.path, layer: old.layer, hidden: maps.Clone(old.hidden),
		traces: old.clone(), written: maps.Clone(old.written), unlinked: maps.Clone(old.unlinked),
	}
	if applied {
		w.views = append(w.views, v)
	} else {
		w.mounts = append(w.mounts, v)
	}
	if v.path == "" {
		l.Source = filepath.Join(w.opts.Dir, emptyFolder)
		v.upper, err = makeFolder(l.Source)
		return err
	}
	if w.opts.Away {
		v.identity = old.identity
		v.host, err = makeFolder(filepath.Join(w.opts.Dir, baseFolder, strconv.Itoa(v.layer)))
	} else {
		if applied {
			v.identity, err = old.host.Identity()
		}
		err = cmp.Or(err, w.findHost(v, *l))
	}
	if err != nil {
		return err
	}
	for _, path := range w.hiddenBelow(v.path) {
		if !v.hides(path) {
			put(&v.hidden, path, true)
			l.Hidden = append(slices.Clone(l.Hidden), path)
		}
	}
	if l.Access != CopyOnWrite {
		return nil
	}
	l.Dir = filepath.Join(w.opts.Dir, "layer"+strconv.Itoa(v.layer))
	if err := os.MkdirAll(l.Work(), 0o700); err != nil {
		return err
	}
	if v.upper, err = makeFolder(l.Upper()); err != nil || old.copy == nil {
		return err
	}
	// Hard links would change the link counts and ctimes under the other sandbox.
	l.Source = filepath.Join(w.opts.Dir, baseFolder, strconv.Itoa(v.layer))
	if v.copy, err = makeFolder(l.Source); err != nil {
		return err
	}
	return w.copier(v).run(old.copy)
}

func makeFolder(path string) (*tree.Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	return tree.Open(path, tree.Always)
}

// inherit copies old's changes, but for those that either view hides.
func (v *view) inherit(old *view) error {
	// An earlier try may have left some.
	left, err := v.upper.Names()
	for _, name := range left {
		err = cmp.Or(err, v.upper.RemoveAll(name))
	}
	if err != nil {
		return err
	}
	v.traces, v.carried = old.clone(), nil
	for dir, names := range old.carried {
		put(&v.carried, dir, maps.Clone(names))
	}
	dropped := pathSet{}
	err = overlay.Copy{
		Skip: func(path string, info tree.Info) bool {
			if !v.leavesOut(old, path, info) {
				return false
			}
			dropped[path] = true
			return true
		},
		Copied: func(path string, was, now tree.Info) {
			if dir, name := tree.Split(path); v.carried[dir][name] == was.Stamp() {
				v.carried[dir][name] = now.Stamp()
			}
		},
	}.Run(v.upper, old.upper)
	// What was left out must not pass for deleted.
	v.masked = slices.AppendSeq(v.masked, maps.Keys(dropped))
	for dir, names := range v.carried {
		maps.DeleteFunc(names, func(name string, _ tree.Stamp) bool { return dropped.covers(tree.Join(dir, name)) })
	}
	return err
}
