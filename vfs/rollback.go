package vfs

import (
	"context"
	"fmt"

	"github.com/cordon-run/cordon/vfs/internal/history"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Rollback puts the changes back as they were at a checkpoint, and keeps all
// checkpoints. Call it while no sandbox runs, and give the next one the new
// Layers. If it fails half way or is killed, the next use of the workspace finishes it.
func (w *Workspace) Rollback(idOrName string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	cp, err := w.find(idOrName)
	if err != nil {
		return err
	}
	s, err := w.readState(cp.ID)
	if err == nil {
		err = w.check(cp.ID, s, true)
	}
	if err != nil {
		return err
	}
	was := w.rollingBack
	w.rollingBack = cp.ID
	if err := w.save(); err != nil {
		w.rollingBack = was
		return err
	}
	return w.rollBack(s)
}

// check comes before anything is replaced by a state: in this workspace, or else in a new one.
func (w *Workspace) check(id string, s *state, here bool) error {
	store, err := history.Open(context.Background(), w.saved(dataFolder))
	if err != nil {
		return err
	}
	defer store.Close()
	for _, v := range w.layered() {
		var upper *tree.Cursor
		if here {
			upper = v.upper.Cursor()
			defer upper.Close()
		}
		if err := store.Check(upper, s.layers[v.layer].root, ""); err != nil {
			return unusable(id, err)
		}
	}
	return nil
}

func unusable(checkpoint string, why error) error {
	return fmt.Errorf("the checkpoint %s cannot be used, and nothing was changed: %w; remove that checkpoint", checkpoint, why)
}

// ready makes sure that the changes are fit to be used. It needs mu.
func (w *Workspace) ready() error {
	if w.closed {
		return errClosed
	} else if w.rollingBack == "" {
		return nil
	}
	s, err := w.readState(w.rollingBack)
	if err != nil {
		return err
	}
	return w.rollBack(s)
}

func (w *Workspace) rollBack(s *state) error {
	id := w.rollingBack
	if err := w.putBack(s); err != nil {
		w.rollingBack = id
		return fmt.Errorf("the rollback is not finished, and is tried again at the session's next use: %w", err)
	}
	return nil
}

func (w *Workspace) putBack(s *state) error {
	store, err := history.Open(context.Background(), w.saved(dataFolder))
	if err != nil {
		return err
	}
	defer store.Close()
	for _, v := range w.layered() {
		l := s.layers[v.layer]
		if err := v.restore(store, l.root, w.kept); err != nil {
			return err
		}
		v.traces = l.traces
	}
	w.excused = s.excused
	if w.opts.Mode == Empty && w.rollingBack == startID && w.opts.Rules.Frozen {
		if err := w.makeMountPoints(); err != nil {
			return err
		}
	}
	survey, err := w.survey(w.opts.Rules)
	if err == nil {
		err = w.enforce(survey)
	}
	if err != nil {
		return err
	}
	w.rollingBack = ""
	if err := w.save(); err != nil {
		return err
	}
	_ = store.Remember(w.carriedStamps()) // Without it, files are only copied again.
	return nil
}

// restore makes the upper layer equal to root. Of what Apply has carried to the
// host, that stays so which root has in the same version.
func (v *view) restore(store *history.Store, root *history.Entry, flush bool) error {
	base, upper := v.base().Cursor(), v.upper.Cursor()
	defer base.Close()
	defer upper.Close()
	dropNeedlessWhiteouts(root, base, "", false)
	if err := store.Restore(v.upper, root, flush); err != nil {
		return err
	}
	var carried map[string]map[string]tree.Stamp
	for dir, names := range v.carried {
		var still map[string]tree.Stamp
		for name, was := range names {
			path := tree.Join(dir, name)
			switch e := root.Find(path); {
			case e == nil:
			case e.IsWhiteout() && was == (tree.Stamp{}):
				put(&still, name, was)
			case e.Mode == was.Mode && (e.Info().IsDir() || store.Holds(was, e)):
				now, err := upper.Stat(path)
				if err != nil {
					return tree.Fail(path, err)
				}
				put(&still, name, now.Stamp())
			}
		}
		if still != nil {
			put(&carried, dir, still)
		}
	}
	v.carried = carried
	return nil
}

// dropNeedlessWhiteouts drops those that cover nothing. In a folder that the
// base lacks, overlayfs would list them.
func dropNeedlessWhiteouts(folder *history.Entry, base *tree.Cursor, dir string, opaque bool) {
	for name, e := range folder.Children {
		path := tree.Join(dir, name)
		if e.Info().IsDir() {
			dropNeedlessWhiteouts(e, base, path, opaque || e.IsOpaque())
		} else if e.IsWhiteout() {
			if theirs, err := base.Stat(path); opaque || err == nil && !theirs.Exists() {
				delete(folder.Children, name)
			}
		}
	}
}
