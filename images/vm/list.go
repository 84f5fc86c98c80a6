package vm

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// Info describes an image in the store.
type Info struct {
	Name string `json:"name"`
	// ID is empty if a part is lost or has changed, and so will be built on the next use.
	ID            string `json:"id"`
	KernelRelease string `json:"kernel_release"`
	// Size counts the kernel and the root, though other images may share them.
	Size int64 `json:"size_bytes"`
	// DerivedSize counts the folders that Derive has made from them.
	DerivedSize int64 `json:"snapshots_bytes"`
	// Built is when the newer part was made.
	Built  time.Time `json:"built,omitzero"`
	Recipe Recipe    `json:"recipe"`
}

// List describes the images, in the order of their names. If it cannot read
// some, it returns the others with the error.
func (s *Store) List() ([]Info, error) {
	if ok, err := s.folder().Exists(); !ok {
		return nil, err
	}
	derived, err := s.derived.Folders()
	var infos []Info
	for _, name := range s.names() {
		r, saved, failure := s.load(name)
		if failure == nil && saved {
			infos = append(infos, s.describe(r, derived))
		} else if !errors.Is(failure, ErrUnknown) { // That one was removed just now.
			err = errors.Join(err, failure)
		}
	}
	return infos, err
}

func (s *Store) describe(r record, derived []cache.Folder) Info {
	info := Info{Name: r.Name, Recipe: r.Recipe}
	var parts []string
	add := func(c cache.Cache, key string) {
		part := c.Find(key)
		if part == nil {
			return
		}
		defer part.Release()
		parts = append(parts, part.ID())
		info.KernelRelease = cmp.Or(info.KernelRelease, part.KernelRelease)
		info.Size += c.Size(part.ID())
		if part.Made.After(info.Built) {
			info.Built = part.Made
		}
	}
	add(s.kernels, r.kernelKey())
	add(s.roots, r.rootKey())
	if len(parts) < 2 {
		return info
	}
	info.ID = imageID(parts)
	for _, folder := range derived {
		if slices.Equal(folder.From, parts) {
			info.DerivedSize += s.derived.Size(folder.ID)
		}
	}
	return info
}
