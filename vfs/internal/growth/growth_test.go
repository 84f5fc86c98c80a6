package growth_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

// files maps paths to contents. An empty one stands for a deletion.
type files map[string]string

func (f files) write(b *testing.B, dir string) {
	must(b, os.MkdirAll(dir, 0o755))
	for path, content := range f {
		must(b, os.MkdirAll(filepath.Dir(dir+"/"+path), 0o755))
		if content == "" {
			must(b, syscall.Mknod(dir+"/"+path, syscall.S_IFCHR, 0))
		} else {
			must(b, os.WriteFile(dir+"/"+path, []byte(content), 0o644))
		}
	}
}

// changed opens a workspace on a repository that tracks base, with changes in its upper layer.
func changed(b *testing.B, base, changes files) *vfs.Workspace {
	top := b.TempDir()
	b.Cleanup(func() { must(b, vfs.RemoveAll(top)) })
	base.write(b, top+"/src")
	git := exec.Command("sh", "-ec", "git init -q --template=; git add --intent-to-add .")
	git.Dir = top + "/src"
	must(b, git.Run())
	must(b, os.Mkdir(top+"/state", 0o755))
	w, err := vfs.Open(vfs.Options{Dir: top + "/state", Source: top + "/src", Journal: top + "/journal", Keep: true})
	must(b, err)
	b.Cleanup(func() { must(b, w.Close()) })
	w.Settle()
	changes.write(b, w.Layers()[0].Upper())
	return w
}

// edited has n lines, each one of kinds, and changes every 20th.
func edited(n, kinds int) (base, changes files) {
	line := func(i int) string { return fmt.Sprintln("line", uint32(i*i*31+i)%uint32(kinds)) }
	return files{"f": numbered(n, line)}, files{"f": numbered(n, func(i int) string {
		if i%20 == 0 {
			return "new\n"
		}
		return line(i)
	})}
}

var shapes = []struct {
	name  string
	usual int
	make  func(size int) (base, changes files)
}{
	{"files", 200, func(n int) (base, changes files) {
		base, changes = files{}, files{}
		for i := range n { // Half are modified, and half are added in new folders.
			path := fmt.Sprintf("d%d/f%d", i/10, i)
			if changes[path] = fmt.Sprintln("new", i); i < n/2 {
				base[path] = fmt.Sprintln("old", i)
			}
		}
		return base, changes
	}},
	{"renames", 100, func(n int) (base, changes files) {
		base, changes = files{}, files{}
		for i := range n {
			from, to := fmt.Sprint("old/", i), fmt.Sprint("new/", i)
			base[from], changes[from], changes[to] = from, "", from
		}
		return base, changes
	}},
	{"bytes", 1 << 20, func(n int) (base, changes files) {
		same := strings.Repeat("\x00binary.", n/8)
		return files{"f": same + "a"}, files{"f": same + "b"}
	}},
	{"lines", 10_000, func(n int) (base, changes files) { return edited(n, 1<<31-1) }},
	{"alike-lines", 10_000, func(n int) (base, changes files) { return edited(n, 97) }},
	{"depth", 20, func(n int) (base, changes files) {
		base, changes = files{}, files{}
		for i := range n {
			path := strings.Repeat("d/", i) + "f"
			base[path], changes[path] = "old\n", "new\n"
		}
		return base, changes
	}},
}

func onEachShape(b *testing.B, work func(*testing.B, *vfs.Workspace) error) {
	for _, s := range shapes {
		measure(b, s.name, s.usual, func(b *testing.B, size int) func() {
			base, changes := s.make(size)
			w := changed(b, base, changes)
			return func() { must(b, work(b, w)) }
		})
	}
}

func BenchmarkChanges(b *testing.B) {
	onEachShape(b, func(_ *testing.B, w *vfs.Workspace) error {
		_, err := w.Changes()
		return err
	})
}

func BenchmarkDiff(b *testing.B) {
	onEachShape(b, func(_ *testing.B, w *vfs.Workspace) error { return w.Diff(io.Discard) })
}

func BenchmarkApply(b *testing.B) {
	onEachShape(b, func(_ *testing.B, w *vfs.Workspace) error {
		_, err := w.Apply(vfs.ApplyOptions{})
		return err
	})
}

func BenchmarkCheckpoint(b *testing.B) {
	onEachShape(b, func(b *testing.B, w *vfs.Workspace) error {
		_, err := w.Checkpoint(b.Context(), "", nil)
		return err
	})
}
