package vfs_test

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

func TestChanges(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, `mkdir -p gone/sub redone to-file; ln -s a link; ln -s a same-link
				for f in edit same mode rm piped to-dir gone/sub/f redone/keep redone/lose to-file/f; do echo a >$f; done;`+commitAll)
			f.open(mode).wantChanges()
			f.sandbox(`sed -i s/a/b/ edit; echo a >same; chmod +x mode; rm rm piped; mkfifo piped fifo; mkdir empty
				rm -r gone redone to-file to-dir; mkdir redone to-dir; echo a >redone/keep; touch to-file to-dir/f new
				ln -sf b link; ln -sf a same-link; git commit -qm x --allow-empty; touch .git/hooks/pre-push .git/stowaway`)
			f.wantChanges("added .git/hooks/pre-push", "added .git/stowaway", "modified edit", "deleted gone/sub/f", "modified link",
				"modified mode", "added new", "deleted piped", "deleted redone/lose", "deleted rm",
				"deleted to-dir", "added to-dir/f", "added to-file", "deleted to-file/f")
		})
	}
}

func TestChangesReadsAttributeWhiteouts(t *testing.T) {
	f := prepare(t, "mkdir d; echo a >d/f; echo a >d/g").open(vfs.Live)
	upper := f.Layers()[0].Upper()
	shell(t, upper, "mkdir d; touch d/f")
	must(t, unix.Setxattr(upper+"/d", "user.overlay.opaque", []byte("x"), 0))
	must(t, unix.Setxattr(upper+"/d/f", "user.overlay.whiteout", nil, 0))
	f.wantChanges("deleted d/f")
}

func TestChangesCannotBeDisguisedAsBookkeeping(t *testing.T) {
	f := prepare(t, "mkdir -p app/objects; echo a >app/objects/user.py").open(vfs.Live)
	f.sandbox("mkdir app/refs; touch app/HEAD; echo b >app/objects/user.py")
	f.wantChanges("added app/HEAD", "modified app/objects/user.py")
}

func TestThroughChanges(t *testing.T) {
	f := prepare(t, "echo a >edit; touch rm keep;"+commitAll).open(vfs.Through)
	_, err := f.Changes()
	wantError(t, err, "Track")
	must(t, f.Track())
	f.sandbox("echo b >edit; rm rm; touch new; git add -A; git commit -qm x")
	must(t, f.Track())
	f.wantChanges("modified edit", "added new", "deleted rm")
	wantError(t, f.Diff(io.Discard), "write-through")
	wantList(t, "applied", lines(f.apply().Changes))
	f.host("grep -q b edit")
}

func TestModesThatShutOutTheOwner(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := prepare(t, "mkdir ro redone; echo a >ro/f; touch redone/old; chmod 555 ro")
	quota := vfs.NewQuota(f.opts.Dir, 1<<20)
	watcher, err := f.open(vfs.Live).Watch(nil)
	must(t, err)
	f.sandbox(`mkdir -p out/sub; echo x >out/sub/f; head -c 2000000 /dev/zero >out/big; echo b >ro/f; rm -r redone; mkdir redone
		chmod 0 out/sub/f out/sub out/big out redone .`)
	want := []string{"added out/big", "added out/sub/f", "deleted redone/old", "modified ro/f"}

	// Readers that overlap must not mistake each other's loans for true modes.
	var wg sync.WaitGroup
	wg.Go(func() {
		for range 50 {
			quota.Check(nil)
		}
	})
	f.wantChanges(want...)
	if !strings.Contains(f.patch(), "+x\n") {
		t.Error("the patch lacks the unreadable file")
	}
	wantList(t, "artifacts", collect(t, watcher), "out/big", "out/sub/f")
	wantList(t, "artifacts again", collect(t, watcher))
	wantList(t, "applied", lines(f.apply().Changes), want...)
	wg.Wait()
	f.wantChanges()

	f.sandbox("echo y >out/sub/f")
	wantList(t, "applied again", lines(f.apply().Changes), "modified out/sub/f")
	got := f.host("for p in ro redone out out/sub out/sub/f; do stat -c %a $p; chmod 700 $p; done; cat out/sub/f ro/f")
	wantList(t, "modes and contents", strings.Fields(got), "555", "0", "0", "0", "0", "y", "b")
	wantList(t, "modes in the sandbox", strings.Fields(f.sandbox("stat -c %a . out out/sub/f")), "0", "0", "0")
}

// dig makes a chain of folders with a file at its end, and gives the file's path.
func dig(t *testing.T, dir, name string, depth int) string {
	t.Helper()
	d, err := tree.Open(dir, tree.Never)
	must(t, err)
	for range depth {
		must(t, d.Mkdir(name))
		sub, err := d.Sub(name)
		must(t, err)
		d.Close()
		d = sub
	}
	defer d.Close()
	f, err := d.Create("f")
	must(t, err)
	must(t, f.Close())
	return strings.Repeat(name+"/", depth) + "f"
}

func TestPathsLongerThanPathMax(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "")
			old := dig(t, f.opts.Source, strings.Repeat("o", 100), 60)
			f.open(mode).sandbox("rm -r o*")
			path := dig(t, f.Layers()[0].Upper(), strings.Repeat("n", 100), 60)
			f.wantChanges("added "+path, "deleted "+old)
			if !strings.Contains(f.patch(), path) {
				t.Error("the patch lacks the file")
			}
			f.apply()
			wantList(t, "files", strings.Fields(f.host("find . -type f")), "./"+path)
		})
	}
}

func TestTooDeepIsAnError(t *testing.T) {
	f := prepare(t, "")
	quota := vfs.NewQuota(f.opts.Dir, 1<<40)
	dig(t, f.open(vfs.Live).Layers()[0].Upper(), "d", tree.MaxDepth+10)
	_, err := f.Changes()
	wantError(t, err, "nested more than 4096 deep")
	if len(err.Error()) > 400 {
		t.Errorf("the error is %d bytes long", len(err.Error()))
	}
	_, err = f.Apply(vfs.ApplyOptions{})
	wantError(t, err, "nested more than 4096 deep")
	eventually(t, "the quota to fail closed", func() bool { _, over := quota.Check(nil); return over })
}

func TestReadersSurviveARacingGuest(t *testing.T) {
	f := prepare(t, "mkdir ../secret; echo SECRET >../secret/f").open(vfs.Live)
	upper := f.Layers()[0].Upper()
	shell(t, upper, "mkdir -p out/d; echo public >out/d/f; echo public >out/f; mkfifo fifo; ln -s "+f.top+"/secret dlink; ln -s "+f.top+"/secret/f flink")
	watcher, err := f.Watch(nil)
	must(t, err)
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	wg.Go(func() {
		for {
			for _, pair := range [][2]string{{"out/d", "dlink"}, {"out/f", "flink"}, {"out/f", "fifo"}} {
				if err := unix.Renameat2(unix.AT_FDCWD, upper+"/"+pair[0], unix.AT_FDCWD, upper+"/"+pair[1], unix.RENAME_EXCHANGE); err != nil {
					t.Error(err)
				}
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for range 100 {
		_, err := f.Changes()
		must(t, err)
		var read strings.Builder
		if err := f.Diff(&read); err != nil {
			wantError(t, err, "changed while")
		}
		must(t, watcher.Each(func(_ string, file *os.File, _ int64) error {
			_, err := io.Copy(&read, file)
			return err
		}))
		if strings.Contains(read.String(), "SECRET") {
			t.Fatal("a link was followed")
		}
	}
}

func TestRemoveAll(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	dir := tempDir(t)
	shell(t, dir, "mkdir -p keep tree/a/b tree/wide; touch keep/f tree/a/b/f; ln -s ../keep tree/link; mkfifo tree/fifo; cd tree/wide; seq 5000 | xargs touch")
	dig(t, dir+"/tree", "d", 5000)
	shell(t, dir, "chmod 0 tree/"+strings.Repeat("d/", 32)+" tree/a/b tree/a; chmod 500 tree/wide; chmod 0 tree")
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, lowFileLimit(t)))
	must(t, vfs.RemoveAll(dir+"/tree"))
	must(t, vfs.RemoveAll(dir+"/tree"))
	must(t, vfs.RemoveAll(dir+"/no/such"))
	wantList(t, "left", strings.Fields(shell(t, dir, "find . -mindepth 1")), "./keep", "./keep/f")
}

// lowFileLimit gives a limit far below the depth of any test's tree, and
// restores the present one when the test ends.
func lowFileLimit(t *testing.T) *unix.Rlimit {
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	t.Cleanup(func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) })
	return &unix.Rlimit{Cur: 128, Max: limit.Max}
}
