package oci

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// Freed is the outcome of Remove or Prune.
type Freed struct {
	Bytes int64
	// InUse counts the images that stay until a later Prune, because they are in use.
	InUse int
}

// Remove forgets a name, and removes its image unless that has another.
func (s *Store) Remove(ctx context.Context, name string) (Freed, error) {
	canonical, err := Canonical(name)
	if err != nil {
		return Freed{}, err
	}
	if ok, err := s.folder().Exists(); err != nil {
		return Freed{}, err
	} else if !ok {
		return Freed{}, unknown(canonical, nil)
	}
	unlock, err := s.folder().Lock(ctx)
	if err != nil {
		return Freed{}, err
	}
	defer unlock()
	if r, err := s.lookup(canonical); err == nil {
		canonical = r.Name
	} else if !errors.Is(err, errDamaged) {
		return Freed{}, err
	}
	if err := os.Remove(s.recordPath(canonical)); err != nil {
		return Freed{}, err
	}
	return s.sweep()
}

// Prune removes the images that have no name, damaged names, and what killed pulls left.
func (s *Store) Prune(ctx context.Context) (Freed, error) {
	if ok, err := s.folder().Exists(); !ok {
		return Freed{}, err
	}
	unlock, err := s.folder().Lock(ctx)
	if err != nil {
		return Freed{}, err
	}
	defer unlock()
	var litter []string
	files, _ := os.ReadDir(s.path("names")) // The sweep reports a failure.
	for _, file := range files {
		path := s.path("names", file.Name())
		if _, err := readRecord(path); errors.Is(err, errDamaged) || strings.HasSuffix(path, ".new") {
			litter = append(litter, path)
		}
	}
	files, err = os.ReadDir(s.dir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), scratchPrefix) {
			litter = append(litter, s.path(file.Name()))
		}
	}
	for _, path := range litter {
		if failure := os.Remove(path); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	freed, failure := s.sweep()
	return freed, errors.Join(err, failure)
}

// sweep removes what has no name. The caller holds the store's lock.
func (s *Store) sweep() (Freed, error) {
	records, err := s.records()
	if err != nil { // The name that cannot be read may be any image's.
		return Freed{}, err
	}
	var swept cache.Swept
	err = s.roots.Sweep(&swept, func(f cache.Folder) bool {
		return f.Stale || !slices.ContainsFunc(records, func(r record) bool { return r.key() == f.Key })
	})
	return Freed{Bytes: swept.Bytes, InUse: swept.Busy}, err
}
