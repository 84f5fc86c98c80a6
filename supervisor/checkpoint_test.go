package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

const (
	asCommitter = "export GIT_{AUTHOR,COMMITTER}_{NAME=T,EMAIL=t@example.test} GIT_OPTIONAL_LOCKS=0; set -e; cd /workspace; "
	// listing prints all that the sandbox sees of the work tree, and git's view of it.
	listing = asCommitter + `find . -path ./.git -prune -o -type d -printf '%p %m\n' -o -printf '%p %y %m %n %T@ %l\n' 2>&1 | sort
find . -path ./.git -prune -o -type f -readable -exec md5sum {} + 2>&1 | sort; git log --format=%s; git status --short 2>&1 | sort; git fsck --no-dangling`
)

func repository(t *testing.T) string {
	t.Helper()
	dir := project(t, map[string]string{"a": "a\n", "b": "b\n", "d/x": "x\n", "d/e/y": "y\n", "k/z": "z\n"})
	cmd := exec.Command("bash", "-c", strings.Replace(asCommitter, "/workspace", dir, 1)+"git init -q; git add -A; git commit -qm base")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return dir
}

func printed(t *testing.T, s *Session, script string) string {
	t.Helper()
	r := sh(t, s, script)
	if r.Status != OK {
		t.Fatalf("%s: %s", script, r.Content)
	}
	return r.Stdout.Text
}

func wantListing(t *testing.T, s *Session, want string) {
	t.Helper()
	if got := printed(t, s, listing); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func checkpoint(t *testing.T, s *Session, name string) Checkpoint {
	t.Helper()
	cp, err := s.Checkpoint(t.Context(), name)
	must(t, err)
	return cp
}

func fork(t *testing.T, s *Session, at string, o SessionOptions) *Session {
	t.Helper()
	child, err := s.Fork(t.Context(), at, o)
	must(t, err)
	t.Cleanup(func() { must(t, child.Close()) })
	return child
}

func applyAll(t *testing.T, s *Session) {
	t.Helper()
	applied, err := s.Apply(vfs.ApplyOptions{})
	if must(t, err); len(applied.Held) > 0 {
		t.Fatalf("%q was held back", applied.Held)
	}
	wantChanged(t, s)
	if id, err := s.StoreDiff(); id != "" || err != nil {
		t.Fatalf("there is a patch after the apply: %v", err)
	}
}

func TestRollbackUndoesTheShellsEdits(t *testing.T) {
	s := open(t, SessionOptions{Workspace: repository(t), Mounts: []vfs.Folder{{Host: t.TempDir(), Guest: "/data"}}})
	start := printed(t, s, listing)
	printed(t, s, asCommitter+`echo 1 > a; rm b; mv d moved; rm -r k; mkdir k out; echo k > k/new; ln a twin; ln -s a link; echo > out/f
git add -A; git commit -qm one; mkfifo pipe; echo s > $'odd\xff\n'; chmod 0 odd*; chmod 4755 a; chmod 500 k; echo 1 > /data/f
python3 -c 'import os; os.setxattr("a", "user.note", b"kept")'; sleep 300 &`)
	one := printed(t, s, listing)
	checkpoint(t, s, "one")
	printed(t, s, asCommitter+`grep -qs '^sleep' /proc/*/comm; chmod 700 k; rm -rf k pipe link odd* twin out; echo 2 > k; mkdir b; mv moved d
touch -r a t; echo 2 > a; touch -r t a; chmod 600 d/x; git add -A; git commit -qm two; git gc -q; echo 2 | tee /data/f > ~/h`)
	two := printed(t, s, listing)
	second := checkpoint(t, s, "")

	must(t, s.Rollback(t.Context(), "one"))
	r := sh(t, s, `cat /data/f ~/h; python3 -c 'import os; print(os.getxattr("a", "user.note"))'`)
	if expect(t, r, OK, "1\n2\nb'kept'\n[The workspace was rolled back to the checkpoint \"one\""); len(r.Artifacts) > 0 {
		t.Errorf("got the artifacts %v", r.Artifacts)
	}
	expect(t, r, OK, "stopped: sleep 300")
	wantListing(t, s, one)
	must(t, s.Rollback(t.Context(), "start"))
	wantChanged(t, s)
	wantListing(t, s, start)
	must(t, s.Rollback(t.Context(), second.ID))
	wantListing(t, s, two)

	now, then := fork(t, s, "", SessionOptions{}), fork(t, s, "one", SessionOptions{})
	must(t, s.RemoveCheckpoint("one"))
	wantIs(t, s.Rollback(t.Context(), "one"), ErrNoCheckpoint)
	_, err := s.Fork(t.Context(), "one", SessionOptions{})
	wantIs(t, err, ErrNoCheckpoint)
	if list, err := s.Checkpoints(); err != nil || len(list) != 1 || list[0] != second {
		t.Errorf("got %v, %v", list, err)
	}
	if got := eventsOf(t, s); got != "opened checkpoint checkpoint rolled_back rolled_back rolled_back forked forked checkpoint_removed" {
		t.Errorf("the log has %q", got)
	}
	must(t, s.Close())
	wantListing(t, now, two)
	wantListing(t, then, one)
}

func TestRollbackAfterApplies(t *testing.T) {
	for name, mode := range map[string]vfs.Mode{"live": vfs.Live, "snapshot": vfs.Snapshot} {
		t.Run(name, func(t *testing.T) {
			o := SessionOptions{Workspace: repository(t), Mode: mode, Keep: true}
			s := open(t, o)
			printed(t, s, "echo 1 > a; mkdir n; echo 1 > n/f")
			one := printed(t, s, listing)
			checkpoint(t, s, "one")
			printed(t, s, asCommitter+"echo 2 | tee b n/g > new; rm -r d; echo 2 > d; chmod 700 k; git add -A; git commit -qm two")
			applyAll(t, s)
			printed(t, s, asCommitter+"rm d n/g; mkdir d; echo 3 | tee d/w > b")
			wantChanged(t, s, "modified b", "deleted d", "added d/w", "deleted n/g")
			three := printed(t, s, listing)
			checkpoint(t, s, "three")
			must(t, s.Suspend())
			s = reopen(t, s.sup, s.ID(), o)
			wantListing(t, s, three)
			applyAll(t, s)

			// The host's own edit to an applied file is no change of the session's.
			must(t, os.WriteFile(o.Workspace+"/a", []byte("host\n"), 0o644))
			must(t, s.Rollback(t.Context(), "one"))
			wantListing(t, s, one)
			wantChanged(t, s, "modified b", "added d/e/y", "deleted d/w", "added d/x", "deleted new")
			must(t, s.Rollback(t.Context(), "three"))
			wantListing(t, s, three)
			wantChanged(t, s)
			must(t, s.Rollback(t.Context(), "one"))
			applyAll(t, s)
			out, err := exec.Command("sh", "-c", "cd "+o.Workspace+"; cat a b; git log --format=%s; git status --short; git fsck --no-dangling").CombinedOutput()
			if string(out) != "host\nb\nbase\n M a\n?? n/\n" || err != nil {
				t.Errorf("the host has %q, %v", out, err)
			}
			must(t, s.Rollback(t.Context(), "start"))
			wantChanged(t, s)
		})
	}
}

func TestACheckpointIsOfOneInstant(t *testing.T) {
	s := open(t, SessionOptions{})
	// a is never behind z, and much lies between them.
	printed(t, s, `touch m{1..300}; echo 0 | tee a > z; mkfifo /tmp/up; (echo > /tmp/up; while :; do echo >> a; echo >> z; done) & read < /tmp/up`)
	printed(t, s, `sleep 300 & kill -STOP $!; echo $! > /tmp/pid; until grep -q '(stopped)' /proc/$!/status; do :; done`)
	checkpoint(t, s, "c")
	child := fork(t, s, "", SessionOptions{})
	// What ran goes on, and what was stopped stays so.
	printed(t, s, `grep -q '(stopped)' /proc/$(< /tmp/pid)/status || exit; was=$(stat -c %s z); while [ $(stat -c %s z) = $was ]; do :; done`)
	must(t, s.Rollback(t.Context(), "c"))
	for _, s := range []*Session{s, child} {
		if ahead := printed(t, s, `echo $(( $(stat -c %s a) - $(stat -c %s z) ))`); ahead != "0\n" && ahead != "1\n" {
			t.Errorf("a is ahead by %s", ahead)
		}
	}
}

func TestCheckpointsShareFilesAndAreBounded(t *testing.T) {
	s := open(t, SessionOptions{PolicyFile: save(t, "", "limits: {disk: 8MiB}")})
	wantStored := func(want int) {
		t.Helper()
		if files, _ := filepath.Glob(s.dir.Path + "/saved/history/data/*"); len(files) != want {
			t.Fatalf("%d files are stored, want %d", len(files), want)
		}
	}
	printed(t, s, "head -c 5M /dev/urandom > big; echo > small")
	first := checkpoint(t, s, "same")
	printed(t, s, "echo more >> small")
	checkpoint(t, s, "same")
	must(t, errors.Join(s.Rollback(t.Context(), "start"), s.Rollback(t.Context(), "same")))
	checkpoint(t, s, "third")
	wantStored(3)
	expect(t, sh(t, s, "cat small; echo >> big; touch a"), OK, "more")
	_, err := s.Checkpoint(t.Context(), "")
	wantIs(t, err, syscall.EDQUOT)
	wantStored(3)
	must(t, errors.Join(s.RemoveCheckpoint("third"), s.RemoveCheckpoint("same")))
	wantStored(2)
	must(t, s.RemoveCheckpoint(first.ID))
	wantStored(0)
	checkpoint(t, s, "")
	for _, name := range []string{"start", "a\nb", "\xff", strings.Repeat("x", 201)} {
		_, err := s.Checkpoint(t.Context(), name)
		wantIs(t, err, fs.ErrInvalid)
	}
	wantIs(t, s.Rollback(t.Context(), ""), ErrNoCheckpoint)
}

func TestAnInterruptedRollbackIsFinished(t *testing.T) {
	o := SessionOptions{Keep: true, Workspace: project(t, nil)}
	s := open(t, o)
	printed(t, s, "echo 1 > f; truncate -s 64M .large")
	checkpoint(t, s, "c")
	printed(t, s, "echo 2 | tee f > g; rm .large")
	// As on a disk that fills. The limit is the whole process's, so this test is not parallel.
	var was syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 32 << 20, Max: was.Max}))
	lift := func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was)) }
	defer lift()
	wantSaid(t, s.Rollback(t.Context(), "c"), "not finished")
	expect(t, sh(t, s, "true"), Error, "not finished")
	_, err := s.Apply(vfs.ApplyOptions{})
	wantSaid(t, err, "not finished")
	must(t, s.Suspend())
	lift()
	expect(t, sh(t, reopen(t, s.sup, s.ID(), o), "cat *"), OK, "1\n[")
}

func TestWriteThroughHasNoCheckpoints(t *testing.T) {
	o := SessionOptions{Workspace: repository(t), Mode: vfs.Through, Keep: true}
	s := open(t, o)
	must(t, s.Suspend())
	s = reopen(t, s.sup, s.ID(), o)
	expect(t, sh(t, s, "touch f; touch .git/hooks/h"), Failed, "Read-only")
	_, errFork := s.Fork(t.Context(), "", o)
	_, errChanges := s.Changes()
	_, err := s.Checkpoint(t.Context(), "")
	for _, err := range []error{err, errFork, errChanges, s.Rollback(t.Context(), "start")} {
		wantIs(t, err, errors.ErrUnsupported)
	}
	_, err = os.Stat(o.Workspace + "/f")
	must(t, err)
}
