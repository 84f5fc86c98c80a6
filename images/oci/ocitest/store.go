package ocitest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/cordon-run/cordon/images/internal/cache"
	"github.com/cordon-run/cordon/images/internal/unpack"
	"github.com/cordon-run/cordon/images/oci"
)

// TempDir is t.TempDir for a store, whose images may have read-only folders.
func TempDir(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() { check(t, cache.RemoveAll(dir)) })
	return dir
}

// Put unpacks an image straight into a store.
func Put(t testing.TB, store *oci.Store, name string, image Image) {
	t.Helper()
	sum := sha256.New()
	check(t, json.NewEncoder(sum).Encode(image))
	id := fmt.Sprintf("sha256:%x", sum.Sum(nil))
	_, _, err := store.Add(t.Context(), oci.Draft{Name: name, Digest: id, ID: id, Unpack: func(root string) (oci.Contents, error) {
		tree, err := unpack.New(root, unpack.Limits{Bytes: 4 << 30, Entries: 1 << 20})
		if err != nil {
			return oci.Contents{}, err
		}
		defer tree.Close()
		for _, layer := range image.Layers {
			if err := tree.Apply(t.Context(), bytes.NewReader(layer)); err != nil {
				return oci.Contents{}, err
			}
		}
		c := oci.Contents{Platform: "linux/" + runtime.GOARCH, Env: image.Env, User: image.User, WorkingDir: image.WorkingDir, Owned: tree.Owned}
		c.Size, err = tree.Finish()
		return c, err
	}})
	check(t, err)
}
