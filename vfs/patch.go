package vfs

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/patch"
)

// Diff writes the changes to files and links as a patch that git apply takes.
// It leaves out everything in a .git folder, which git would refuse.
func (w *Workspace) Diff(to io.Writer) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.ready(); err != nil {
		return err
	}
	if w.opts.Mode == Through {
		return errors.New("a write-through workspace keeps no base to diff against; use git diff, or drop --write-through")
	}
	v := w.views[0]
	diffs, err := v.againstBase().Run()
	if err != nil {
		return fmt.Errorf("diff: %w", err)
	}
	diffs = slices.DeleteFunc(diffs, func(d overlay.Diff) bool {
		return v.forbids(d) || strings.Contains(strings.ToLower("/"+d.Path+"/"), "/.git/")
	})
	p := patch.Patch{Base: v.base().Cursor(), Upper: v.upper.Cursor(), SHA256: w.repo.SHA256}
	defer p.Base.Close()
	defer p.Upper.Close()
	if err := p.Write(to, diffs); err != nil {
		return fmt.Errorf("diff: %w", err)
	}
	return nil
}

// Hunks returns what a patch would say of a change from one text to another, below the files' names.
func Hunks(before, after string) string { return patch.Hunks(before, after) }
