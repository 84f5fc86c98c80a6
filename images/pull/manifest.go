package pull

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// maxDocument bounds a manifest, an index or a configuration.
	maxDocument = 8 << 20
	maxLayers   = 256
	maxNesting  = 4
)

var errDigest = errors.New("wrong digest")

// A source has blobs. What it returns has been checked against the descriptor.
type source interface {
	manifest(context.Context, v1.Descriptor) ([]byte, error)
	config(context.Context, v1.Descriptor) ([]byte, error)
	layer(context.Context, v1.Descriptor) (io.ReadCloser, error)
}

// A manifest is an image's, or an index.
type manifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	ArtifactType  string          `json:"artifactType"`
	Manifests     []v1.Descriptor `json:"manifests"`
	Config        v1.Descriptor   `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
}

// choose follows indexes to the manifest for the platform.
func (j *job) choose(ctx context.Context, from source, data []byte) (manifest, error) {
	for range maxNesting {
		var m manifest
		if err := json.Unmarshal(data, &m); err != nil {
			return m, fmt.Errorf("its manifest is not valid: %w", err)
		}
		if m.SchemaVersion != 2 {
			return m, fmt.Errorf("its manifest has schema %d, and only 2 is supported; push it again with a current tool", m.SchemaVersion)
		}
		if m.Manifests == nil {
			return m, m.check()
		}
		d, err := j.pick(m.Manifests)
		if err != nil {
			return m, err
		}
		if data, err = from.manifest(ctx, d); err != nil {
			return m, fmt.Errorf("manifest %s: %w", short(d.Digest), err)
		}
	}
	return manifest{}, fmt.Errorf("its indexes are nested %d deep or more", maxNesting)
}

func (m manifest) check() error {
	if kind := m.Config.MediaType; kind != types.OCIConfigJSON && kind != types.DockerConfigJSON {
		return fmt.Errorf("it is not a container image, but an artifact of type %q", cmp.Or(m.ArtifactType, string(kind)))
	}
	for _, layer := range m.Layers {
		kind := string(layer.MediaType)
		if !strings.HasPrefix(kind, "application/vnd.oci.image.layer.") && !strings.HasPrefix(kind, "application/vnd.docker.image.rootfs.") ||
			strings.HasSuffix(kind, "+encrypted") {
			return fmt.Errorf("it is not a container image that can be unpacked: it has a layer of type %q", kind)
		}
	}
	return nil
}

// pick takes the first entry for the platform, or else the first that names none.
func (j *job) pick(entries []v1.Descriptor) (v1.Descriptor, error) {
	var offered []string
	for _, d := range entries {
		if d.Platform == nil || isAttestation(d) {
			continue
		}
		if p := *d.Platform; j.sameArchitecture(p) && (variant(p) == variant(j.platform) || p.Variant == "") {
			return d, nil
		}
		offered = append(offered, platformName(*d.Platform))
	}
	if i := slices.IndexFunc(entries, func(d v1.Descriptor) bool { return d.Platform == nil }); i >= 0 {
		return entries[i], nil
	}
	return v1.Descriptor{}, j.wrongPlatform(offered...)
}

func isAttestation(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.OS == "unknown" }

func (j *job) sameArchitecture(p v1.Platform) bool {
	return p.OS == j.platform.OS && p.Architecture == j.platform.Architecture
}

func variant(p v1.Platform) string {
	return cmp.Or(p.Variant, map[string]string{"amd64": "v1", "arm64": "v8", "arm": "v7"}[p.Architecture])
}

func platformName(p v1.Platform) string {
	return plain(strings.TrimSuffix(p.OS+"/"+p.Architecture+"/"+p.Variant, "/"))
}

func (j *job) wrongPlatform(offered ...string) error {
	slices.Sort(offered)
	advice := "Cordon runs only Linux images"
	if slices.ContainsFunc(offered, func(p string) bool { return strings.HasPrefix(p, "linux/") }) {
		advice = "--platform takes another, which runs only if this host can run its programs"
	}
	return fmt.Errorf("it has no image for %s (on offer: %s); %s",
		platformName(j.platform), cmp.Or(strings.Join(slices.Compact(offered), ", "), "none"), advice)
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDocument+1))
	if len(data) > maxDocument {
		return nil, fmt.Errorf("a manifest or configuration may have at most %s", Size(maxDocument))
	}
	return data, err
}

func hashOf(sum []byte) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum)} }

func digestOf(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return hashOf(sum[:])
}

func verify(got, want v1.Hash) error {
	if want.Algorithm != got.Algorithm {
		return fmt.Errorf("its digest %q is not SHA-256, the only kind supported", want)
	} else if got != want {
		return fmt.Errorf("%w: expected %s, got %s; the image is damaged or has been tampered with", errDigest, want, got)
	}
	return nil
}

func short(h v1.Hash) string { return fmt.Sprintf("%.12s", h.Hex) }
