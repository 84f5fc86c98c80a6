package vm

import (
	"context"
	"fmt"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// A Derived is a folder of things made from an image. It stays until Release.
type Derived struct {
	Dir string
	// Made says that this call of Derive made it.
	Made bool

	entry *cache.Entry
}

// Derive returns the folder that key stands for with this kernel and root. If
// there is none, or a file in it is lost or has changed, fill is called on an
// empty folder, which becomes Dir if it succeeds. Other callers wait for that.
//
// The files may afterwards be linked elsewhere or given another mode.
func (i *Image) Derive(ctx context.Context, key string, fill func(dir string) error) (*Derived, error) {
	entry, err := i.store.derived.Get(ctx, cache.Job{
		Key:  hash(append([]string{key}, i.parts...)...),
		Fill: func(dir string) (cache.Notes, error) { return cache.Notes{From: i.parts}, fill(dir) },
	})
	if err != nil {
		return nil, err
	}
	return &Derived{Dir: entry.Dir, Made: entry.Fresh, entry: entry}, nil
}

// Discard makes the next Derive make the folder anew, unless someone already
// has. Those who hold this one keep its files.
func (d *Derived) Discard() error {
	if err := d.entry.Discard(); err != nil {
		return fmt.Errorf("discard a derived folder: %w", err)
	}
	return nil
}

// Release lets the folder be removed.
func (d *Derived) Release() { d.entry.Release() }
