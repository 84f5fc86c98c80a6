package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Recover finishes or undoes the records in dir whose writers have died, and
// says in sentences what it did. finished may be nil.
func Recover(dir string, finished func(folder string, written []string)) ([]string, error) {
	dir = filepath.Join(dir, pendingFolder)
	d, err := tree.Open(dir, tree.Never)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer d.Close()
	names, err := d.Names()
	errs := []error{err}
	var said []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		sentences, err := recoverFile(path, finished)
		said = append(said, sentences...)
		if errors.Is(err, errVersion) || errors.Is(err, errDamaged) {
			said = append(said, fmt.Sprintf("The record of an interrupted apply, %q, was left alone because %v.", path, err))
			if errors.Is(err, errDamaged) {
				said = append(said, fmt.Sprintf("The folder that it names may be half changed, with the rest in files named %s*. "+
					"Put that right, and then delete the record.", tempPrefix))
			}
		} else if err != nil {
			errs = append(errs, fmt.Errorf("recover the apply recorded in %q: %w", path, err))
		}
	}
	_ = unix.Rmdir(dir) // It stays while it has a record.
	return said, errors.Join(errs...)
}

func recoverFile(path string, finished func(folder string, written []string)) ([]string, error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := lock(f, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if info, err := tree.Fstat(int(f.Fd())); err != nil || info.Links == 0 {
		return nil, err // Its writer has just finished.
	}
	text, err := io.ReadAll(f)
	if err != nil {
		return nil, err
	}
	r, err := parse(string(text))
	if err != nil {
		return nil, err
	}
	said, err := r.resume()
	if err != nil {
		return said, err
	}
	if r.committed && len(r.steps) > 0 && finished != nil {
		finished(r.roots[0].Path, r.paths())
	}
	return said, discard(f)
}

// paths lists those that the steps change in the first root.
func (r *record) paths() (paths []string) {
	for _, s := range r.steps {
		if s.Root == 0 {
			paths = append(paths, s.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (r *record) resume() ([]string, error) {
	if len(r.steps) == 0 {
		return nil, nil
	}
	var said []string
	for i, root := range r.roots {
		d, err := tree.Open(root.Path, tree.Folders)
		if err != nil && !tree.Gone(err) {
			return nil, err
		}
		defer d.Close()
		if err == nil && tree.Lstat(root.Path).Ino == root.ino {
			r.roots[i].Dir = d
			continue
		}
		// A repository must not get half of a commit.
		r.committed = false
		said = append(said, fmt.Sprintf("An interrupted apply to %q was given up, because the folder has been moved or replaced. "+
			"It may hold files named %s*, which can be deleted.", root.Path, tempPrefix))
	}
	errRepay := r.repay() // First, since the steps expect the true modes.
	switch {
	case r.committed:
		said = r.finish()
	case len(said) == 0:
		said = []string{fmt.Sprintf("An interrupted apply to %q was undone; none of its changes were made.", r.roots[0].Path)}
	}
	return said, errors.Join(errRepay, cmp.Or(r.each(Step.unstage)...))
}

func (r *record) finish() []string {
	const maxNamed = 20
	said := []string{fmt.Sprintf("An interrupted apply to %q was finished.", r.roots[0].Path)}
	failed := 0
	for i, err := range r.each(Step.run) {
		// A removal finds its replacement there if both were done before.
		if err == nil || r.replaces(i+1) {
			continue
		}
		if failed++; failed <= maxNamed {
			s := r.steps[i]
			said = append(said, fmt.Sprintf("%q was left as it is: %v.", filepath.Join(r.roots[s.Root].Path, s.Path), err))
		}
	}
	if failed > maxNamed {
		said = append(said, fmt.Sprintf("So were %d more paths.", failed-maxNamed))
	}
	return said
}
