// Package vm builds and keeps what a microVM boots: guest kernels, root file
// systems, and things made from them, such as snapshots.
//
// An image is a name for a recipe. A recipe gives two parts, a kernel and a
// root, each kept under the hash of what it is made from, so that images share
// them. Any number of processes may use one store at once.
package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/images/internal/cache"
	"github.com/cordon-run/cordon/images/vm/internal/debian"
)

// Base is the image that is built on first use.
const Base = "base"

// storeFormat is the version of the store's layout.
const storeFormat = 1

const (
	// ociFolder is the store of package oci.
	ociFolder = "oci"
	// compiledFolder is the wasm tier's cache.
	compiledFolder = "compiled"
)

var (
	// ErrUnknown means that no image has the name.
	ErrUnknown = errors.New("no such image")
	// ErrUnavailable means that the host lacks something that building needs.
	ErrUnavailable = debian.ErrUnavailable
)

// A Store is a folder of images.
type Store struct {
	dir                                string
	kernels, roots, initramfs, derived cache.Cache
}

// Open returns the store in dir, which is made when it is first written to.
func Open(dir string) *Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	s := &Store{dir: dir}
	s.kernels = cache.Cache{Dir: s.path("kernels")}
	s.roots = cache.Cache{Dir: s.path("roots")}
	s.initramfs = cache.Cache{Dir: s.path("initramfs")}
	s.derived = cache.Cache{Dir: s.path("derived"), ByInode: true}
	return s
}

// Dir is the folder that the store was opened in.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *Store) folder() cache.Store {
	return cache.Store{Dir: s.dir, Format: storeFormat, Neighbours: []string{"lost+found", ociFolder, compiledFolder}}
}

// A record is what the store keeps under a name.
type record struct {
	Recipe
	// KernelSum is the hash of the recipe's own kernel and modules, if it has them.
	KernelSum string `json:"kernel_sum,omitempty"`
}

func (s *Store) recordPath(name string) string { return s.path("names", name+".json") }

func (s *Store) save(ctx context.Context, r record, overwrite bool) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	unlock, err := s.folder().Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(s.recordPath(r.Name)); err == nil && !overwrite {
		return nil
	}
	return cache.Replace(s.recordPath(r.Name), append(data, '\n'))
}

// load returns a name's record. Base has one even if none is saved.
func (s *Store) load(name string) (r record, saved bool, err error) {
	if checkName(name) != nil {
		return r, false, s.unknown(name)
	}
	data, err := os.ReadFile(s.recordPath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist) && name == Base:
		return record{Recipe: Recipe{Name: Base}.normalised()}, false, nil
	case errors.Is(err, fs.ErrNotExist):
		return r, false, s.unknown(name)
	case err != nil:
		return r, false, err
	}
	err = json.Unmarshal(data, &r)
	if r.Name = name; err == nil {
		err = r.check()
	}
	if err != nil {
		return r, true, fmt.Errorf("%s is damaged (%w); run \"cordon image rm %s\" and build it again", s.recordPath(name), err, name)
	}
	return r, true, nil
}

// names lists the saved names, in order.
func (s *Store) names() []string {
	files, _ := os.ReadDir(s.path("names")) // A new store has none.
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".json"); ok && checkName(name) == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Store) unknown(name string) error {
	known := slices.Compact(slices.Sorted(slices.Values(append(s.names(), Base))))
	return fmt.Errorf("%w: %q (images: %s); build it from a recipe with \"cordon image build FILE\"", ErrUnknown, name, strings.Join(known, ", "))
}

// Recipe returns the recipe that an image is built from.
func (s *Store) Recipe(name string) (Recipe, error) {
	if _, err := s.folder().Exists(); err != nil {
		return Recipe{}, err
	}
	r, _, err := s.load(name)
	return r.Recipe, err
}
