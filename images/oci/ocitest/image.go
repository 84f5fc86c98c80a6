// Package ocitest makes OCI images for tests, and serves them on loopback.
package ocitest

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// An Entry is a member of a layer. Folders above it need no entry of their own.
type Entry struct {
	tar.Header
	Body string
}

func entry(kind byte, name string, mode int64, link, body string) Entry {
	return Entry{tar.Header{Typeflag: kind, Name: name, Mode: mode, Linkname: link, ModTime: time.Unix(1e9, 0)}, body}
}

// File has mode 0644. A whiteout is a file such as "etc/.wh.motd".
func File(name, body string) Entry { return entry(tar.TypeReg, name, 0o644, "", body) }

// Dir has mode 0755.
func Dir(name string) Entry { return entry(tar.TypeDir, name, 0o755, "", "") }

// Symlink is a symbolic link.
func Symlink(name, target string) Entry { return entry(tar.TypeSymlink, name, 0o777, target, "") }

// Hardlink is another name for target, a path from the root.
func Hardlink(name, target string) Entry { return entry(tar.TypeLink, name, 0o644, target, "") }

// HostFile is a copy of one of the host's files, with mode 0755.
func HostFile(t testing.TB, name, path string) Entry {
	t.Helper()
	body, err := os.ReadFile(path)
	check(t, err)
	return File(name, string(body)).WithMode(0o755)
}

// WithMode returns the entry with another mode.
func (e Entry) WithMode(mode int64) Entry {
	e.Mode = mode
	return e
}

// WithOwner returns the entry with another owner than root.
func (e Entry) WithOwner(uid, gid int) Entry {
	e.Uid, e.Gid = uid, gid
	return e
}

// Layer returns a tar archive of the entries.
func Layer(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		e.Size = int64(len(e.Body))
		check(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.Body)
		check(t, err)
	}
	check(t, w.Close())
	return archive.Bytes()
}

// An Image describes an image.
type Image struct {
	// Layers are tar archives, the lowest first.
	Layers           [][]byte
	Env              []string
	User, WorkingDir string
	// Platform is such as "linux/arm64", by default the host's.
	Platform string
}

// Build returns the image, with its layers compressed by gzip.
func (i Image) Build(t testing.TB) v1.Image {
	t.Helper()
	platform := &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	var err error
	if i.Platform != "" {
		platform, err = v1.ParsePlatform(i.Platform)
		check(t, err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Variant: platform.Variant,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: i.Env, User: i.User, WorkingDir: i.WorkingDir},
	})
	check(t, err)
	for _, data := range i.Layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
