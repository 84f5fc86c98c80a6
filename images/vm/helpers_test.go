package vm

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/images/internal/cache"
	"github.com/cordon-run/cordon/images/vm/internal/kernel/kerneltest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// contents lists a folder, which need not be there.
func contents(dir string) []string {
	files, _ := os.ReadDir(dir)
	var names []string
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

func writeFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	check(os.WriteFile(path, data, 0o644))
	return path
}

// tool finds a program, also where an ordinary user's PATH does not look.
func tool(t testing.TB, name string) string {
	t.Helper()
	for _, place := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing", name)
	}
	t.Skipf("%s is missing", name)
	return ""
}

// realBase returns Base from the store that all test packages share.
func realBase(t testing.TB) *Image {
	tool(t, "mmdebstrap")
	dir := os.Getenv("CORDON_TEST_IMAGES")
	if dir == "" {
		dir = filepath.Join(must(os.UserCacheDir()), "cordon-test-images")
	}
	image, err := Open(dir).Use(t.Context(), Base, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(image.Release)
	return image
}

func newStore(t *testing.T) *Store { return Open(filepath.Join(t.TempDir(), "the store")) }

// cheap returns a recipe with a tiny kernel, and puts a stand-in for its root in the store.
func cheap(t *testing.T, s *Store, r Recipe, release string) Recipe {
	r.Kernel = writeFile(t, "vmlinux", kerneltest.Vmlinux(release))
	// Should a test build the root after all, this fails fast and stays on loopback.
	r.Mirror = cmp.Or(r.Mirror, "http://127.0.0.1:1")
	check(s.folder().Create(t.Context()))
	must(s.roots.Get(t.Context(), cache.Job{
		Key: record{Recipe: r.normalised()}.rootKey(),
		Fill: func(dir string) (cache.Notes, error) {
			return cache.Notes{}, writePublic(filepath.Join(dir, rootFile), []byte("a root"))
		},
	})).Release()
	return r
}

func buildCheap(t *testing.T, s *Store, name, release string, packages ...string) *Image {
	image := must(s.Build(t.Context(), cheap(t, s, Recipe{Name: name, Packages: packages}, release), BuildOptions{}))
	t.Cleanup(image.Release)
	return image
}

// mirror serves a Debian mirror that is not one.
func mirror(t *testing.T, handler http.HandlerFunc) string {
	tool(t, "mmdebstrap")
	t.Setenv("no_proxy", "127.0.0.1")
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// snapshot is a fill for Derive.
func snapshot(dir string) error {
	return errors.Join(os.Mkdir(dir+"/sub", 0o755), os.WriteFile(dir+"/sub/memory", []byte("pages"), 0o644))
}

func derive(t *testing.T, image *Image, key string) *Derived {
	d := must(image.Derive(t.Context(), key, snapshot))
	t.Cleanup(d.Release)
	return d
}
