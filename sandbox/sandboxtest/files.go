package sandboxtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

const repository = "git init -q; mkdir -p dir/sub; echo a > f; echo b > dir/sub/g; git add .; git commit -qm first"

var fileCases = []testCase{
	{"a clean repository stays clean", func(f *fixture) {
		f.onHost(repository)
		f.prints("git status --porcelain", "")
		f.changed()
		f.hostPrints("git status --porcelain --ignored", "")
	}},
	{"commits reach the host, hooks and config only when named", func(f *fixture) {
		f.onHost(repository)
		f.ok("echo x > f && git add f && git commit -qm second && echo true > .git/hooks/pre-commit && git config core.pager evil")
		applied, err := f.workspace.Apply(vfs.ApplyOptions{})
		if f.must(err); !slices.Equal(applied.Held, []string{".git/config", ".git/hooks/pre-commit"}) {
			f.Errorf("held back %q", applied.Held)
		}
		const state = "git status --porcelain; git log -1 --format=%s; git config --local core.pager || cat .git/hooks/pre-commit 2>/dev/null || true"
		f.hostPrints(state, "second\n")
		_, err = f.workspace.Apply(vfs.ApplyOptions{Include: []string{".git/hooks/pre-commit"}})
		f.must(err)
		f.hostPrints(state, "second\ntrue\n")
	}},
	{"sandboxes neither see nor starve each other", neighbours},
	{"apply stops at a conflict", func(f *fixture) {
		f.onHost("echo a > f; touch g")
		f.ok("sed -i s/a/b/ f; rm g; touch h")
		f.hostPrints("cat f; ls", "a\nf\ng\n")
		f.onHost("echo host > f")
		f.changed("modified f", "deleted g", "added h")
		_, err := f.workspace.Apply(vfs.ApplyOptions{})
		if conflict, ok := errors.AsType[*vfs.ConflictError](err); !ok || !slices.Equal(conflict.Paths, []string{"f"}) {
			f.Errorf("apply gave %v", err)
		}
		f.hostPrints("cat f; ls", "host\nf\ng\n")
	}},
	{"many small files", func(f *fixture) {
		f.onHost(repository)
		many := "5000"
		if testing.Short() {
			many = "250"
		}
		f.prints("mkdir m; for i in {1.."+many+"}; do echo $i > m/$i; done; git add m; git ls-files m | wc -l", many+"\n")
	}},
	{"folders from the host can be renamed", func(f *fixture) {
		f.onHost(repository + "; mkdir -p deep/locked/in full/x spare; echo c > deep/locked/in/h; ln -s in deep/locked/l; chmod 555 deep/locked")
		f.Cleanup(func() { f.onHost("chmod -R u+w .") })
		f.prints("git mv dir moved && git status --porcelain -uno", "R  dir/sub/g -> moved/sub/g\n")
		f.ok(python("import os\nos.rename('deep/', '/workspace/moved/deep')"))
		f.prints("stat -c %a moved/deep/locked; cat moved/deep/locked/l/h; ls -A", "555\nc\n.git\nf\nfull\nmoved\nspare\n")
		// What a real file system refuses is still refused, and the same way.
		f.refused(python("import os\nos.rename('spare', 'full')"), "Directory not empty")
		f.refused(python("import os\nos.rename('full', '/tmp/full')"), "cross-device")
		f.changed("deleted deep/locked/in/h", "deleted deep/locked/l", "deleted dir/sub/g",
			"added moved/deep/locked/in/h", "added moved/deep/locked/l", "added moved/sub/g")
		f.hostPrints("ls", "deep\ndir\nf\nfull\nspare\n")
	}},
	{"a rename that is stopped is whole or not begun", func(f *fixture) {
		f.onHost("for d in d/{1..20}; do mkdir -p $d; (cd $d; touch {1..100}); done")
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		output, wait := f.start(ctx, sandbox.Command{
			Script: "mv d e & until [ -e e ] || compgen -G '.[a-z]*' > /dev/null; do :; done; echo moving; sleep 300",
		})
		f.eventually("it is moving", func() bool { return output.String() != "" })
		cancel()
		wait()
		f.prints("ls -A | wc -l; find * -type f | wc -l", "1\n2000\n")
	}},
	{"a repository from the host can be cloned", func(f *fixture) {
		f.onHost(repository + "; git repack -qd; git commit -q --allow-empty -m second")
		f.prints("git clone -q . c && git -C c log --format=%s && ln f f2 && cp -al .git linked && stat -c %h f2", "second\nfirst\n2\n")
	}},
	{"any name, and the host's path too", func(f *fixture) {
		f.host = filepath.Join(f.host, "a b,c:d\\e\n\xff=\"é")
		f.must(os.Mkdir(f.host, 0o700))
		f.spec.Env = []string{"THERE=" + f.host}
		f.onHost("echo one > f; chmod 600 f")
		f.prints(`cat "$THERE/f"; echo two > "$THERE/"$'\xfe\n'; cat /workspace/$'\xfe\n'`, "one\ntwo\n")
		f.changed("added \xfe\n")
	}},
	{"hidden paths", func(f *fixture) {
		f.onHost("mkdir -p a/state; echo DUMMY | tee a/state/key a/open")
		f.options.Hidden = []string{filepath.Join(f.host, "a/state")}
		f.prints("grep -r DUMMY .", "./a/open:DUMMY\n")
		f.ok("mv a b")
		f.prints("grep -r DUMMY .", "./b/open:DUMMY\n")
		_, err := f.workspace.Apply(vfs.ApplyOptions{})
		f.must(err)
		f.hostPrints("grep -r DUMMY . | sort", "./a/state/key:DUMMY\n./b/open:DUMMY\n")
	}},
	{"a further folder is copy-on-write", func(f *fixture) {
		data := f.TempDir()
		f.onHost("echo host > " + data + "/f")
		f.options.Mounts = []vfs.Folder{{Host: data, Guest: "/data"}}
		f.prints("cat /data/f; echo inside > /data/f; cat /data/f", "host\ninside\n")
		f.hostPrints("cat "+data+"/f", "host\n")
		f.changed()
	}},
	{"a snapshot does not see later edits", func(f *fixture) {
		f.onHost(repository)
		f.options.Mode = vfs.Snapshot
		f.box()
		f.onHost("echo later > f; touch new")
		f.prints("git mv dir moved; cat f; ls", "a\nf\nmoved\n")
	}},
	{"write-through", func(f *fixture) {
		f.onHost(repository)
		f.options.Mode = vfs.Through
		f.ok("echo x > f; cp /bin/true t; chmod 700 t; git add f; git commit -qm second")
		f.hostPrints("cat f; git log -1 --format=%s; [ -O t ]", "x\nsecond\n")
		f.refused("chmod u+s t", "not permitted")
		f.refused(python("import os\nos.open('s', os.O_CREAT, 0o4755)"), "not permitted")
		f.refused("touch .git/hooks/pre-commit", "Read-only file system")
	}},
	{"the workspace outlives its sandbox", func(f *fixture) {
		f.onHost("touch gone")
		f.ok("rm gone; echo kept | tee f /tmp/f ~/f")
		f.must(f.running.Close())
		f.running = nil
		f.prints("ls; cat f /tmp/f ~/f", "f\nkept\nkept\nkept\n")
	}},
	{"an unknown image is named", func(f *fixture) {
		_, err := f.backend.Start(f.Context(), sandbox.Spec{Dir: f.spec.Dir, Images: images, Image: "no-such"})
		if err == nil || !strings.Contains(err.Error(), "no-such") {
			f.Errorf("got %v", err)
		}
	}},
}
