package vfs_test

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

const (
	withSubmodule = origin + "git clone -q . ../lib; git -C ../lib commit -qm lib --allow-empty; git submodule -q add ../lib s; git commit -qm s;"
	// moveSubmodule makes s anew first, since a bare overlay cannot rename a host folder.
	moveSubmodule = "mv s t; mv t s; mkdir d; git mv s d/s2;"
)

func TestANewWorkTreeWorksOnTheHost(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, origin).open(mode)
			f.sandbox("git worktree add -q one; cd " + f.opts.Source + "; git worktree add -q d/two")
			wantList(t, "held", f.apply().Held)
			got := f.host(`git worktree prune -v; for wt in one d/two; do
				git -C $wt status --porcelain; git -C $wt branch --show-current; git worktree remove $wt; done`)
			wantList(t, "host", strings.Fields(got), "one", "two")
		})
	}
}

func TestAMovedSubmoduleWorksOnTheHost(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, withSubmodule).open(mode)
			f.sandbox(moveSubmodule + "git commit -qm moved")
			wantList(t, "held", f.apply().Held)
			got := f.host("git status --porcelain; test ! -e s; cd d/s2; git status --porcelain; git log -1 --format=%s")
			wantList(t, "host", strings.Fields(got), "lib")
		})
	}
}

func TestOtherLinksAreHeld(t *testing.T) {
	const add, workTree = "git worktree add -q wt;", ".git/worktrees/wt/commondir .git/worktrees/wt/gitdir wt/.git"
	for name, c := range map[string]struct{ setup, sandbox, held string }{
		"other commondir":   {"", add + "echo ../../../pkg >.git/worktrees/wt/commondir", workTree},
		"other gitdir":      {"", add + "echo /workspace/pkg/.git >.git/worktrees/wt/gitdir", workTree},
		"the host's folder": {"mkdir wt; touch wt/x", "rm wt/x;" + add, workTree},
		"own config":        {"", add + "touch .git/worktrees/wt/config.worktree", ".git/worktrees/wt/config.worktree"},
		"hooks":             {"git config core.hooksPath h", add + "mkdir wt/h; touch wt/h/x", "wt/h/x"},
		"filter":            {"touch clean; git config filter.x.clean ./clean", add + "touch wt/clean", "wt/clean"},
		"second checkout":   {"", "cp -a s s2; git -C s config core.worktree ../../../s2", ".git/modules/s/config s2/.git"},
		"more config":       {"", moveSubmodule + "git -C d/s2 config core.pager evil", ".git/modules/s/config d/s2/.git"},
		"submodule's hooks": {"git -C s config core.hooksPath h", moveSubmodule + "mkdir d/s2/h; touch d/s2/h/x", "d/s2/h/x"},
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, withSubmodule+c.setup).open(vfs.Live)
			f.sandbox(c.sandbox)
			wantList(t, "held", f.apply().Held, strings.Fields(c.held)...)
		})
	}
}
