package vfs

import (
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/journal"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A task is one item, or a new folder followed by the items in it, which all
// reach the host in one rename.
type task struct {
	plan  *plan
	items []item
	phase phase
	last  int // the index of its last step
}

func (p *plan) tasks() []task {
	var tasks []task
	latest := map[string]phase{} // of the removals in each folder
	for rest := p.items; len(rest) > 0; {
		n := 1
		if top := rest[0]; top.New.IsDir() && !top.Old.IsDir() {
			for n < len(rest) && tree.Within(top.Path, rest[n].Path) {
				n++
			}
		}
		// A folder cannot go before what is in it.
		t := task{plan: p, items: rest[:n], phase: max(phaseOf(rest[0]), latest[rest[0].Path])}
		if dir, _ := tree.Split(rest[0].Path); !rest[0].New.Exists() {
			latest[dir] = max(latest[dir], t.phase)
		}
		tasks, rest = append(tasks, t), rest[n:]
	}
	return tasks
}

// A phase orders tasks so that a repository is sound after each one: nothing
// refers to an object before it arrives or after it has gone.
type phase uint8

const (
	addObjects phase = iota
	addPackIndexes
	changeContent
	packRefs
	changeRefs
	removeObjects
	changeModes // last, since a folder's new mode may shut the other tasks out
)

func phaseOf(it item) phase {
	switch {
	case it.Old.IsDir() && it.New.IsDir():
		return changeModes
	case (it.Part == git.Object || it.Part == git.PackIndex) && !it.New.Exists():
		return removeObjects
	case it.Part == git.Object:
		return addObjects
	case it.Part == git.PackIndex:
		return addPackIndexes
	case it.Part == git.Content:
		return changeContent
	case it.Part == git.PackedRefs:
		return packRefs
	}
	return changeRefs
}

// steps gives what the journal must do for the task in its root.
func (t task) steps(root int) []journal.Step {
	it := t.items[0]
	step := journal.Step{Op: journal.Put, Root: root, Path: it.Path, Old: it.Old.Stamp()}
	if it.Old.Links > 1 {
		step.Old.Ctime = 0 // Removing another of its names moves it.
	}
	switch {
	case !it.New.Exists():
		step.Op = journal.Remove
	case it.Old.IsDir() && it.New.IsDir():
		step.Op, step.Mode = journal.Chmod, it.New.Perm()|it.Old.Mode&(unix.S_ISGID|unix.S_ISVTX)
	case it.Old.Exists() && it.Old.IsDir() != it.New.IsDir():
		remove := step
		remove.Op, step.Old = journal.Remove, tree.Stamp{}
		return []journal.Step{remove, step}
	}
	return []journal.Step{step}
}
