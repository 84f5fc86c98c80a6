package oci_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, store *oci.Store, name, text string) {
	t.Helper()
	ocitest.Put(t, store, name, ocitest.Image{Layers: [][]byte{
		ocitest.Layer(t, ocitest.File("which", text), ocitest.Dir("closed").WithMode(0), ocitest.File("closed/f", "").WithMode(0)),
	}})
}

func use(t *testing.T, store *oci.Store, name string) *oci.Image {
	t.Helper()
	image, err := store.Use(name)
	check(t, err)
	t.Cleanup(image.Release)
	return image
}

func which(image *oci.Image) string {
	data, _ := os.ReadFile(image.Root + "/which")
	return string(data)
}

func TestFilesStayWhileTheyAreUsedOrNamed(t *testing.T) {
	dir := ocitest.TempDir(t)
	store := oci.Open(dir)
	put(t, store, "app", "old")
	old := use(t, store, "docker.io/library/app:latest")
	put(t, store, "app", "new")
	put(t, store, "other:1", "new")
	if freed, err := store.Remove(t.Context(), "app"); err != nil || freed != (oci.Freed{InUse: 1}) || which(old) != "old" {
		t.Errorf("got %+v, %v, %q", freed, err, which(old))
	}
	old.Release()
	if freed, err := store.Prune(t.Context()); err != nil || freed.Bytes == 0 || which(old) != "" {
		t.Errorf("got %+v, %v, %q", freed, err, which(old))
	}
	other := use(t, store, "other:1")
	if other.Release(); which(other) != "new" {
		t.Error("an image went with one of its two names")
	}
	_, err := store.Remove(t.Context(), "other:1")
	check(t, err)
	if left, _ := filepath.Glob(dir + "/oci/*/*"); len(left) > 0 {
		t.Errorf("left: %q", left)
	}
	if info, err := os.Stat(dir + "/oci"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the store is not private: %v, %v", info, err)
	}
}

func TestUnknownNames(t *testing.T) {
	dir := ocitest.TempDir(t) + "/images"
	store := oci.Open(dir)
	_, err := store.Use("python:3.13")
	if _, made := os.Stat(dir); !errors.Is(err, oci.ErrUnknown) || made == nil {
		t.Errorf("got %v, or the store was made", err)
	}
	put(t, store, "alpine", "")
	put(t, store, "python:3.12", "")
	const want = `"python:3.13" (nearest in the store: python:3.12, alpine:latest); get it with "cordon image pull python:3.13"`
	if _, err := store.Use("python:3.13"); !errors.Is(err, oci.ErrUnknown) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestUseWhileANameMoves(t *testing.T) {
	store := oci.Open(ocitest.TempDir(t))
	put(t, store, "app", "first")
	stop, failed := make(chan struct{}), make(chan error)
	go func() {
		for {
			image, err := store.Use("app")
			if err == nil {
				if which(image) == "" {
					err = errors.New("its files are gone")
				}
				image.Release()
			}
			select {
			case <-stop:
			default:
				if err == nil {
					continue
				}
			}
			failed <- err
			return
		}
	}()
	for i := range 8 {
		put(t, store, "app", fmt.Sprint(i))
	}
	close(stop)
	check(t, <-failed)
}

func TestDamage(t *testing.T) {
	dir := ocitest.TempDir(t)
	store := oci.Open(dir)
	put(t, store, "app", "x")
	image := use(t, store, "app")
	image.Release()
	check(t, os.Rename(image.Root, dir+"/moved"))
	if _, err := store.Use("app"); !errors.Is(err, oci.ErrUnknown) || !strings.Contains(err.Error(), "are lost") {
		t.Errorf("got %v", err)
	}
	put(t, store, "app", "x")
	if which(use(t, store, "app")) != "x" {
		t.Error("adding it again did not mend it")
	}

	settings := filepath.Dir(use(t, store, "app").Root) + "/image.json"
	was, err := os.Stat(settings)
	check(t, err)
	check(t, errors.Join(os.WriteFile(settings, make([]byte, was.Size()), 0o644), os.Chtimes(settings, was.ModTime(), was.ModTime())))
	put(t, store, "app", "x")

	names, _ := filepath.Glob(dir + "/oci/names/*")
	check(t, os.WriteFile(names[0], []byte("{"), 0o600))
	put(t, store, "sound", "y")
	if infos, err := store.List(); len(infos) != 1 || !strings.Contains(fmt.Sprint(err), "is damaged") {
		t.Errorf("got %+v, %v", infos, err)
	}
	_, err = store.Prune(t.Context())
	check(t, err)
	if infos, err := store.List(); len(infos) != 1 || err != nil {
		t.Errorf("got %+v, %v", infos, err)
	}
}

func TestOtherFormatsAndFoldersAreLeftAlone(t *testing.T) {
	for file, want := range map[string]string{"format": "upgrade Cordon", "notes": "is not an image store"} {
		dir := t.TempDir()
		check(t, os.Mkdir(dir+"/oci", 0o755))
		check(t, os.WriteFile(dir+"/oci/"+file, []byte("2\n"), 0o600))
		if _, err := oci.Open(dir).Scratch(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHardLinksAreFreedOnce(t *testing.T) {
	const size = 1 << 20
	store := oci.Open(ocitest.TempDir(t))
	ocitest.Put(t, store, "app", ocitest.Image{Layers: [][]byte{
		ocitest.Layer(t, ocitest.File("a", strings.Repeat("x", size)), ocitest.Hardlink("b", "a"), ocitest.Hardlink("c", "a")),
	}})
	if freed, err := store.Remove(t.Context(), "app"); err != nil || freed.Bytes < size || freed.Bytes >= 2*size {
		t.Errorf("got %+v, %v", freed, err)
	}
}
