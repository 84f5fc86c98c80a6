package vfs_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func places(l vfs.Layer) []string {
	var at []string
	for _, m := range l.Mounts {
		at = append(at, m.At)
	}
	return at
}

func TestOpenTakesAnyName(t *testing.T) {
	const odd = "a,b:c d\n\\\xff"
	f := prepare(t, "echo hi >f; chmod 750 .")
	must(t, os.Rename(f.opts.Source, f.top+"/"+odd))
	must(t, os.Symlink(odd, f.top+"/link"))
	t.Chdir(f.top)
	f.opts.Source = "link"
	f.open(vfs.Live)
	wantList(t, "mounts", places(f.Layers()[0]), vfs.Root, f.top+"/"+odd, f.top+"/link")
	wantList(t, "notes", f.Notes())
	wantList(t, "output", strings.Fields(f.sandbox("stat -c %a .; echo more >>"+f.top+"/link/f; cat f")), "750", "hi", "more")
	f.apply()
	f.host("grep -q more f")
}

func TestOpenLeavesSystemFoldersUncovered(t *testing.T) {
	f := prepare(t, "")
	f.opts.Source = "/usr"
	wantList(t, "mounts", places(f.open(vfs.Through).Layers()[0]), vfs.Root)
}

func TestOpenRefuses(t *testing.T) {
	for want, change := range map[string]func(o *vfs.Options){
		"no such file":       func(o *vfs.Options) { o.Source += "/missing" },
		"is not a folder":    func(o *vfs.Options) { o.Source += "/file" },
		"path is empty":      func(o *vfs.Options) { o.Source = "" },
		"Cordon's own state": func(o *vfs.Options) { o.Hidden = []string{o.Source + "/up/src"} },
		"not absolute":       func(o *vfs.Options) { o.Hidden = []string{"state"} },
		"unknown workspace":  func(o *vfs.Options) { o.Mode = 9 },
		"absolute path":      func(o *vfs.Options) { o.Mounts = []vfs.Folder{{Host: o.Home, Guest: "rel"}} },
		"already has":        func(o *vfs.Options) { o.Mounts = []vfs.Folder{{Host: o.Home, Guest: vfs.Root}} },
		"may have 4095":      func(o *vfs.Options) { o.Mounts = []vfs.Folder{{Host: o.Home, Guest: strings.Repeat("/a", 2048)}} },
		"neither a folder":   func(o *vfs.Options) { o.Mounts = []vfs.Folder{{Host: o.Source + "/fifo"}} },
	} {
		t.Run(want, func(t *testing.T) {
			f := prepare(t, "touch file; mkfifo fifo; ln -s .. up")
			change(&f.opts)
			_, err := vfs.Open(f.opts)
			wantError(t, err, want)
		})
	}
}

func TestEmpty(t *testing.T) {
	f := prepare(t, "").open(vfs.Empty)
	if l := f.Layers(); len(l) != 1 || l[0].Access != vfs.Scratch {
		t.Fatalf("layers: %+v", l)
	}
	f.sandbox("mkdir d; echo x >d/f; touch e; git init -q")
	f.wantChanges("added d/f", "added e")
	f.sandbox("rm -r .git")
	f.wantRoundTrip()
	_, err := f.Apply(vfs.ApplyOptions{})
	wantError(t, err, "no host folder")
}

func TestMountsAreNeverWritten(t *testing.T) {
	for _, mode := range []vfs.Mode{vfs.Live, vfs.Through} {
		f := prepare(t, "mkdir ../data; echo one >../data/f; echo two >../file")
		f.opts.Mounts = []vfs.Folder{{Host: f.top + "/data", Guest: "/data"}, {Host: f.top + "/file"}}
		f.open(mode).sandbox("grep -q one /data/f; echo x >/data/f; grep -q two " + f.top + "/file; ! echo x >" + f.top + "/file")
		f.apply()
		f.host("grep -q one ../data/f; grep -q two ../file")
	}
}

func TestHiddenPathsAreUntouchable(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "mkdir -p a/state b; echo secret >a/state/key; echo secret >b/key; touch a/f b/f")
			f.opts.Hidden = []string{f.opts.Source + "/a/state", f.opts.Source + "/b/key", f.opts.Source + "/c/policy"}
			f.open(mode).sandbox("! grep -r secret . || exit 1; rm -r a b; ln -s /tmp b; mkdir c; echo x >c/policy")
			f.wantChanges("deleted a/f", "added b", "deleted b/f")
			if strings.Contains(f.patch(), "secret") {
				t.Error("the patch shows a hidden file")
			}
			wantList(t, "held", f.apply(".").Held, "b", "c/policy")
			wantList(t, "files", strings.Fields(f.host("find . ! -type d | sort")), "./a/state/key", "./b/key")
		})
	}
}

func TestSnapshotIsAFaithfulCopy(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := prepare(t, `mkdir d closed; echo a >d/f; chmod 751 d/f; ln -s d/f l; mkfifo fifo
		truncate -s 1G sparse; echo end >>sparse; touch -d @1000000000 d/f d; chmod 555 d; chmod 0 closed`)
	f.open(vfs.Snapshot).host("echo later >d/f; touch new")
	got := f.sandbox("ls; cat l; stat -c %a:%Y d d/f; tail -c 4 sparse; test $(stat -c %b sparse) -lt 1000")
	wantList(t, "output", strings.Fields(got), "d", "l", "sparse", "a", "555:1000000000", "751:1000000000", "end")
	if notes := f.Notes(); len(notes) != 1 || !strings.Contains(notes[0], `"closed"`) {
		t.Errorf("notes: %q", notes)
	}
}

func TestMountBelowTheWorkspace(t *testing.T) {
	if rerunWithOwnMounts(t) {
		return
	}
	f := prepare(t, "")
	point := f.opts.Source + "/sub dir"
	below, err := vfs.MountsBelow(f.top)
	must(t, err)
	wantList(t, "mounts before", below)
	mountTmpfs(t, point, "")
	below, err = vfs.MountsBelow(f.top)
	must(t, err)
	wantList(t, "mounts after", below, point)
	below, err = vfs.MountsBelow(point)
	must(t, err)
	wantList(t, "mounts below the mount", below)

	f.host("echo a >'sub dir/f'")
	f.open(vfs.Live).sandbox("echo b >>'sub dir/f'; touch g")
	wantList(t, "applied", lines(f.apply().Changes), "added g", "modified sub dir/f")
	wantList(t, "file", strings.Fields(f.host("cat sub*/f")), "a", "b")

	f.host("seq 2001 | xargs touch")
	f.opts.Dir = tempDir(t)
	_, err = vfs.Open(f.opts)
	wantError(t, err, point, "2000 entries", "--snapshot")
	f.opts.Dir = tempDir(t)
	f.open(vfs.Snapshot).sandbox("test -e 2001; test -e 'sub dir/f'")
}

func TestCloseReleasesEverything(t *testing.T) {
	f := prepare(t, "mkdir d; touch d/f; "+commitAll)
	count := func() int {
		fds, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(fds)
	}
	_, err := vfs.MountsBelow("/") // It keeps one descriptor for good.
	must(t, err)
	before := count()
	f.open(vfs.Snapshot).sandbox("echo x >d/f; git commit -qam x")
	f.wantChanges("modified d/f")
	f.patch()
	f.apply()
	must(t, f.Close())
	if after := count(); after > before {
		t.Errorf("%d descriptors are open, and %d were", after, before)
	}
	if err := f.Diff(io.Discard); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Patch after Close: %v", err)
	}
}

func BenchmarkOpen(b *testing.B) {
	f := prepare(b, commitAll)
	for b.Loop() {
		b.StopTimer()
		f.opts.Dir = tempDir(b)
		b.StartTimer()
		w, err := vfs.Open(f.opts)
		must(b, err)
		must(b, w.Close())
	}
}
