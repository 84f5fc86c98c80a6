package pull

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/cordon-run/cordon/images/oci/ocitest"
)

const host = "linux/" + runtime.GOARCH

func layerDigest(image v1.Image, i int) string {
	return must(image.Manifest()).Layers[i].Digest.String()
}

func countBlobs(r *ocitest.Registry) *atomic.Int32 {
	var n atomic.Int32
	r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/blobs/") {
			n.Add(1)
		}
		next.ServeHTTP(w, req)
	})
	return &n
}

func TestPullAndPullAgain(t *testing.T) {
	r, s, image := ocitest.NewRegistry(t), newStore(t), sample(t, "one", "")
	ref, blobs := r.Push(t, "team/app:1", image), countBlobs(r)
	var progress strings.Builder
	result, err := s.pull(ref, Options{Progress: &progress})
	check(t, err)
	if !result.Fresh || result.Name != ref || result.Digest != must(image.Digest()).String() || result.Platform != host || result.Size != 3 {
		t.Errorf("got %+v", result)
	}
	if text := progress.String(); !strings.Contains(text, "Downloaded ") || !strings.Contains(text, "Unpacking layer 2 of 2") {
		t.Errorf("the progress was %q", text)
	}
	s.has(ref, "one")
	pinned := r.Host + "/team/app@" + result.Digest
	s.has(pinned, "one")
	for _, again := range []string{ref, pinned, r.Push(t, "other:2", image)} {
		if result, err := s.pull(again, Options{}); err != nil || result.Fresh != strings.Contains(again, "other") || blobs.Load() != 3 {
			t.Errorf("%s: %+v, %v, after %d blobs", again, result, err, blobs.Load())
		}
	}
	r.Push(t, "team/app:1", sample(t, "two", ""))
	must(s.pull(ref, Options{}))
	s.has(ref, "two")
	s.has(pinned, "one")
}

func TestCompressions(t *testing.T) {
	r, s := ocitest.NewRegistry(t), newStore(t)
	for text, compress := range map[string]func([]byte) v1.Layer{
		"plain": func(data []byte) v1.Layer { return static.NewLayer(data, types.OCIUncompressedLayer) },
		"zstd": func(data []byte) v1.Layer {
			return must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
				tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd)))
		},
	} {
		layer := compress(ocitest.Layer(t, ocitest.File("BZh looks compressed", ""), ocitest.File("which", text)))
		ref := r.Push(t, "app:"+text, must(mutate.AppendLayers(sample(t, "gzip", ""), layer)))
		must(s.pull(ref, Options{}))
		s.has(ref, text)
	}
}

func TestPlatforms(t *testing.T) {
	r, s := ocitest.NewRegistry(t), newStore(t)
	ref := r.Push(t, "app:all", index(t, "unknown/unknown", "windows/"+runtime.GOARCH, host+"/v99", "linux/arm/v6", "linux/arm/v7", host))
	_, err := s.pull(ref, Options{Platform: "linux/s390x"})
	s.refused(err, "no image for linux/s390x (on offer: linux/a")
	s.refused(err, "linux/arm/v6, linux/arm/v7, ")
	for platform, want := range map[string]string{"": host, "linux/arm": "linux/arm/v7", "linux/arm/v6": "linux/arm/v6", host + "/v99": host + "/v99"} {
		must(s.pull(ref, Options{Platform: platform}))
		s.has(ref, want)
	}
	foreign := r.Push(t, "app:foreign", sample(t, "foreign", "linux/s390x"))
	must(s.pull(foreign, Options{Platform: "linux/s390x"}))
	if _, err := s.pull(foreign, Options{}); err == nil {
		t.Error("an image for another platform passed because the store had it")
	}
}

func TestBadImages(t *testing.T) {
	r, good := ocitest.NewRegistry(t), sample(t, "good", "")
	with := func(layer []byte, kind types.MediaType) v1.Image {
		return must(mutate.AppendLayers(good, static.NewLayer(layer, kind)))
	}
	bomb := ocitest.Image{Layers: [][]byte{ocitest.Layer(t, ocitest.File("zeros", strings.Repeat("\x00", 2<<20)))}}.Build(t)
	for want, c := range map[string]struct {
		image v1.Image
		Options
	}{
		`layer 3 of 3: "../\x1b[2J": points outside`:         {image: with(ocitest.Layer(t, ocitest.File("../\x1b[2J", "")), types.OCILayer)},
		"layer 3 of 3: read its tar archive":                 {image: with([]byte("no archive"), types.OCILayer)},
		`a layer of type "application/wasm"`:                 {image: with([]byte("\x00asm"), "application/wasm")},
		`an artifact of type "application/x.chart"`:          {image: mutate.ConfigMediaType(good, "application/x.chart")},
		"(on offer: windows/amd64); Cordon runs only Linux":  {image: sample(t, "", "windows/amd64")},
		"(on offer: linux/s390x); --platform":                {image: sample(t, "", "linux/s390x")},
		`"zeros": unpacks past the size limit of 1 MiB; rai`: {bomb, Options{MaxSize: 1 << 20}},
		"it unpacks past the size limit of 10 B":             {good, Options{MaxSize: 10}},
		"past the limit on entries of 4; raise it":           {good, Options{MaxEntries: 4}},
	} {
		s := newStore(t)
		_, err := s.pull(r.Push(t, "app:bad", c.image), c.Options)
		s.refused(err, want)
	}
	must(newStore(t).pull(r.Push(t, "app:bomb", bomb), Options{MaxSize: 3 << 20, MaxEntries: 1}))
}

func TestTampering(t *testing.T) {
	r, all := ocitest.NewRegistry(t), index(t, host)
	tagged := r.Push(t, "app:1", all)
	pinned := r.Host + "/app@" + must(all.Digest()).String()
	inner := must(all.IndexManifest()).Manifests[0].Digest
	image := must(all.Image(inner))
	for _, c := range []struct{ ref, path, want string }{
		{tagged, "manifests/1", "its manifest: wrong digest"},
		{pinned, must(all.Digest()).Hex, "its manifest: wrong digest"},
		{tagged, inner.Hex, "manifest " + short(inner) + ": wrong digest"},
		{tagged, must(image.ConfigName()).Hex, "configuration " + short(must(image.ConfigName())) + ": wrong digest"},
		{tagged, layerDigest(image, 1), "layer 2 of 2: wrong digest: expected " + layerDigest(image, 1)},
	} {
		r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, req)
			if strings.HasSuffix(req.URL.Path, c.path) {
				answer.Body.Bytes()[5] ^= 1
			}
			if c.ref == tagged {
				w.Header().Set("Docker-Content-Digest", answer.Header().Get("Docker-Content-Digest"))
			}
			_, _ = answer.Body.WriteTo(w)
		})
		s := newStore(t)
		_, err := s.pull(c.ref, Options{})
		s.refused(err, c.want)
	}
	r.Intercept(nil)
	must(newStore(t).pull(pinned, Options{}))
}

type rawManifest struct{ *v1.Manifest }

func (m rawManifest) RawManifest() ([]byte, error)        { return jsonOf(m.Manifest), nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return m.Manifest.MediaType, nil }

// The store keeps images under their configurations, so a manifest must not pair one with other layers.
func TestLayersMustBeThoseOfTheConfiguration(t *testing.T) {
	r, good, evil := ocitest.NewRegistry(t), sample(t, "good", ""), sample(t, "evil", "")
	r.Push(t, "app:good", good)
	r.Push(t, "app:evil", evil)
	m := must(evil.Manifest()).DeepCopy()
	m.Config = must(good.Manifest()).Config
	s := newStore(t)
	_, err := s.pull(r.Push(t, "app:mixed", rawManifest{m}), Options{})
	s.refused(err, "layer 2 of 2: its diff id: wrong digest")
	m.Layers = m.Layers[:1]
	_, err = s.pull(r.Push(t, "app:short", rawManifest{m}), Options{})
	s.refused(err, "1 layers, but its configuration lists 2")
}

func TestLayersDownloadTogether(t *testing.T) {
	r, s, image := ocitest.NewRegistry(t), newStore(t), sample(t, "x", "")
	ref, second := r.Push(t, "app:1", image), make(chan struct{})
	r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, layerDigest(image, 1)) {
			close(second)
		} else if strings.HasSuffix(req.URL.Path, layerDigest(image, 0)) {
			select {
			case <-second:
			case <-time.After(30 * time.Second):
				t.Error("the second layer waits for the first")
			}
		}
		next.ServeHTTP(w, req)
	})
	must(s.pull(ref, Options{}))
	s.has(ref, "x")
}

func TestConcurrentPullsDownloadOnce(t *testing.T) {
	r, s := ocitest.NewRegistry(t), newStore(t)
	ref, blobs := r.Push(t, "app:1", sample(t, "x", "")), countBlobs(r)
	var pulls sync.WaitGroup
	for range 6 {
		pulls.Go(func() {
			if _, err := s.pull(ref, Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	pulls.Wait()
	if s.has(ref, "x"); blobs.Load() != 3 {
		t.Errorf("%d blobs were downloaded", blobs.Load())
	}
}

func TestInterruptedPull(t *testing.T) {
	r, s, image := ocitest.NewRegistry(t), newStore(t), sample(t, "x", "")
	ref, reason := r.Push(t, "app:1", image), errors.New("called off")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, layerDigest(image, 1)) {
			cancel(reason)
			<-req.Context().Done()
		}
		next.ServeHTTP(w, req)
	})
	_, err := Pull(ctx, s.Store, ref, Options{})
	if s.refused(err, "called off"); !errors.Is(err, reason) {
		t.Errorf("%v does not wrap its cause", err)
	}
}

func TestATagThatMovesToAStoredImageIsFresh(t *testing.T) {
	r, s := ocitest.NewRegistry(t), newStore(t)
	must(s.pull(r.Push(t, "app:2", sample(t, "2", "")), Options{}))
	must(s.pull(r.Push(t, "app:latest", sample(t, "1", "")), Options{}))
	ref := r.Push(t, "app:latest", sample(t, "2", ""))
	for _, want := range []bool{true, false} {
		if result := must(s.pull(ref, Options{})); result.Fresh != want {
			t.Errorf("got %+v, want Fresh to be %v", result, want)
		}
	}
	s.has(ref, "2")
}
