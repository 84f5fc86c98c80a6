package pull

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// saved is an archive from "docker save", which names files rather than digests.
// Its layers are verified by their diff ids.
type saved struct {
	*archive
	all []candidate
	// images are under the digests of their configurations.
	images map[v1.Hash]savedImage
}

type savedImage struct {
	Config           string
	RepoTags, Layers []string
}

// pathKey is the annotation that says where in the archive a blob is.
const pathKey = "path"

func readSaved(a *archive) (catalogue, error) {
	data, err := readList(a, "manifest.json")
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, new(manifest)) == nil { // Docker's is a list. This is a registry's, as in skopeo's "dir:".
		return nil, errNoArchive
	}
	var images []savedImage
	if err := json.Unmarshal(data, &images); err != nil {
		return nil, fmt.Errorf("its manifest.json is not valid: %w", err)
	}
	s := saved{archive: a, images: map[v1.Hash]savedImage{}}
	count := 0
	for _, img := range images {
		if len(img.RepoTags) == 0 {
			img.RepoTags = []string{""}
		}
		if count += len(img.RepoTags); count > maxImages {
			return nil, errManyImages
		}
		entry, err := s.describe(img.Config)
		if err != nil {
			return nil, fmt.Errorf("configuration %q: %w", img.Config, err)
		}
		s.images[entry.Digest] = img
		for _, tag := range img.RepoTags {
			s.all = listing(s.all, tag, entry)
		}
	}
	return s, nil
}

func (s saved) describe(config string) (v1.Descriptor, error) {
	data, err := s.read(config)
	if err != nil {
		return v1.Descriptor{}, err
	}
	d := v1.Descriptor{Digest: digestOf(data), Annotations: map[string]string{pathKey: config}}
	// Every version names the file after its digest, each in its own way.
	hex := strings.TrimPrefix(strings.TrimSuffix(path.Base(config), ".json"), "sha256:")
	if want, err := v1.NewHash("sha256:" + hex); err == nil && want != d.Digest {
		return d, verify(d.Digest, want)
	}
	err = json.Unmarshal(data, &d.Platform)
	return d, err
}

func (s saved) candidates() []candidate { return s.all }

func (s saved) image(_ context.Context, _ *job, entry v1.Descriptor) (source, image, error) {
	img := image{digest: entry.Digest, config: entry}
	for _, name := range s.images[entry.Digest].Layers {
		f, err := s.open(name)
		if err != nil {
			return nil, img, err
		}
		f.Close()
		img.layers = append(img.layers, v1.Descriptor{Size: f.Size(), Annotations: map[string]string{pathKey: name}})
	}
	return s, img, nil
}

func (s saved) config(_ context.Context, d v1.Descriptor) ([]byte, error) {
	data, err := s.read(d.Annotations[pathKey])
	if err != nil {
		return nil, err
	}
	return data, verify(digestOf(data), d.Digest)
}

func (s saved) layer(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	return s.open(d.Annotations[pathKey])
}
