package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/cordon-run/cordon/vfs"
)

// Changes lists, sorted, the files and links that Apply would change or hold
// back. A write-through session's error is errors.ErrUnsupported.
func (s *Session) Changes() ([]vfs.Change, error) {
	if s.options.Mode == vfs.Through {
		return nil, fmt.Errorf("a write-through session keeps no list of changes, as they are on the host already (%w); use git status", errors.ErrUnsupported)
	}
	if err := s.beforeExport(); err != nil {
		return nil, err
	}
	return s.workspace.Changes()
}

// RepositoryChanged reports whether Apply has commits, branches or stashes to write, which Changes leaves out.
func (s *Session) RepositoryChanged() (bool, error) {
	if err := s.beforeExport(); err != nil {
		return false, err
	}
	return s.workspace.RepositoryChanged()
}

// WritesWithin reports whether each host folder that Apply or write-through would
// write to, which may include a git folder beside the workspace, lies inside one of dirs.
func (s *Session) WritesWithin(dirs []string) bool { return s.workspace.WritesWithin(dirs) }

// Diff writes the workspace's changes as a patch for git apply.
func (s *Session) Diff(w io.Writer) error {
	if err := s.beforeExport(); err != nil {
		return err
	}
	return s.workspace.Diff(w)
}

// StoreDiff keeps what Diff would write as an artifact, and returns its ID,
// or none if the patch is empty.
func (s *Session) StoreDiff() (string, error) {
	w, err := s.sup.store.Create()
	if err != nil {
		return "", err
	}
	defer w.Abort()
	if err := s.Diff(w); err != nil {
		return "", err
	}
	s.sup.stored.Store(true)
	blob, err := w.Commit()
	if blob.Size == 0 {
		return "", err
	}
	return blob.ID, err
}

// Apply writes the workspace's changes to the host folder. If the host has
// changed one of the same paths, it writes nothing and returns a *vfs.ConflictError.
func (s *Session) Apply(o vfs.ApplyOptions) (vfs.Applied, error) {
	if err := s.beforeExport(); err != nil {
		return vfs.Applied{}, err
	}
	// Build tools link what they make into a second place.
	o.MaxBytes = cmp.Or(o.MaxBytes, 2*s.disk)
	applied, err := s.workspace.Apply(o)
	if failure := s.recordApply(applied, err); failure != nil {
		err = errors.Join(err, fmt.Errorf("the apply is not recorded yet: %w", failure))
	}
	return applied, err
}
