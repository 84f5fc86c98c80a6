package vm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/images/vm/internal/kernel/kerneltest"
)

func TestUnknownImage(t *testing.T) {
	s := newStore(t)
	_, err := s.Use(t.Context(), "node", nil)
	if !errors.Is(err, ErrUnknown) || exists(s.dir) {
		t.Errorf("got %v; the store exists: %v", err, exists(s.dir))
	}
	buildCheap(t, s, "tools", "6.1")
	for _, name := range []string{"node", "../names/tools", ""} {
		_, err := s.Use(t.Context(), name, nil)
		wantError(t, err, ErrUnknown.Error(), `"`+name+`"`, "base, tools", "cordon image build")
	}
}

func TestUseFindsWhatWasBuilt(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	s := newStore(t)
	built := must(s.Build(t.Context(), cheap(t, s, Recipe{Name: "a", Env: []string{"A=b"}}, "6.1"), BuildOptions{}))
	built.Release()

	t.Setenv("PATH", "")
	var progress strings.Builder
	used := must(Open(s.dir).Use(t.Context(), "a", &progress))
	defer used.Release()
	if used.ID != built.ID || used.KernelRelease != "6.1" || !slices.Equal(used.Env, []string{"A=b"}) || progress.Len() > 0 {
		t.Errorf("got %+v after %q", used, progress.String())
	}
	for path, want := range map[string]fs.FileMode{
		s.dir: 0o700, s.roots.Dir: 0o755, filepath.Dir(used.Root): 0o755, used.Root: 0o444, used.Kernel: 0o444,
	} {
		if got := must(os.Stat(path)).Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
	}
}

func TestImagesShareParts(t *testing.T) {
	s := newStore(t)
	a := buildCheap(t, s, "a", "6.1", "jq", "bc")
	sameRoot := buildCheap(t, s, "b", "6.2", "bc", "jq", "jq", "git")
	sameKernel := buildCheap(t, s, "c", "6.1", "jq")
	if sameRoot.Root != a.Root || sameRoot.Kernel == a.Kernel || sameKernel.Kernel != a.Kernel || sameKernel.Root == a.Root {
		t.Errorf("got\n%+v\n%+v\n%+v", a, sameRoot, sameKernel)
	}
}

func TestAnImageIsCurrentUntilItChanges(t *testing.T) {
	for name, change := range map[string]func(*Store, *Image){
		"another kernel": func(s *Store, _ *Image) { buildCheap(t, s, "a", "6.2") },
		"another root":   func(s *Store, _ *Image) { buildCheap(t, s, "a", "6.1", "jq") },
		"damage":         func(_ *Store, image *Image) { check(os.Remove(image.Root)) },
		"another environment": func(s *Store, _ *Image) {
			must(s.Build(t.Context(), cheap(t, s, Recipe{Name: "a", Env: []string{"A=b"}}, "6.1"), BuildOptions{})).Release()
		},
	} {
		s := newStore(t)
		image := buildCheap(t, s, "a", "6.1")
		before := image.Current()
		if change(s, image); !before || image.Current() {
			t.Errorf("%s: current before: %v, and after: %v", name, before, image.Current())
		}
	}
}

func TestUseKernelLeavesTheRootAlone(t *testing.T) {
	s := newStore(t)
	base := buildCheap(t, s, Base, "6.1")
	check(os.RemoveAll(s.roots.Dir))
	image := must(s.UseKernel(t.Context(), nil))
	defer image.Release()
	if image.Kernel != base.Kernel || image.Root != "" || exists(s.roots.Dir) {
		t.Errorf("got %+v", image)
	}
}

var damage = map[string]func(path string){
	"removed":   func(path string) { check(os.Remove(path)) },
	"truncated": func(path string) { check(errors.Join(os.Chmod(path, 0o644), os.Truncate(path, 2))) },
	"overwritten": func(path string) {
		check(errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, make([]byte, must(os.Stat(path)).Size()), 0)))
	},
}

func TestDamagedPartIsRebuilt(t *testing.T) {
	for how, spoil := range damage {
		s := newStore(t)
		old := buildCheap(t, s, "a", "6.1")
		old.Release()
		spoil(old.Kernel)
		if infos := must(s.List()); infos[0].ID != "" {
			t.Errorf("%s: listed as whole: %+v", how, infos)
		}
		image := must(s.Use(t.Context(), "a", nil))
		image.Release()
		if !slices.Equal(must(os.ReadFile(image.Kernel)), kerneltest.Vmlinux("6.1")) || image.Root != old.Root || exists(filepath.Dir(old.Kernel)) {
			t.Errorf("%s: got %+v", how, image)
		}
	}
}

func TestLostKernelIsNotReplacedByAnother(t *testing.T) {
	s := newStore(t)
	check(os.Remove(buildCheap(t, s, "a", "6.1").Kernel))
	source := must(s.Recipe("a")).Kernel
	check(os.WriteFile(source, kerneltest.Vmlinux("6.2"), 0))
	_, err := s.Use(t.Context(), "a", nil)
	wantError(t, err, source, "changed", "cordon image build")
}

func TestStoreMayFirstHaveOCIImages(t *testing.T) {
	s := Open(t.TempDir())
	ocitest.Put(t, oci.Open(s.Dir()), "app", ocitest.Image{})
	check(s.folder().Create(t.Context()))
	must(s.Prune(t.Context(), true))
	must(oci.Open(s.Dir()).Use("app")).Release()
}

func TestForeignFolderIsRefused(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"format", "2\n", "has format 2"},
		{"format", "A4", "names no format"},
		{"notes.txt", "", "is not an image store"},
	} {
		s := Open(filepath.Dir(writeFile(t, c.file, []byte(c.text))))
		_, err := s.Use(t.Context(), Base, nil)
		wantError(t, err, s.dir, c.want)
		if _, err := s.Prune(t.Context(), true); c.file == "format" {
			wantError(t, err, c.want)
		}
		if got := contents(s.dir); !slices.Equal(got, []string{c.file}) {
			t.Errorf("the folder now has %q", got)
		}
	}
}

func TestDamagedRecordCanBeRemoved(t *testing.T) {
	s := newStore(t)
	buildCheap(t, s, "a", "6.1")
	buildCheap(t, s, "b", "6.1")
	check(os.WriteFile(s.recordPath("a"), []byte(`{"suite": "--help"}`), 0))
	_, err := s.Use(t.Context(), "a", nil)
	wantError(t, err, "is damaged", "cordon image rm a")
	if infos, err := s.List(); len(infos) != 1 || err == nil {
		t.Errorf("listed %+v, %v", infos, err)
	}
	must(s.Remove(t.Context(), "a"))
	if infos := must(s.List()); len(infos) != 1 {
		t.Errorf("listed %+v", infos)
	}
}

func TestRemove(t *testing.T) {
	s := newStore(t)
	a, b := buildCheap(t, s, "a", "6.1"), buildCheap(t, s, "b", "6.2")
	ofA, ofB := derive(t, a, "k"), derive(t, b, "k")
	for _, release := range []func(){a.Release, b.Release, ofA.Release, ofB.Release} {
		release()
	}
	freed := must(s.Remove(t.Context(), "a"))
	if freed.Bytes == 0 || freed.InUse != 0 || exists(a.Kernel) || exists(ofA.Dir) {
		t.Errorf("freed %+v, and left %q and %q", freed, contents(s.kernels.Dir), contents(s.derived.Dir))
	}
	if !exists(b.Kernel) || !exists(b.Root) || !exists(ofB.Dir) {
		t.Error("another image lost files")
	}
	for _, name := range []string{"a", Base} {
		if _, err := s.Remove(t.Context(), name); !errors.Is(err, ErrUnknown) {
			t.Errorf("removing %s: %v", name, err)
		}
	}
}

func TestWhatIsInUseStays(t *testing.T) {
	s := newStore(t)
	image := buildCheap(t, s, "a", "6.1")
	d := derive(t, image, "k")
	initramfs := must(image.Initramfs(t.Context(), writeFile(t, "agent", []byte("a")), nil))
	removed, pruned := must(s.Remove(t.Context(), "a")), must(s.Prune(t.Context(), true))
	if want := (Freed{InUse: 4}); removed != want || pruned != want {
		t.Errorf("got %+v and %+v, want %+v", removed, pruned, want)
	}
	for _, path := range []string{image.Kernel, image.Root, initramfs, d.Dir + "/sub/memory"} {
		if !exists(path) {
			t.Errorf("%s is gone", path)
		}
	}
	image.Release()
	d.Release()
	must(s.Prune(t.Context(), false))
	for _, dir := range []string{s.kernels.Dir, s.roots.Dir, s.initramfs.Dir, s.derived.Dir} {
		if left := contents(dir); len(left) > 0 {
			t.Errorf("%s still has %q", dir, left)
		}
	}
}

func TestPruneGoesByLastUse(t *testing.T) {
	s := newStore(t)
	image := buildCheap(t, s, "a", "6.1")
	idle, usedAgain := derive(t, image, "idle"), derive(t, image, "used again")
	then := time.Now().Add(-keepUnused - time.Hour)
	for _, d := range []*Derived{idle, usedAgain} {
		d.Release()
		check(os.Chtimes(d.Dir, then, then))
	}
	derive(t, image, "used again").Release()
	image.Release()

	must(s.Prune(t.Context(), false))
	if exists(idle.Dir) || !exists(usedAgain.Dir) || must(s.List())[0].DerivedSize == 0 {
		t.Errorf("left %q", contents(s.derived.Dir))
	}
	must(s.Prune(t.Context(), true))
	if info := must(s.List())[0]; exists(usedAgain.Dir) || info.ID != image.ID || info.DerivedSize != 0 {
		t.Errorf("left %q and %+v", contents(s.derived.Dir), info)
	}
}

func BenchmarkUse(b *testing.B) {
	s := realBase(b).store
	for b.Loop() {
		must(s.Use(b.Context(), Base, nil)).Release()
	}
}
