package pull

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cordon-run/cordon/images/internal/unpack"
	"github.com/cordon-run/cordon/images/oci"
)

// An image is what a source says of one.
type image struct {
	name   string
	digest v1.Hash
	config v1.Descriptor
	layers []v1.Descriptor
}

// A config is the part of an image's configuration that is used.
type config struct {
	v1.Platform
	RootFS v1.RootFS `json:"rootfs"`
	Config struct {
		Env              []string
		User, WorkingDir string
	} `json:"config"`
}

func (j *job) add(ctx context.Context, from source, img image) (Result, error) {
	contents, fresh, err := j.store.Add(ctx, oci.Draft{
		Name: img.name, Digest: img.digest.String(), ID: img.config.Digest.String(),
		Unpack:  func(root string) (oci.Contents, error) { return j.unpack(ctx, from, img, root) },
		Check:   func(c oci.Contents) error { return j.checkPlatform(c.Platform) },
		Waiting: func() { j.progress.say("Waiting for another process that is getting this image") },
	})
	switch {
	case errors.Is(err, unpack.ErrTooLarge):
		err = fmt.Errorf(`%w of %s; raise it with --max-size of "cordon image pull" or "import"`, err, Size(j.MaxSize))
	case errors.Is(err, unpack.ErrTooMany):
		err = fmt.Errorf(`%w of %d; raise it with --max-entries of "cordon image pull" or "import"`, err, j.MaxEntries)
	}
	return Result{Name: img.name, Digest: img.digest.String(), Contents: contents, Fresh: fresh}, err
}

// checkPlatform leaves variants to indexes, since configurations often lack them.
func (j *job) checkPlatform(name string) error {
	if p, err := v1.ParsePlatform(name); err != nil || !j.sameArchitecture(*p) {
		return j.wrongPlatform(name)
	}
	return nil
}

func (j *job) readConfig(ctx context.Context, from source, img image) (c config, err error) {
	data, err := from.config(ctx, img.config)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	switch {
	case err != nil:
		return c, fmt.Errorf("configuration %s: %w", short(img.config.Digest), err)
	case c.OS == "":
		return c, errors.New("it is not a container image: its configuration names no operating system")
	case len(c.RootFS.DiffIDs) != len(img.layers):
		return c, fmt.Errorf("it has %d layers, but its configuration lists %d", len(img.layers), len(c.RootFS.DiffIDs))
	case len(img.layers) > maxLayers:
		return c, fmt.Errorf("it has %d layers, and the limit is %d", len(img.layers), maxLayers)
	}
	// No process can be given these.
	c.Config.Env = slices.DeleteFunc(c.Config.Env, func(v string) bool { return strings.Index(v, "=") < 1 || strings.Contains(v, "\x00") })
	return c, j.checkPlatform(platformName(c.Platform))
}

func (j *job) unpack(ctx context.Context, from source, img image, root string) (oci.Contents, error) {
	c, err := j.readConfig(ctx, from, img)
	if err != nil {
		return oci.Contents{}, err
	}
	var packed int64
	for _, layer := range img.layers {
		if layer.Size < 0 || layer.Size > j.MaxSize-packed {
			return oci.Contents{}, fmt.Errorf("it %w", unpack.ErrTooLarge)
		}
		packed += layer.Size
	}
	j.progress.expect(packed)
	tree, err := unpack.New(root, unpack.Limits{Bytes: j.MaxSize, Entries: j.MaxEntries})
	if err != nil {
		return oci.Contents{}, err
	}
	defer tree.Close()
	err = eachLayer(ctx, from, img.layers, func(ctx context.Context, i int, blob io.Reader) error {
		j.progress.say("Unpacking layer %d of %d (%s)", i+1, len(img.layers), Size(img.layers[i].Size))
		return apply(ctx, tree, blob, c.RootFS.DiffIDs[i])
	})
	if err != nil {
		return oci.Contents{}, err
	}
	size, err := tree.Finish()
	return oci.Contents{
		Platform: platformName(c.Platform), Size: size, Owned: tree.Owned,
		Env: c.Config.Env, User: c.Config.User, WorkingDir: c.Config.WorkingDir,
	}, err
}

func apply(ctx context.Context, tree *unpack.Tree, blob io.Reader, diffID v1.Hash) error {
	layer, err := decompress(blob)
	if err != nil {
		return err
	}
	defer layer.Close()
	sum := sha256.New()
	if err := tree.Apply(ctx, io.TeeReader(layer, sum)); err != nil {
		return err
	}
	if err := verify(hashOf(sum.Sum(nil)), diffID); err != nil {
		return fmt.Errorf("its diff id: %w", err)
	}
	return nil
}
