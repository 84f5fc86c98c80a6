package vfs

import (
	"slices"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// An item is a difference on its way to the host.
type item struct {
	overlay.Diff
	git.Verdict
	// named marks a difference that would be held had the user not named it.
	named bool
	// needless marks a difference that the sandbox did not make, or that git
	// has no use for.
	needless bool
	// cleared marks one that has been shown not to conflict.
	cleared bool
}

// bookkeeping reports whether the item is a file that git keeps for itself.
func (it item) bookkeeping() bool {
	_, file := kindOf(it.Diff)
	return file && it.Part != git.Content && !it.named
}

// A plan is what Apply is to do to one view's host folder.
type plan struct {
	w           *Workspace
	v           *view
	host, upper *tree.Cursor
	items       []item         // in the order of the scan
	agreed      []overlay.Diff // files that the host has already
	outside     []overlay.Diff // in the work tree around the workspace
	held        []string       // as shown to the user
}

func (p *plan) close() {
	p.host.Close()
	p.upper.Close()
}

// build works out the plan. named lists the absolute host paths that are not
// to be held back.
func (p *plan) build(named []string) error {
	scan := p.v.againstHost()
	scan.Agreed = func(d overlay.Diff) { p.agreed = append(p.agreed, d) }
	diffs, err := scan.Run()
	if err != nil {
		return err
	}
	if p.v.role == aroundRole {
		p.outside = diffs
	} else if err := p.checkRenames(diffs); err != nil {
		return err
	}
	for i, verdict := range p.w.judge(p.v, diffs) {
		it := item{Diff: diffs[i], Verdict: verdict}
		if it.Held {
			path := p.v.hostPath(it.Path)
			it.named = slices.ContainsFunc(named, func(n string) bool { return tree.Within(n, path) })
		}
		it.Held = it.Held && !it.named || p.v.forbids(it.Diff) || p.v.role == aroundRole
		p.items = append(p.items, it)
	}
	if err := p.spareUntouched(); err != nil {
		return err
	}
	for i := range p.items {
		p.spare(&p.items[i])
	}
	p.prune()
	return nil
}

// spareUntouched marks where a copied base shows that only the host changed.
func (p *plan) spareUntouched() error {
	if p.v.copy == nil {
		return nil
	}
	diffs, err := p.v.againstBase().Run()
	touched := make(map[string]bool, len(diffs))
	for _, d := range diffs {
		touched[d.Path] = true
	}
	for i, it := range p.items {
		_, applied := p.v.written[it.Path]
		p.items[i].needless = it.New.Exists() && !touched[it.Path] && !applied
	}
	return err
}

// spare marks the differences that are better left unapplied.
func (p *plan) spare(it *item) {
	switch {
	case it.needless || it.Held && (it.Part != git.IndexFile || it.Hidden):
	case it.Kept:
		it.needless = true
	case it.Old.IsDir() && it.New.IsDir():
		// The upper folder may merely have kept the mode from before the host's chmod.
		it.needless = p.folderTouched(it.Path, it.Old)
	case it.Part == git.Lock:
		it.needless = it.New.IsFile()
	case it.Part == git.Object || it.Part == git.PackIndex:
		// An object is never rewritten, and one that the host has used since is kept.
		it.needless = it.Old.IsFile() && (it.New.Exists() || p.fileChanged(it.Path, it.Old))
		it.cleared = true
	case it.Part == git.IndexFile && it.Old.IsRegular() && it.New.IsRegular():
		ours, theirs := p.sandboxIndex(it), git.IndexAt(p.host, it.Path)
		defer ours.Close()
		defer theirs.Close()
		var base *git.Index
		if p.v.hostPath(it.Path) == p.w.repo.Dir+"/index" {
			base = p.w.index
		}
		it.needless = ours.Same(theirs) || ours.Same(base) && p.fileChanged(it.Path, it.Old)
		it.cleared = theirs.Same(base)
	}
}

// prune takes out what is held or needless, and what cannot be done without it.
func (p *plan) prune() {
	staying := folderSet{}       // folders that keep a host entry
	wanted := folderSet{}        // folders with something to apply
	unwanted := folderSet{}      // folders with something new that is left out
	blocked := map[string]bool{} // new folders whose place is taken
	for i := range p.items {
		it := &p.items[i]
		dir, _ := tree.Split(it.Path)
		switch {
		case blocked[dir]:
			it.Held = true
		case it.Old.IsDir() && !it.New.IsDir() && staying[it.Path]:
			it.Held, it.needless = it.New.Exists(), !it.New.Exists()
		}
		if it.Held && it.New.IsDir() && (it.Old.Exists() && !it.Old.IsDir() || blocked[dir]) {
			blocked[it.Path] = true
		}
		switch {
		case !it.Held && !it.needless:
			wanted.addParents(it.Path)
		case it.Old.Exists():
			staying.addParents(it.Path)
		default:
			unwanted.addParents(it.Path)
		}
	}
	p.items = slices.DeleteFunc(p.items, func(it item) bool {
		// Nothing below a hidden folder is listed, so the folder is named itself.
		if _, file := kindOf(it.Diff); it.Held && !it.needless && (file && !it.Hidden || it.Hidden && it.New.Exists()) {
			p.held = append(p.held, p.w.display(p.v, it.Path))
		}
		if it.New.IsDir() && !it.Old.IsDir() {
			if wanted[it.Path] {
				return false
			}
			if unwanted[it.Path] && !it.Old.Exists() && it.Part == git.Content {
				return true
			}
		}
		return it.Held || it.needless
	})
}

type folderSet map[string]bool

func (s folderSet) addParents(path string) {
	for parent := range tree.Parents(path) {
		if s[parent] {
			return
		}
		s[parent] = true
	}
}
