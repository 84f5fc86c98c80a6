package vfs_test

import (
	"os"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func collect(t *testing.T, wt *vfs.Watcher) []string {
	t.Helper()
	var paths []string
	must(t, wt.Each(func(path string, f *os.File, size int64) error {
		info, err := f.Stat()
		if err == nil && info.Size() != size {
			t.Errorf("%s: size %d, want %d", path, size, info.Size())
		}
		paths = append(paths, path)
		return err
	}))
	return paths
}

func TestWatch(t *testing.T) {
	for name, mode := range map[string]vfs.Mode{"live": vfs.Live, "snapshot": vfs.Snapshot, "through": vfs.Through, "empty": vfs.Empty} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "mkdir out; echo old >out/old; echo old >out/gone").open(mode)
			wt, err := f.Watch([]string{"out/**", "./*.pdf", "/workspace/dist/", "linked/*", "one/exact"})
			must(t, err)
			wantList(t, "at first", collect(t, wt))
			f.sandbox(`mkdir -p out/a dist one build; rm -f out/gone; echo 1 >out/a/b; touch out/a.b r.pdf dist/x one/exact one/r.pdf build/f
				ln -s /etc/passwd out/link; mkfifo out/fifo; ln -s /etc linked`)
			wantList(t, "created", collect(t, wt), "dist/x", "one/exact", "out/a.b", "out/a/b", "r.pdf")
			wantList(t, "unchanged", collect(t, wt))
			f.sandbox("cp -p out/a/b t; echo 2 >out/a/b; touch -r t out/a/b; mv build out/moved")
			wantList(t, "changed", collect(t, wt), "out/a/b", "out/moved/f")
		})
	}
}

func TestWatchSeesBackToBackWrites(t *testing.T) {
	f := prepare(t, "").open(vfs.Empty)
	wt, err := f.Watch([]string{"f"})
	must(t, err)
	for i := range byte(20) {
		must(t, os.WriteFile(f.Layers()[0].Source+"/f", []byte{i}, 0o644))
		wantList(t, "written", collect(t, wt), "f")
	}
}

func TestWatchRefusesBadGlobs(t *testing.T) {
	f := prepare(t, "").open(vfs.Empty)
	for glob, want := range map[string]string{"out/[": "malformed", "": "malformed", "../x": "inside the workspace", "/etc/*": "inside the workspace"} {
		_, err := f.Watch([]string{glob})
		wantError(t, err, want)
	}
}
