package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// maxImages bounds the names or entries that an archive lists.
const maxImages = 1000

var errManyImages = fmt.Errorf("it lists more than %d images", maxImages)

// A layout is an archive with an index.json.
type layout struct {
	*archive
	index manifest
}

func readLayout(a *archive) (catalogue, error) {
	data, err := readList(a, "index.json")
	if err != nil {
		return nil, err
	}
	l := layout{archive: a}
	if err := json.Unmarshal(data, &l.index); err != nil {
		return nil, fmt.Errorf("its index.json is not valid: %w", err)
	}
	if len(l.index.Manifests) > maxImages {
		return nil, errManyImages
	}
	return l, nil
}

func (l layout) candidates() (all []candidate) {
	for _, d := range l.index.Manifests {
		if !isAttestation(d) {
			all = listing(all, cmp.Or(d.Annotations["io.containerd.image.name"], d.Annotations["org.opencontainers.image.ref.name"]), d)
		}
	}
	return all
}

func (l layout) image(ctx context.Context, j *job, entry v1.Descriptor) (source, image, error) {
	data, err := l.manifest(ctx, entry)
	if err != nil {
		return nil, image{}, fmt.Errorf("manifest %s: %w", short(entry.Digest), err)
	}
	m, err := j.choose(ctx, l.archive, data)
	return l.archive, image{digest: entry.Digest, config: m.Config, layers: m.Layers}, err
}
