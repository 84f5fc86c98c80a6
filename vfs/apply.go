package vfs

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/journal"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// ApplyOptions adjusts Apply.
type ApplyOptions struct {
	// Include names files or folders, relative to the workspace, whose
	// changes are not to be held back. It does not lift the rules.
	Include []string
	// MaxBytes, if not zero, is the most that may be written. A file is written
	// once for each of its hard links, though the disk quota counts it once.
	MaxBytes int64
}

// Applied says what Apply did. Both lists are sorted.
type Applied struct {
	// Changes lists what was written, without git's bookkeeping.
	Changes []Change
	// Held lists the changed paths that were not applied: those that the host
	// would run or obey, those of a git folder that was deleted or replaced, those
	// outside the workspace, and those that the rules hide or make read-only.
	Held []string
	// Repository says that git's bookkeeping was written: refs, HEAD, the index
	// or objects, as after a commit or a checkout.
	Repository bool
}

// Apply makes the sandbox's changes on the host. If the host has changed any
// of the same paths since the session began, it writes nothing and returns a
// *ConflictError. It may be called again, and then applies what is new. With
// Through it does nothing.
//
// Everything is staged before the first change is made. If a change fails
// after that, Apply makes the others and returns them with the error.
func (w *Workspace) Apply(opts ApplyOptions) (Applied, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch err := w.ready(); {
	case err != nil:
		return Applied{}, err
	case w.opts.Mode == Through:
		return Applied{}, nil
	case w.opts.Mode == Empty:
		return Applied{}, errors.New("an empty workspace has no host folder to apply to; use --diff or --out")
	case w.opts.Away:
		return Applied{}, errors.New("the host folder is on another machine")
	case w.opts.Journal == "":
		return Applied{}, errors.New("apply needs a journal folder")
	}
	named, err := w.named(opts.Include)
	if err != nil {
		return Applied{}, err
	}
	defer func() { w.index.Forget() }()
	var plans []*plan
	var conflicts, held []string
	for _, v := range w.views {
		p := &plan{w: w, v: v, host: v.host.Cursor(), upper: v.upper.Cursor()}
		defer p.close()
		if err := p.build(named); err != nil {
			return Applied{}, fmt.Errorf("apply: %w", err)
		}
		found, err := p.conflicts()
		if err != nil {
			return Applied{}, fmt.Errorf("apply: %w", err)
		}
		plans, conflicts, held = append(plans, p), append(conflicts, found...), append(held, p.held...)
	}
	if err := w.checkWorkTree(plans); err != nil {
		return Applied{}, fmt.Errorf("apply: %w", err)
	}
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return Applied{}, &ConflictError{Paths: conflicts}
	}
	result, err := w.carryOut(plans, opts.MaxBytes)
	w.applying = false
	if failure := w.save(); failure != nil {
		err = errors.Join(err, failure)
	}
	sortChanges(result.Changes)
	slices.Sort(held)
	result.Held = held
	return result, err
}

// named gives the absolute host paths that include names.
func (w *Workspace) named(include []string) ([]string, error) {
	var paths []string
	for _, path := range include {
		if path == "" {
			return nil, errors.New("--apply-include needs a path, such as .git/hooks/pre-commit")
		}
		path = filepath.Clean(path)
		for _, m := range slices.Backward(w.layers[0].Mounts) {
			if rel, ok := tree.Rel(m.At, path); ok {
				path = rel
			}
		}
		if !filepath.IsAbs(path) {
			path = w.views[0].hostPath(path)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (w *Workspace) carryOut(plans []*plan, maxBytes int64) (Applied, error) {
	var tasks []task
	var roots []journal.Root
	for _, p := range plans {
		tasks = append(tasks, p.tasks()...)
		roots = append(roots, journal.Root{Path: p.v.path, Dir: p.v.host})
	}
	if size := bytesOf(tasks); maxBytes > 0 && size > maxBytes {
		return Applied{}, fmt.Errorf("nothing was applied: with each hard link as a copy the changes take %d bytes, over the limit of %d", size, maxBytes)
	}
	slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(a.phase, b.phase) })
	var steps []journal.Step
	for i, t := range tasks {
		steps = append(steps, t.steps(slices.Index(plans, t.plan))...)
		tasks[i].last = len(steps) - 1
	}
	var results []error
	if len(steps) == 0 {
		if err := w.preserve(plans); err != nil {
			return Applied{}, fmt.Errorf("nothing was applied: %w", err)
		}
	} else {
		var err error
		results, err = journal.Run(w.opts.Journal, roots, steps, func() error {
			if err := stage(tasks, steps); err != nil {
				return err
			}
			if err := w.preserve(plans); err != nil {
				return err
			}
			w.applying = true
			return w.save()
		})
		if stale, ok := errors.AsType[*journal.StaleError](err); ok {
			conflict := &ConflictError{}
			for _, s := range stale.Steps {
				conflict.Paths = append(conflict.Paths, w.display(plans[s.Root].v, s.Path))
			}
			slices.Sort(conflict.Paths)
			return Applied{}, conflict
		} else if err != nil {
			return Applied{}, fmt.Errorf("nothing was applied: %w", err)
		}
	}
	return w.remember(plans, tasks, results)
}

// remember records what was done, so that the next Apply starts from there.
func (w *Workspace) remember(plans []*plan, tasks []task, results []error) (Applied, error) {
	var unrecorded error
	for _, p := range plans {
		p.close() // The folders that the cursors hold have moved.
		for _, d := range p.agreed {
			p.v.remember(d, d.Old)
		}
		unrecorded = cmp.Or(unrecorded, p.v.mirror(itemsOf(p.agreed)))
	}
	var done Applied
	var failed []string
	var cause error
	for _, t := range tasks {
		v := t.plan.v
		if err := results[t.last]; err != nil {
			failed, cause = append(failed, w.display(v, t.items[0].Path)), cmp.Or(cause, err)
			continue
		}
		unrecorded = cmp.Or(unrecorded, v.mirror(t.items))
		for _, it := range t.items {
			now, _ := t.plan.host.Stat(it.Path) // Unknown is absent, which errs towards a conflict.
			v.remember(it.Diff, now)
			if it.Old.Links > 1 && !it.Old.IsDir() {
				stamp := it.Old.Stamp()
				stamp.Ctime = 0
				put(&v.unlinked, it.Old.Ino, stamp)
			}
			if it.bookkeeping() {
				done.Repository = true
			} else if kind, ok := kindOf(it.Diff); ok {
				done.Changes = append(done.Changes, Change{w.display(v, it.Path), kind})
			}
			if v.hostPath(it.Path) == w.repo.Dir+"/index" {
				w.index.Close()
				w.index = w.repo.OpenIndex()
				unrecorded = cmp.Or(unrecorded, w.saveIndex())
			}
		}
	}
	if len(tasks) > 0 {
		w.applied = time.Now().UnixNano()
		clock.Pass(w.applied)
	}
	if cause != nil {
		return done, fmt.Errorf("applied all but %s: %w", listPaths(failed), cause)
	}
	if unrecorded != nil {
		return done, fmt.Errorf("all was applied, but the session may go on listing some of it: %w", unrecorded)
	}
	return done, nil
}

// remember records that the host's entry, now, holds the result of d.
func (v *view) remember(d overlay.Diff, now tree.Info) {
	dir, name := tree.Split(d.Path)
	carried := v.carried[dir]
	put(&carried, name, d.New.Stamp())
	put(&v.carried, dir, carried)
	put(&v.written, d.Path, now.Stamp())
}

// Recover finishes the applies that were killed half way, or undoes those that
// had changed nothing yet, and returns sentences that tell the user so. It keeps
// what the host has changed since, and leaves running applies alone. With
// nothing to do, it costs one system call.
//
// finished, if not nil, is told of each apply that it has finished.
func Recover(journalDir string, finished func(folder string, written []string)) ([]string, error) {
	if journalDir == "" {
		return nil, nil
	}
	return journal.Recover(journalDir, finished)
}
