package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// keepUnused is how long Prune keeps a derived folder after its last use.
const keepUnused = 7 * 24 * time.Hour

// Freed is the outcome of Remove or Prune.
type Freed struct {
	Bytes int64
	// InUse counts the folders that stay until a later Prune, because they are in use.
	InUse int
}

// Remove forgets a name, and removes the parts that no other image has, with
// all that was derived from them.
func (s *Store) Remove(ctx context.Context, name string) (Freed, error) {
	if ok, err := s.folder().Exists(); !ok {
		return Freed{}, cmp.Or(err, s.absent(name))
	}
	unlock, err := s.folder().Lock(ctx)
	if err != nil {
		return Freed{}, err
	}
	defer unlock()
	r, saved, err := s.load(name)
	if saved { // Even if it is damaged.
		err = os.Remove(s.recordPath(name))
	}
	if err != nil {
		return Freed{}, err
	}
	named, own := s.namedKeys(), []string{r.kernelKey(), r.rootKey()}
	freed, err := s.sweep(
		func(part cache.Folder) bool { return slices.Contains(own, part.Key) && !named[part.Key] },
		func(cache.Folder) bool { return false })
	// Without its name, Base may still have had the kernel that UseKernel fetches.
	if err == nil && !saved && freed == (Freed{}) {
		err = s.absent(name)
	}
	return freed, err
}

func (s *Store) absent(name string) error {
	if name == Base {
		return fmt.Errorf("%w: %q has not been built", ErrUnknown, name)
	}
	return s.unknown(name)
}

// Prune removes the parts that no image has, what failed builds left, and the
// derived folders that have been unused for a week, or with all, however briefly.
func (s *Store) Prune(ctx context.Context, all bool) (Freed, error) {
	if ok, err := s.folder().Exists(); !ok {
		return Freed{}, err
	}
	unlock, err := s.folder().Lock(ctx)
	if err != nil {
		return Freed{}, err
	}
	defer unlock()
	named := s.namedKeys()
	if base, _, err := s.load(Base); err == nil {
		named[base.kernelKey()] = true // For UseKernel, which saves no name.
	}
	freed, err := s.sweep(
		func(part cache.Folder) bool { return part.Stale || !named[part.Key] },
		func(derived cache.Folder) bool { return all || derived.Stale || time.Since(derived.Used) > keepUnused })
	return freed, errors.Join(err, os.RemoveAll(s.path("agents")))
}

// namedKeys returns the keys of the parts that images have. The caller holds the store's lock.
func (s *Store) namedKeys() map[string]bool {
	keys := map[string]bool{}
	for _, name := range s.names() {
		if r, _, err := s.load(name); err == nil {
			keys[r.kernelKey()], keys[r.rootKey()] = true, true
		}
	}
	return keys
}

// sweep removes the unwanted parts, and then the derived folders that are
// unwanted or were made from a part that is.
func (s *Store) sweep(unwantedPart, unwantedDerived func(cache.Folder) bool) (Freed, error) {
	var (
		swept cache.Swept
		errs  []error
	)
	kept := map[string]bool{}
	for _, c := range []cache.Cache{s.kernels, s.roots} {
		errs = append(errs, c.Sweep(&swept, unwantedPart))
		parts, err := c.Folders()
		if err != nil {
			return Freed{}, err
		}
		for _, part := range parts {
			kept[part.ID] = !unwantedPart(part)
		}
	}
	for _, c := range []cache.Cache{s.initramfs, s.derived} {
		errs = append(errs, c.Sweep(&swept, func(f cache.Folder) bool {
			return unwantedDerived(f) || slices.ContainsFunc(f.From, func(id string) bool { return !kept[id] })
		}))
	}
	return Freed{Bytes: swept.Bytes, InUse: swept.Busy}, errors.Join(errs...)
}
