package vfs_test

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

// origin makes the fixture's own folder a repository to derive layouts from.
const origin = "mkdir -p pkg/deep; echo a >f; echo a >pkg/f; echo a >pkg/deep/f;" + commitAll + ";"

func TestLayouts(t *testing.T) {
	const submodule = "git init -q ../super; cd ../super; git submodule -q add ../src sub; git commit -qm x"
	for name, c := range map[string]struct {
		setup, dir string
		anchored   bool
	}{
		"plain":                 {"", "src", false},
		"linked":                {"git worktree add -q ../wt", "wt", false},
		"linked, relative":      {"git worktree add -q ../wt; echo 'gitdir: ../src/.git/worktrees/wt' >../wt/.git", "wt", true},
		"linked, through alias": {"git worktree add -q ../wt; cd ..; ln -s src alias; echo gitdir: $PWD/alias/.git/worktrees/wt >wt/.git", "wt", false},
		"linked, in the main":   {"git worktree add -q trees/wt", "src/trees/wt", false},
		"linked, in a bare":     {"git clone -q --bare . ../b.git; git -C ../b.git worktree add -q wt", "b.git/wt", false},
		"submodule":             {submodule, "super/sub", true},
		"separate":              {"git init -q --separate-git-dir ../store", "src", false},
		"symlink":               {"mv .git ../store; ln -s ../store .git", "src", true},
		"shared":                {"git clone -q --shared . ../mid; git clone -q --shared ../mid ../clone", "clone", false},
		"shared, relative":      {"git clone -q --shared . ../clone; echo ../../../src/.git/objects >../clone/.git/objects/info/alternates", "clone", true},
		"sub-folder":            {"", "src/pkg", true},
		"sub-folder of linked":  {"git worktree add -q ../wt", "wt/pkg/deep", true},
	} {
		for modeName, mode := range map[string]vfs.Mode{"live": vfs.Live, "snapshot": vfs.Snapshot, "through": vfs.Through} {
			t.Run(name+"/"+modeName, func(t *testing.T) {
				f := prepare(t, origin+c.setup)
				f.opts.Source = f.top + "/" + c.dir
				wantList(t, "notes", f.open(mode).Notes())
				if (f.StartDir() == f.opts.Source) != c.anchored {
					t.Errorf("starts in %s", f.StartDir())
				}
				got := f.sandbox(`git status --porcelain; echo b >f; git commit -qam inside; git log --format=%s
					touch "$(git rev-parse --git-path hooks)/pre-push" 2>/dev/null || true`)
				wantList(t, "in the sandbox", strings.Fields(got), "inside", "base")
				if mode != vfs.Through {
					wantList(t, "before apply", strings.Fields(f.host("git status --porcelain; git log --format=%s")), "base")
					applied := f.apply()
					wantList(t, "applied", lines(applied.Changes), "modified f")
					if len(applied.Held) != 1 || !strings.HasSuffix(applied.Held[0], "hooks/pre-push") {
						t.Errorf("held: %q", applied.Held)
					}
				}
				got = f.host(`git fsck 2>/dev/null; git status --porcelain; git log --format=%s; test ! -e "$(git rev-parse --git-path hooks)/pre-push"`)
				wantList(t, "on the host", strings.Fields(got), "inside", "base")
			})
		}
	}
}

func TestBareWorkspace(t *testing.T) {
	f := prepare(t, origin+"git clone -q --bare . ../b")
	f.opts.Source = f.top + "/b"
	f.open(vfs.Live).sandbox("git branch new $(git commit-tree -m inside HEAD^{tree}); touch hooks/update")
	f.wantChanges("added hooks/update")
	wantList(t, "held", f.apply().Held, "hooks/update")
	wantList(t, "log", strings.Fields(f.host("git log --format=%s new")), "inside")
}

func TestUntrustedPointersAreNotFollowed(t *testing.T) {
	for name, setup := range map[string]string{
		"any folder":           "echo gitdir: ../home >.git",
		"another checkout":     "echo gitdir: ../src/.git >.git",
		"by a link":            "ln -s ../src/.git .git",
		"another's work tree":  "git -C ../src worktree add -q ../wt; cp ../wt/.git .",
		"another's submodule":  "git init -q ../super; git -C ../super submodule -q add ../src sub; echo gitdir: ../super/.git/modules/sub >.git",
		"a bare repository":    "git clone -q --bare ../src ../b; echo gitdir: ../b >.git",
		"a forged back link":   "mkdir g; echo ../../src/.git >g/commondir; echo $PWD/.git >g/gitdir; echo gitdir: g >.git",
		"a FIFO":               "mkfifo .git",
		"alternates elsewhere": "git init -q; echo $PWD/../home >.git/objects/info/alternates",
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, origin+"mkdir ../evil; cd ../evil;"+setup)
			f.opts.Source = f.top + "/evil"
			if f.open(vfs.Live); len(f.Layers()) != 1 || len(f.Notes()) != 1 {
				t.Errorf("layers %+v, notes %q", f.Layers(), f.Notes())
			}
		})
	}
}

func TestSubFolderSeesOnlyTrackedSiblings(t *testing.T) {
	f := prepare(t, origin+`git init -q ../lib; git -C ../lib commit -qm x --allow-empty; git submodule -q add ../lib
		echo .env >.gitignore; git add -A; git commit -qm more; mkdir new; git init -q nested
		for f in .env pkg/.env new/f lib/.env nested/f pkg/deep/.env; do echo SECRET >$f; done
		git config core.fsmonitor 'touch `+"$PWD"+`/../ran; false'`)
	top := f.opts.Source
	f.opts.Source += "/pkg/deep"
	f.open(vfs.Live).host("test ! -e " + f.top + "/ran")
	got := f.sandbox("git -c core.fsmonitor= status --porcelain; grep -rl SECRET " + top + "; echo b >f; echo b >../f; rm ../../f; touch ../../.git/hooks/x")
	wantList(t, "visible", strings.Fields(got), top+"/pkg/deep/.env")
	f.wantChanges("added ../../.git/hooks/x", "modified f")
	applied := f.apply("../f", "../../.git/hooks/x")
	wantList(t, "applied", lines(applied.Changes), "added ../../.git/hooks/x", "modified f")
	wantList(t, "held", applied.Held, "../../f", "../f")
	wantList(t, "host", strings.Fields(f.host("cat f ../f ../../f")), "b", "a", "a")
}

func TestUntrackedSubFolder(t *testing.T) {
	f := prepare(t, origin+"mkdir -p new/a/ws new/b; touch new/a/ws/f; echo SECRET | tee new/f new/a/f new/b/f")
	f.opts.Source += "/new/a/ws"
	got := f.open(vfs.Live).sandbox("grep -rl SECRET ../../.. || true; git add f; git status --porcelain")
	wantList(t, "output", strings.Fields(got), "A", "new/a/ws/f")
}

func TestRepositoryAtHomeIsNotShown(t *testing.T) {
	for _, home := range []string{"", "/pkg"} {
		f := prepare(t, origin)
		f.opts.Home = f.opts.Source + home
		f.opts.Source += "/pkg/deep"
		if f.open(vfs.Live); len(f.Layers()) != 1 || f.StartDir() != vfs.Root {
			t.Errorf("layers %+v, start %s", f.Layers(), f.StartDir())
		}
	}
}

func TestOtherWorkTreesAreSafe(t *testing.T) {
	f := prepare(t, origin+"git clone -q --bare . ../b.git; cd ../b.git; git worktree add -q one; git worktree add -q two; touch two/.env")
	f.opts.Source = f.top + "/b.git/one"
	f.open(vfs.Live).sandbox("test ! -e " + f.top + "/b.git/two; git worktree prune; test ! -e " + f.top + "/b.git/worktrees/two")
	f.apply()
	wantList(t, "status", strings.Fields(f.host("git -C ../two status --porcelain")), "??", ".env")
}

func TestIndexConflicts(t *testing.T) {
	const refresh = "touch -d @$((1000000000 + $$)) pkg/f; git status --porcelain"
	for _, format := range []string{"", "git update-index --index-version 4", "git add -N intent", "rm -r .git; git init -q --object-format=sha256;" + commitAll} {
		for name, c := range map[string]struct {
			sandbox, host, staged string
		}{
			"both refresh":   {"git update-index --really-refresh --force-write-index || true", refresh, ""},
			"host refreshes": {"echo b >f; git add f", refresh, "f"},
			"host stages":    {"git update-index --really-refresh --force-write-index || true", "echo b >pkg/f; git add pkg/f", "pkg/f"},
			"both stage":     {"echo b >f; git add f", "echo c >pkg/f; git add pkg/f", "conflict"},
		} {
			t.Run(name, func(t *testing.T) {
				f := prepare(t, origin+"touch intent;"+format).open(vfs.Live)
				f.sandbox(c.sandbox + "; test -e .git/index")
				f.host(c.host)
				if c.staged == "conflict" {
					f.wantConflict(".git/index")
					return
				}
				f.apply()
				wantList(t, "staged", strings.Fields(f.host("git diff --cached --name-only")), strings.Fields(c.staged)...)
			})
		}
	}
}

func TestCommitsOnBothSidesConflict(t *testing.T) {
	f := prepare(t, origin).open(vfs.Live)
	f.sandbox("git commit -qm inside --allow-empty")
	f.host("git commit -qm outside --allow-empty")
	f.wantConflict(".git/COMMIT_EDITMSG", ".git/logs/HEAD", ".git/logs/refs/heads/main", ".git/refs/heads/main")
}

func TestApplyAfterGarbageCollection(t *testing.T) {
	f := prepare(t, origin+"git branch a").open(vfs.Live)
	f.sandbox("echo b >f; git commit -qam one; git branch -qD a; git branch a/b; git gc -q --prune=now")
	wantList(t, "held", f.apply().Held)
	f.sandbox("echo c >f; git commit -qam two")
	f.apply()
	wantList(t, "host", strings.Fields(f.host("git fsck; git status --porcelain; git log --format=%s; git log -1 --format=%s a/b")), "two", "one", "base", "one")
}

func TestObjectsAreNeverRewritten(t *testing.T) {
	f := prepare(t, origin).open(vfs.Live)
	f.sandbox("for o in .git/objects/??/*; do echo forged >$o; done")
	f.apply()
	wantList(t, "fsck", strings.Fields(f.host("git fsck")))
}

func TestAppliedTellsOfBookkeeping(t *testing.T) {
	for script, want := range map[string]bool{
		"git commit -qm x --allow-empty": true,
		"git checkout -qb other":         true,
		"git rm -q --cached f":           true,
		"echo b >f; git status":          false,
		"touch .git/hooks/x":             false,
	} {
		f := prepare(t, origin).open(vfs.Live)
		f.sandbox(script)
		if got := f.apply().Repository; got != want {
			t.Errorf("%s: Repository is %v", script, got)
		}
	}
}
