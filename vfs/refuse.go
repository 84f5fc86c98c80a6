package vfs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// renamePrefix begins the name of the folder that holds a host folder's entries
// while the guest agent is renaming it.
const renamePrefix = ".cordon-rename-"

// checkRenames refuses changes that were caught in the middle of a rename.
func (p *plan) checkRenames(diffs []overlay.Diff) error {
	for _, d := range diffs {
		if _, name := tree.Split(d.Path); d.New.IsDir() && !d.Old.IsDir() && strings.HasPrefix(name, renamePrefix) {
			return fmt.Errorf("the sandbox was stopped half way through renaming a folder, and left part of it in %q, "+
				"so nothing was applied; run again", p.w.display(p.v, d.Path))
		}
	}
	return nil
}

// checkWorkTree refuses to move HEAD or the index of the repository around the
// workspace without the tracked files that changed with them.
func (w *Workspace) checkWorkTree(plans []*plan) error {
	var around, gitDir *plan
	for _, p := range plans {
		switch p.v.role {
		case aroundRole:
			around = p
		case gitRole:
			gitDir = p
		}
	}
	if around == nil || gitDir == nil || !slices.ContainsFunc(gitDir.items, item.bookkeeping) {
		return nil
	}
	path, _ := tree.Rel(w.repo.Common, w.repo.Dir+"/index")
	index := git.IndexAt(gitDir.upper, path)
	defer index.Close()
	var tracked []string
	for _, d := range around.outside {
		// Of the host's files there, the sandbox is shown only the tracked ones.
		if d.Old.IsFile() && !d.Hidden || d.New.IsFile() && index.Tracks(d.Path) {
			tracked = append(tracked, w.display(around.v, d.Path))
		}
	}
	if len(tracked) == 0 {
		return nil
	}
	slices.Sort(tracked)
	return fmt.Errorf("the sandbox changed both the repository and tracked files outside the workspace (%s), "+
		"so nothing was applied; run from the repository's top, %q", listPaths(tracked), w.repo.Top)
}
