package vfs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func TestAReplacedGitFolderIsHeldWhole(t *testing.T) {
	const again = "git init -q; git add -A; git commit -qm other"
	for name, script := range map[string]string{
		"made anew":       "rm -rf .git; git init -q",
		"and repacked":    "rm -rf .git;" + again + "; git gc -q",
		"emptied":         "rm -rf .git/*;" + again + "; git gc -q",
		"files deleted":   "find .git -type f -delete;" + again,
		"no objects":      "git branch -qD side; rm -rf .git/objects",
		"objects emptied": "git branch -qD side; rm -rf .git/objects/*",
		"no refs":         "rm -rf .git/refs",
	} {
		for base, mode := range bothBases {
			for store, setup := range map[string]string{"loose": "", "packed": "git gc -q"} {
				t.Run(name+"/"+base+"/"+store, func(t *testing.T) {
					f := prepare(t, origin+"git branch side;"+setup).open(mode)
					before := describe(t, f.opts.Source+"/.git")
					f.sandbox("touch control;" + script)
					changes, err := f.Changes()
					must(t, err)
					applied := f.apply()
					wantTree(t, describe(t, f.opts.Source+"/.git"), before)
					wantList(t, "applied", lines(applied.Changes), "added control")
					if name == "no refs" && store == "packed" {
						return // It had no files.
					}
					if len(applied.Held) == 0 || applied.Repository {
						t.Errorf("got %+v", applied)
					}
					for _, path := range applied.Held {
						if !slices.ContainsFunc(changes, func(c vfs.Change) bool { return c.Path == path }) {
							t.Errorf("%s is not among the changes", path)
						}
					}
				})
			}
		}
	}
}

func TestAReplacedGitFolderIsAppliedIfNamed(t *testing.T) {
	f := prepare(t, origin).open(vfs.Live)
	f.sandbox("rm -rf .git; git init -q; git add -A; git commit -qm other")
	wantList(t, "held", f.apply(".git").Held)
	wantList(t, "host", strings.Fields(f.host("git fsck; git log --format=%s")), "other")
}

func TestARepositoryFromTheSandboxIsNotTakenForReplaced(t *testing.T) {
	f := prepare(t, "touch f .git").open(vfs.Live)
	f.sandbox("rm .git;" + commitAll + "; git branch side")
	f.apply(".git")
	f.sandbox("git branch -qD side; git gc -q")
	wantList(t, "held", f.apply().Held)
	wantList(t, "host", strings.Fields(f.host("git fsck; git branch --format='%(refname:short)'")), "main")
}

func TestObjectsAreNeverDeleted(t *testing.T) {
	const garbage = "git commit-tree -m lost HEAD^{tree} >../lost;"
	const indexed = "git repack -qd; git commit -qm more --allow-empty; git repack -qd; git multi-pack-index write --bitmap; git commit-graph write --reachable --split;"
	for name, c := range map[string]struct{ setup, sandbox string }{
		"gc":           {garbage, "git gc -q --prune=now"},
		"prune":        {garbage, "git prune"},
		"prune-packed": {garbage + "git repack -q", "git prune-packed"},
		"cruft pack":   {garbage + "git gc -q --cruft", "git gc -q --prune=now"},
		"indexes":      {garbage + indexed, "git gc -q --prune=now"},
		"new indexes":  {garbage + indexed, "git repack -qadb --write-midx; git prune; git commit-graph write --reachable --split=replace"},
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, origin+c.setup).open(vfs.Live)
			before := describe(t, f.opts.Source+"/.git/objects")
			f.sandbox(c.sandbox + "; git commit -qm inside --allow-empty")
			f.host("git branch rescue $(cat ../lost)")
			wantList(t, "held", f.apply().Held)
			after := describe(t, f.opts.Source+"/.git/objects")
			for path := range before {
				if after[path] == "" {
					t.Errorf("%s was deleted", path)
				}
			}
			const check = `git fsck; git commit-graph verify; git multi-pack-index verify; git log -1 --format=%s; git log --format=%s rescue
				for p in $(cut -c3- .git/objects/info/packs 2>/dev/null); do test -e .git/objects/pack/$p; done;`
			wantList(t, "host", strings.Fields(f.host(check+"git gc -q;"+check)), "inside", "lost", "inside", "lost")
		})
	}
}
