package vfs_test

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func TestHeldBack(t *testing.T) {
	const bare = "mkdir -p b/objects b/refs; echo 'ref: refs/heads/main' >b/HEAD;"
	for name, c := range map[string]struct{ setup, sandbox, held string }{
		"hook":            {"", "echo x >.git/hooks/pre-commit", ".git/hooks/pre-commit"},
		"deleted hook":    {"touch .git/hooks/pre-push", "rm .git/hooks/pre-push", ".git/hooks/pre-push"},
		"config":          {"", "git config core.fsmonitor evil", ".git/config"},
		"redirections":    {"", "cd .git; touch commondir config.worktree info/attributes objects/info/alternates", ".git/commondir .git/config.worktree .git/info/attributes .git/objects/info/alternates"},
		"linked folder":   {"rm -r .git/info", "ln -s ../x .git/info", ".git/info"},
		"new repository":  {"", "git init -q n; git -C n config alias.st '!evil'; touch n/.git/hooks/post-merge", "n/.git/config n/.git/hooks/post-merge"},
		"sly config":      {"", "git init -q n; echo '[core] fsmonitor = evil' >>n/.git/config", "n/.git/config"},
		"other case":      {"", "mkdir -p n/.GIT/Hooks; echo x >n/.GIT/CONFIG; touch n/.GIT/Hooks/x", "n/.GIT/CONFIG n/.GIT/Hooks/x"},
		"git file":        {"", "mkdir a b; echo 'gitdir: ../x' >a/.git; ln -s ../x b/.git", "a/.git b/.git"},
		"submodule":       {"", "mkdir -p .git/modules/a/b/hooks; cd .git/modules/a/b; echo x >config; touch hooks/x", ".git/modules/a/b/config .git/modules/a/b/hooks/x"},
		"bare":            {"", bare + "echo x >b/config", "b/config"},
		"bare in stages":  {"mkdir -p b/objects b/refs; echo x >b/config", bare, "b/HEAD"},
		"hooksPath":       {"mkdir -p .husky/_; git config core.hooksPath .husky/_", "touch .husky/pre-commit .husky/_/h", ".husky/_/h .husky/pre-commit"},
		"hooksPath way":   {"git config core.hooksPath a/hooks", "ln -s x a", "a"},
		"hooksPath root":  {"git config core.hooksPath .", "touch pre-commit", "pre-commit"},
		"nested repo":     {"git init -q n; git -C n config core.hooksPath h", "mkdir n/h; touch n/h/x", "n/h/x"},
		"user's config":   {"printf '[core]\nhooksPath = h\n' >../home/.gitconfig", "mkdir h; touch h/x", "h/x"},
		"linked hook":     {"touch check; ln -s ../../check .git/hooks/pre-commit", "echo x >check", "check"},
		"includes":        {"git config include.path ../one; printf '[includeIf \"gitdir:/\"]\npath = \"two\" # c\n' >one", "echo >>one; touch two", "one two"},
		"filter":          {"touch clean; git config filter.x.clean 'sh ./clean %f'", "echo x >clean", "clean"},
		"rebase":          {"", "mkdir .git/rebase-merge; echo 'exec evil' >.git/rebase-merge/git-rebase-todo", ".git/rebase-merge/git-rebase-todo"},
		"protected":       {"mkdir p; touch p/real; ln -s real p/policy", "echo x >p/real; ln -sf other p/policy", "p/policy p/real"},
		"hooks replaced":  {"rm .git/hooks/*; touch .git/hooks/x", "rm -r .git/hooks; ln -s .. .git/hooks", ".git/hooks .git/hooks/x"},
		"config replaced": {"", "rm .git/config; mkdir .git/config; touch .git/config/x", ".git/config .git/config/x"},
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, commitAll+";"+c.setup)
			f.opts.Protected = []string{f.opts.Source + "/p/policy"}
			before := describe(t, f.opts.Source)
			f.open(vfs.Live).sandbox("touch control;" + c.sandbox)
			want, held := f.seen(), strings.Fields(c.held)

			wantList(t, "held", f.apply().Held, held...)
			after := describe(t, f.opts.Source)
			for _, path := range held {
				if after[path] != before[path] {
					t.Errorf("%s reached the host", path)
				}
			}
			f.host("test -e control")

			wantList(t, "held when named", f.apply(held...).Held)
			wantTree(t, describe(t, f.opts.Source), want)
		})
	}
}

func TestIncludeNamesOnlyWhatItCovers(t *testing.T) {
	f := prepare(t, commitAll).open(vfs.Live)
	f.sandbox("touch .git/hooks/a .git/hooks/b .git/commondir; echo >>.git/config")
	applied := f.apply("./.git/hooks/", "/workspace/.git/commondir", ".git/conf")
	wantList(t, "applied", lines(applied.Changes), "added .git/commondir", "added .git/hooks/a", "added .git/hooks/b")
	wantList(t, "held", applied.Held, ".git/config")
}

func TestOrdinaryGitWorkIsNotHeld(t *testing.T) {
	f := prepare(t, "git init -q old; mkdir app; touch app/config").open(vfs.Live)
	f.sandbox(`rm -r old; mkdir hooks; touch hooks/x; echo x >app/config;` + commitAll + `
		git config user.name 'A B'; git branch config; git branch hooks/x; touch .git/index.lock`)
	wantList(t, "held", f.apply().Held)
	wantList(t, "host", strings.Fields(f.host("git fsck; git status --porcelain; git commit -qm y --allow-empty; git config user.name; ls")), "A", "B", "app", "hooks")
}

func TestTheRepositoryIsNotDeletedUnlessNamed(t *testing.T) {
	f := prepare(t, "touch f;"+commitAll).open(vfs.Live)
	before := describe(t, f.opts.Source)
	f.sandbox("rm -r .git")
	if len(f.apply().Held) == 0 {
		t.Error("nothing was held")
	}
	wantTree(t, describe(t, f.opts.Source), before)
	f.apply(".git")
	wantList(t, "host", strings.Fields(f.host("ls -A")), "f")
}

func TestThroughLocksWhatGitObeys(t *testing.T) {
	f := prepare(t, "git init -q ../lib; git -C ../lib commit -qm x --allow-empty; mkdir -p p h; touch p/policy;"+commitAll+
		"; git submodule -q add ../lib; rm -r .git/hooks; git config core.hooksPath h")
	f.opts.Protected = []string{f.opts.Source + "/p/policy"}
	got := f.open(vfs.Through).sandbox(`for cd in /workspace ` + f.opts.Source + `; do cd $cd
		for try in 'touch .git/hooks/x' 'echo >>.git/config' 'git config a.b c' 'mv .git g' 'mv .git/hooks g' 'touch h/x' 'mv p q' \
			'echo >p/policy' 'echo >>.git/modules/lib/config' 'touch .git/modules/lib/hooks/x' 'echo >lib/.git'; do
			if (eval "$try") 2>/dev/null; then echo "$try"; fi
		done; done; touch p/f; git add -A; git commit -qm inside`)
	wantList(t, "allowed", strings.Fields(got))
	wantList(t, "last commit", strings.Fields(f.host("git log -1 --format=%s")), "inside")
}

func TestGitConfigThatIsNotReadHoldsAllBack(t *testing.T) {
	for _, setup := range []string{
		"truncate -s 5M big; git config include.path ../big",
		`for i in $(seq 256); do printf '[include]\npath = %d\n' $i; done >>.git/config`,
	} {
		f := prepare(t, "git init -q;"+setup).open(vfs.Live)
		f.sandbox("touch a")
		wantList(t, "held", f.apply().Held, "a")
	}
	_, err := vfs.Open(prepare(t, "git init -q; truncate -s 5M .git/config").opts)
	wantError(t, err, "over 4 MiB")
}
