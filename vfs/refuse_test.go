package vfs_test

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func TestSubFolderRefusesHalfACheckout(t *testing.T) {
	const other = "git checkout -qb other; echo b >pkg/f; %; git add -A; git commit -qm other; git checkout -q main"
	for name, c := range map[string]struct{ setup, sandbox, path string }{
		"edit":     {strings.Replace(other, "%", "echo b >f", 1), "git checkout -q other", "../f"},
		"addition": {strings.Replace(other, "%", "touch n", 1), "git checkout -q other", "../n"},
		"deletion": {strings.Replace(other, "%", "rm f", 1), "git reset -q --hard other", "../f"},
		"reset":    {"echo b >f", "git reset -q --hard", "../f"},
		"stash":    {"echo b >f", "git stash -q", "../f"},
	} {
		for base, mode := range bothBases {
			t.Run(name+"/"+base, func(t *testing.T) {
				f := prepare(t, origin+c.setup)
				top := f.opts.Source
				f.opts.Source += "/pkg"
				before := describe(t, top)
				f.open(mode).sandbox("touch control;" + c.sandbox)
				_, err := f.Apply(vfs.ApplyOptions{})
				wantError(t, err, `("`+c.path+`")`, "nothing was applied", "repository's top", top)
				wantTree(t, describe(t, top), before)
			})
		}
	}
}

func TestSubFolderAppliesACheckoutThatStaysInside(t *testing.T) {
	f := prepare(t, origin+"git checkout -qb other; echo b >pkg/f; git commit -qam other; git checkout -q main")
	f.opts.Source += "/pkg"
	f.open(vfs.Live).sandbox("git checkout -q other; touch ../untracked")
	wantList(t, "held", f.apply().Held, "../untracked")
	wantList(t, "host", strings.Fields(f.host("git status --porcelain; git branch --show-current")), "other")
}

func TestApplyRefusesAnInterruptedRename(t *testing.T) {
	for _, dir := range []string{"", "d/", ".git/"} {
		f := prepare(t, "mkdir -p d/e .cordon-rename-host; touch d/e/f d/e/g;"+commitAll).open(vfs.Live)
		before := describe(t, f.opts.Source)
		spare := dir + ".cordon-rename-1"
		f.sandbox("touch .cordon-rename-file .cordon-rename-host/f; mkdir " + spare + "; mv d/e/f " + spare)
		_, err := f.Apply(vfs.ApplyOptions{})
		wantError(t, err, `"`+spare+`"`, "half way", "nothing was applied")
		wantTree(t, describe(t, f.opts.Source), before)
		f.sandbox("mv " + spare + "/f d/e; rmdir " + spare)
		wantList(t, "applied", lines(f.apply().Changes), "added .cordon-rename-file", "added .cordon-rename-host/f")
	}
}
