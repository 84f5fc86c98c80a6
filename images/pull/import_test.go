package pull

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/cordon-run/cordon/images/oci/ocitest"
)

const one, two = "localhost/one:1", "localhost/two:2"

func jsonOf(value any) []byte { return must(json.Marshal(value)) }

func (s store) load(path, name string) ([]Result, error) {
	return Import(s.t.Context(), s.Store, path, name, Options{})
}

func tempFile(t *testing.T, data []byte) string {
	path := t.TempDir() + "/archive"
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

func tarOf(dir string) []byte { return must(exec.Command("tar", "-cf-", "-C", dir, ".").Output()) }

// newLayout has a sample for each label, whose text is the label.
func newLayout(t *testing.T, labels ...string) string {
	l := must(ocilayout.Write(t.TempDir(), empty.Index))
	for _, label := range labels {
		check(t, l.AppendImage(sample(t, label, ""), ocilayout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": label})))
	}
	return string(l)
}

func TestImportInEveryWrapping(t *testing.T) {
	dir := newLayout(t, one, two)
	archive := tarOf(dir)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write(archive))
	check(t, w.Close())
	fifo := t.TempDir() + "/fifo"
	check(t, syscall.Mkfifo(fifo, 0o600))
	go func() { _ = os.WriteFile(fifo, archive, 0) }() // The import fails if this does.
	for _, path := range []string{
		dir, "-", fifo, tempFile(t, archive), tempFile(t, zipped.Bytes()),
		tempFile(t, must(zstd.NewWriter(nil)).EncodeAll(archive, nil)),
	} {
		s := newStore(t)
		if results, err := Import(t.Context(), s.Store, path, "", Options{Stdin: &zipped}); err != nil || len(results) != 2 {
			t.Fatalf("%s: %+v, %v", path, results, err)
		}
		s.has(one, one)
		s.has(two, two)
	}
}

func TestRarerCompressions(t *testing.T) {
	for _, kind := range []string{"xz", "bz2"} {
		r := tar.NewReader(must(decompress(bytes.NewReader(must(os.ReadFile("testdata/layer.tar." + kind))))))
		must(r.Next())
		if got := must(io.ReadAll(r)); string(got) != kind {
			t.Errorf("%s: got %q", kind, got)
		}
	}
}

func TestImportNames(t *testing.T) {
	pinned := "localhost/app@" + must(sample(t, "", "").Digest()).String()
	for _, c := range []struct {
		labels              []string
		name, text, refusal string
	}{
		{[]string{""}, two, "", ""},
		{[]string{one}, two, one, ""},
		{[]string{one, two}, two, two, ""},
		{[]string{"1", "2"}, two, "2", ""},
		{[]string{""}, pinned, "", ""},
		{[]string{one}, pinned, "", "wrong digest"},
		{[]string{pinned}, "", "", "wrong digest"},
		{[]string{one, "2"}, "", "", "only a tag (its images: localhost/one:1, 2); name it with --name NAME:2"},
		{[]string{one, ""}, "", "", "without a name (its images: localhost/one:1, unnamed); give one with --name"},
		{[]string{"a", "b"}, two, "", "several images (a, b)"},
		{[]string{one, "localhost/Bad:1"}, "", "", "cannot name an image"},
		{nil, two, "", "it has no images"},
	} {
		s := newStore(t)
		results, err := s.load(newLayout(t, c.labels...), c.name)
		if c.refusal != "" {
			s.refused(err, c.refusal)
		} else if s.has(c.name, c.text); len(results) != 1 || len(must(s.List())) != 1 {
			t.Errorf("%+v: got %+v", c, results)
		}
	}
}

func TestImportPlatforms(t *testing.T) {
	all := index(t, "linux/s390x", host, "unknown/unknown")
	nested := must(ocilayout.Write(t.TempDir(), empty.Index))
	check(t, nested.AppendIndex(all, ocilayout.WithAnnotations(map[string]string{"io.containerd.image.name": one, "org.opencontainers.image.ref.name": "1"})))
	for path, name := range map[ocilayout.Path]string{nested: "", must(ocilayout.Write(t.TempDir(), all)): one} {
		s := newStore(t)
		must(s.load(string(path), name))
		s.has(one, host)
	}
}

// saveByHand writes what "docker save" did before version 25, or does since.
func saveByHand(image v1.Image, old bool, tags ...string) []ocitest.Entry {
	id := must(image.ConfigName()).Hex
	list := savedImage{Config: "blobs/sha256/" + id, RepoTags: tags}
	entries := []ocitest.Entry{ocitest.File("oci-layout", "{}"), ocitest.File("index.json", `{"schemaVersion": 2, "manifests": null}`)}
	if old {
		list.Config, entries = id+".json", nil
	}
	for _, layer := range must(image.Layers()) {
		hex := must(layer.DiffID()).Hex
		path := "blobs/sha256/" + hex
		entries = append(entries, ocitest.File(path, string(must(io.ReadAll(must(layer.Uncompressed()))))))
		if old {
			entries = append(entries, ocitest.Symlink(hex+"/layer.tar", "../"+path))
			path = hex + "/layer.tar"
		}
		list.Layers = append(list.Layers, path)
	}
	return append(entries, ocitest.File(list.Config, string(must(image.RawConfigFile()))), ocitest.File("manifest.json", string(jsonOf([]savedImage{list}))))
}

func TestImportFromDockerSave(t *testing.T) {
	image := sample(t, "saved", "")
	for _, old := range []bool{true, false} {
		s := newStore(t)
		untagged := tempFile(t, ocitest.Layer(t, saveByHand(image, old)...))
		_, err := s.load(untagged, "")
		s.refused(err, "give one with --name")
		results := must(s.load(tempFile(t, ocitest.Layer(t, saveByHand(image, old, one, two)...)), ""))
		if len(results) != 2 || !results[0].Fresh || !results[1].Fresh || results[0].Digest != must(image.ConfigName()).String() {
			t.Errorf("got %+v", results)
		}
		must(s.load(untagged, "word"))
		for _, name := range []string{one, two, "word"} {
			s.has(name, "saved")
		}
	}
	s, path := newStore(t), t.TempDir()+"/two.tar"
	check(t, tarball.MultiWriteToFile(path, map[name.Tag]v1.Image{must(name.NewTag(one)): image, must(name.NewTag(two)): sample(t, "other", "")}))
	must(s.load(path, ""))
	s.has(one, "saved")
	s.has(two, "other")
}

func TestBadArchives(t *testing.T) {
	image := sample(t, one, "")
	changed := func(old, text string) string {
		archive := ocitest.Layer(t, saveByHand(image, true, one)...)
		return tempFile(t, bytes.Replace(archive, []byte(old), []byte(text), 1))
	}
	withBlob := func(replace func(blob string) error) string {
		dir := newLayout(t, one)
		blob := dir + "/blobs/" + strings.Replace(layerDigest(image, 1), ":", "/", 1)
		check(t, os.Rename(blob, dir+"/../moved"))
		check(t, replace(blob))
		return dir
	}
	whole := tarOf(newLayout(t, one))
	for _, c := range []struct{ path, want string }{
		{t.TempDir(), "neither an OCI layout nor"},
		{tempFile(t, nil), "neither an OCI layout nor"},
		{"/dev/zero", "neither an OCI layout nor"},
		{tempFile(t, ocitest.Layer(t, ocitest.File("etc/passwd", ""))), "neither an OCI layout nor"},
		{tempFile(t, ocitest.Layer(t, ocitest.File("manifest.json", `{"schemaVersion": 2}`))), "neither an OCI layout nor"},
		{tempFile(t, whole[:600]), "damaged or cut short"},
		{changed(`"User":"app"`, `"User":"bad"`), "wrong digest"},
		{changed(one, two), "layer 2 of 2: its diff id: wrong digest"},
		{changed(`/layer.tar"]`, `/other.tar"]`), `other.tar" in the archive: file does not exist`},
		{withBlob(func(string) error { return nil }), "no such file"},
		{withBlob(func(blob string) error { return os.WriteFile(blob, []byte("other"), 0o600) }), "layer 2 of 2: wrong digest"},
		{withBlob(func(blob string) error { return os.Symlink("../../../moved", blob) }), "escapes"},
		{withBlob(func(blob string) error { return syscall.Mkfifo(blob, 0o600) }), "not a regular file"},
	} {
		s := newStore(t)
		_, err := s.load(c.path, "")
		s.refused(err, c.want)
	}
	s := newStore(t)
	_, err := Import(t.Context(), s.Store, "-", "", Options{Stdin: bytes.NewReader(whole), MaxSize: int64(len(whole) - 1)})
	s.refused(err, "raise it with --max-size")
	must(Import(t.Context(), s.Store, "-", "", Options{Stdin: bytes.NewReader(whole), MaxSize: int64(len(whole))}))
}

func TestImportFromASilentPipeCanBeInterrupted(t *testing.T) {
	s := newStore(t)
	r, w := io.Pipe()
	defer func() { check(t, w.Close()) }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write([]byte("x")) // Until the import reads.
		cancel()
	}()
	_, err := Import(ctx, s.Store, "-", "", Options{Stdin: r})
	s.refused(err, "context canceled")
}
