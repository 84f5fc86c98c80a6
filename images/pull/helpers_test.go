package pull

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
)

// noProxy is where a request for anything but loopback would end.
const noProxy = "http://127.0.0.1:1"

func TestMain(m *testing.M) {
	for _, name := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE"} {
		_ = os.Setenv(name, "/nonexistent")
	}
	for name, value := range map[string]string{"HTTP_PROXY": noProxy, "HTTPS_PROXY": noProxy, "NO_PROXY": "direct.test"} {
		_ = os.Setenv(name, value)
	}
	firstPause = time.Millisecond
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for what only a mistake in a test can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sample is an image whose file "which" has the text.
func sample(t *testing.T, text, platform string) v1.Image {
	return ocitest.Image{Platform: platform, Env: []string{"A=b", "broken"}, User: "app", WorkingDir: "/srv", Layers: [][]byte{
		ocitest.Layer(t, ocitest.File("gone", ""), ocitest.Dir("ro").WithMode(0o555), ocitest.File("ro/f", "")),
		ocitest.Layer(t, ocitest.File(".wh.gone", ""), ocitest.File("which", text)),
	}}.Build(t)
}

// index has a sample for each platform, whose text is the platform.
func index(t *testing.T, platforms ...string) (all v1.ImageIndex) {
	all = empty.Index
	for _, p := range platforms {
		all = mutate.AppendManifests(all, mutate.IndexAddendum{Add: sample(t, p, p), Descriptor: v1.Descriptor{Platform: must(v1.ParsePlatform(p))}})
	}
	return all
}

type store struct {
	*oci.Store
	t   *testing.T
	dir string
}

func newStore(t *testing.T) store {
	dir := ocitest.TempDir(t)
	return store{oci.Open(dir), t, dir}
}

func (s store) pull(ref string, o Options) (Result, error) {
	return Pull(s.t.Context(), s.Store, ref, o)
}

// has checks that name is the sample with the text.
func (s store) has(name, text string) {
	s.t.Helper()
	image, err := s.Use(name)
	check(s.t, err)
	defer image.Release()
	if got, err := os.ReadFile(image.Root + "/which"); string(got) != text {
		s.t.Errorf("%s is %q (%v), want %q", name, got, err, text)
	}
	if _, err := os.Stat(image.Root + "/gone"); err == nil {
		s.t.Errorf("%s has a deleted file", name)
	}
	if strings.Join(image.Env, " ") != "A=b" || image.User != "app" || image.WorkingDir != "/srv" || image.Owned != (os.Geteuid() == 0) {
		s.t.Errorf("got %+v", image)
	}
}

// refused checks an error, and that the store is still empty.
func (s store) refused(err error, want string) {
	s.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		s.t.Errorf("got %v, want %q", err, want)
	}
	check(s.t, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, s.dir); !slices.Contains([]string{"", "/oci", "/oci/format", "/oci/roots"}, name) {
			s.t.Errorf("%s is left after %q", name, want)
		}
		return err
	}))
}
