package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/sandbox"
)

// sudo is the agent, under the name by which it changes user.
var sudo = images.File{Path: wire.SudoPath, Link: wire.AgentPath}

// WithImage finds the image that a Spec names, unless it is a built one: the
// host's, or an OCI image, which it has fetched if need be. It holds nothing.
func WithImage(ctx context.Context, spec sandbox.Spec, tier sandbox.Tier) (Spec, error) {
	switch isHost := spec.Image == "" || spec.Image == images.HostName; {
	case isHost && spec.Furnished:
		root := images.FurnishedHost(sudo)
		return Spec{Spec: spec, Root: root, Compose: root.Compose}, nil
	case isHost:
		return Spec{Spec: spec, Compose: images.Host}, nil
	case spec.Images == "":
		return Spec{}, fmt.Errorf("unknown image %q: Spec.Images names no folder to look in", spec.Image)
	case IsBuilt(spec) && spec.Furnished:
		return Spec{}, fmt.Errorf("the built image %q cannot be given an account with sudo; use %q or an OCI image", spec.Image, images.HostName)
	case IsBuilt(spec):
		return Spec{}, fmt.Errorf("the %s tier cannot run the image %q: it has only %q and OCI images, and images that were built need --tier %s",
			tier, spec.Image, images.HostName, sandbox.MicroVM)
	}
	store := oci.Open(spec.Images)
	image, err := store.Use(spec.Image)
	if errors.Is(err, oci.ErrUnknown) && oci.IsReference(spec.Image) && spec.Fetch != nil {
		if err = spec.Fetch(ctx, spec.Image); err == nil {
			image, err = store.Use(spec.Image)
		}
	}
	if err != nil {
		return Spec{}, err
	}
	defer image.Release()
	root, err := images.Inspect(image)
	if err == nil && spec.Furnished {
		err = root.Furnish(sudo)
	}
	if err != nil {
		return Spec{}, err
	}
	return Spec{Spec: spec, Root: root, Compose: func(o images.HostOptions) (*images.Image, error) { return compose(store, root, o) }}, nil
}

// IsBuilt reports whether a Spec names an image that is built for microVMs. It
// does not ask their store, which is too slow to start for the light binary.
func IsBuilt(spec sandbox.Spec) bool {
	if oci.IsReference(spec.Image) {
		return false
	}
	_, err := os.Lstat(filepath.Join(spec.Images, "names", spec.Image+".json"))
	return err == nil || spec.Image == "base"
}

// compose holds the image for as long as it is mounted.
func compose(store *oci.Store, root *images.Root, o images.HostOptions) (*images.Image, error) {
	held, err := store.Use(root.Name)
	if err != nil {
		return nil, err
	}
	if held.ID != root.ID {
		held.Release()
		return nil, fmt.Errorf("the image %s was replaced while the sandbox started; try again", root.Name)
	}
	image, err := root.Compose(o)
	if err != nil {
		held.Release()
		return nil, err
	}
	releaseCache := image.Release
	image.Release = func() {
		releaseCache()
		held.Release()
	}
	return image, nil
}

// ShellOf returns the Shell of a plan. Root is nil unless the image is an OCI one.
func ShellOf(root *images.Root) string {
	if root == nil {
		return ""
	}
	return cmp.Or(root.Shell, wire.NoShell)
}
