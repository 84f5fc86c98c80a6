package vfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/record"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Reopen takes up a workspace that was opened with Keep in opts.Dir, however
// its process ended. It has the Source, Mode and Mounts that it had then. If
// that fails, the workspace stays as it is.
func Reopen(opts Options) (*Workspace, error) {
	w := &Workspace{opts: opts}
	if err := w.reopen(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Workspace) reopen() error {
	if err := w.takeOptions(); err != nil {
		return err
	}
	if err := record.Read(w.saved(stateFile), stateFile, w.fields); err != nil {
		return fmt.Errorf("%w; the files that it changed are in %s", err, filepath.Join(w.opts.Dir, "{layer0/upper,"+emptyFolder+"}"))
	}
	w.kept, w.savedSum = true, sha256.Sum256(record.Encode(stateFile, w.fields))
	for i := range w.layers {
		l := &w.layers[i]
		l.Mounts = slices.DeleteFunc(l.Mounts, func(m Mount) bool { return m.Sub != "" })
		if v := w.viewOf(i); v != nil {
			if err := w.reopenView(v, l); err != nil {
				return err
			}
		} else if err := w.checkShown(l.Source); err != nil {
			return err
		} else {
			l.Hidden = w.hiddenBelow(l.Source)
		}
	}
	if w.opts.Mode == Through {
		if err := w.lockControls(); err != nil {
			return err
		}
	}
	w.index = git.IndexFrom(w.saved(indexFile))
	if w.applying {
		// It may have been killed since this process last looked.
		said, err := Recover(w.opts.Journal, w.opts.Recovered)
		if w.notes = append(w.notes, said...); err != nil {
			return err
		}
		if err := w.rememberAgreed(); err != nil {
			return err
		}
	}
	return w.Restrict(w.opts.Rules)
}

// checkShown makes sure that a host path which was shown once may still be.
func (w *Workspace) checkShown(path string) error {
	switch {
	case !w.shares(path):
		return fmt.Errorf("%q: %w", path, ErrNotShared)
	case w.isHidden(path):
		return fmt.Errorf("%q: %w", path, errOwnState)
	}
	return nil
}

func (w *Workspace) reopenView(v *view, l *Layer) (err error) {
	if v.path == "" {
		l.Source = filepath.Join(w.opts.Dir, emptyFolder)
		v.upper, err = tree.Open(l.Source, tree.Always)
		return err
	}
	if l.Access == CopyOnWrite {
		l.Dir = filepath.Join(w.opts.Dir, "layer"+strconv.Itoa(v.layer))
	}
	if w.opts.Away {
		return w.reopenAway(v, l)
	}
	if err := w.findHost(v, *l); err != nil {
		return err
	}
	if l.Hidden = w.hideIn(v); l.Access != CopyOnWrite {
		return nil
	}
	if v.upper, err = tree.Open(l.Upper(), tree.Always); err != nil || l.Source == v.path {
		return err
	}
	l.Source = filepath.Join(w.opts.Dir, baseFolder, strconv.Itoa(v.layer))
	v.copy, err = tree.Open(l.Source, tree.Always)
	return err
}

// reopenAway lets a view's copied base stand for its host folder.
func (w *Workspace) reopenAway(v *view, l *Layer) (err error) {
	l.Source = filepath.Join(w.opts.Dir, baseFolder, strconv.Itoa(v.layer))
	if v.upper, err = tree.Open(l.Upper(), tree.Always); err == nil {
		v.copy, err = tree.Open(l.Source, tree.Always)
	}
	if err == nil {
		v.host, err = tree.Open(l.Source, tree.Always)
	}
	return err
}

// findHost opens the host folder of a view that is taken over. Unless it has no
// identity, the folder must be the same one, since the changes are to that.
func (w *Workspace) findHost(v *view, l Layer) (err error) {
	if err := w.checkShown(v.path); err != nil {
		return err
	}
	fate := "is gone"
	if v.host, err = w.openHost(v.path); err == nil {
		if v.identity == (tree.Identity{}) {
			return nil
		}
		if now, err := v.host.Identity(); err != nil || now == v.identity {
			return err
		}
		fate = "was replaced by another"
	} else if !tree.Gone(err) {
		return err
	}
	var meanwhile string
	if l.Dir != "" {
		meanwhile = fmt.Sprintf(", or copy the changed files from %q", l.Upper())
	}
	return fmt.Errorf("the host folder %q %s; the session is untouched, so move its folder back%s", v.path, fate, meanwhile)
}

// rememberAgreed makes up for an apply that was killed before it could record
// what it wrote: a file that is the same on both sides counts as applied.
func (w *Workspace) rememberAgreed() error {
	for _, v := range w.views {
		var agreed []item
		scan := v.againstHost()
		scan.Agreed = func(d overlay.Diff) { agreed = append(agreed, item{Diff: d}) }
		if _, err := scan.Run(); err != nil {
			return err
		}
		for _, it := range agreed {
			v.remember(it.Diff, it.Old)
		}
		if err := v.mirror(agreed); err != nil {
			return err
		}
	}
	w.applying = false
	return nil
}
