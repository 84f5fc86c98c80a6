package vfs_test

import (
	"os"
	"strings"
	"testing"
	"time"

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
	for glob, want := range map[string]string{
		"out/[": "malformed", "": "malformed", "../x": "inside the workspace", "/etc/*": "inside the workspace",
		strings.Repeat("{a,b}", 11): "more than 1024 choices", strings.Repeat("a", 4097): "may have 4096",
	} {
		_, err := f.Watch([]string{glob})
		wantError(t, err, want)
	}
}

// One watcher goes by notices, where the kernel has them, and the other walks each time.
func TestWatchAmongManyFilesMissesNothingThatAWalkFinds(t *testing.T) {
	for name, mode := range map[string]vfs.Mode{"live": vfs.Live, "through": vfs.Through} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "mkdir -p out/host; echo old | tee out/host/a out/host/b").open(mode)
			globs := []string{"out/**", "late/*", "exact"}
			following, err := f.Watch(globs)
			must(t, err)
			walking, err := f.Watch(globs)
			must(t, err)
			for _, step := range []struct {
				script string
				finds  int
			}{
				{"mkdir out/many; cd out/many; seq 50 | xargs touch; ln 50 ../../outside", 50},
				{"true", 0},
				{"echo x >out/many/1; truncate -s 9 out/many/2; chmod +x out/many/3; fallocate -l 9 out/many/4; cp out/many/1 out/many/5", 5},
				{"echo x >>out/host/a", 1},
				{"echo y >>out/host/a; rm out/host/b", 1},
				{"echo again >out/host/b; echo x >outside", 2},
				{"mkdir -p out/new/deep; touch out/new/deep/f", 1},
				{"echo x >out/new/deep/f; mv out/many/6 out/new/6; rm out/many/7; mkdir out/many/7; touch out/many/7/f", 3},
				{"mkdir -p elsewhere/sub; touch elsewhere/sub/f; mv elsewhere out/brought", 1},
				{"echo x >out/brought/sub/f; touch exact", 2},
				{"mv out/brought out/renamed", 1},
				{"mv out/renamed gone; echo y >gone/sub/f; echo y >exact", 1},
				{"mkdir -p late/deep; touch late/f late/deep/f", 1},
				{"echo x | tee late/f late/deep/f; mkdir late/other; touch late/other/f", 1},
				{"for i in $(seq 9000); do : >out/many/8; : >out/many/9; done; echo last >out/many/10", 3},
				{"rm -r out; mkdir out; touch out/f", 1},
			} {
				f.sandbox(step.script)
				walking.Hasten(time.Hour)
				want := collect(t, walking)
				if wantList(t, step.script, collect(t, following), want...); len(want) != step.finds {
					t.Errorf("%s: the walk found %q", step.script, want)
				}
			}
		})
	}
}
