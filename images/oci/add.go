package oci

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// A Draft is an image to be added.
type Draft struct {
	// These are as in Image.
	Name, Digest, ID string
	// Unpack makes the folder root. It is not called if the store has the ID, so
	// it must prove that the files are those that the ID stands for.
	Unpack func(root string) (Contents, error)
	// Check, if set, may refuse an image that the store already has.
	Check func(Contents) error
	// Waiting, if set, is called when another process is already unpacking the image.
	Waiting func()
}

// Add stores an image whole or not at all, and gives it its name. An image that
// so loses its last name is removed. Fresh says that the name did not already
// stand for these files.
func (s *Store) Add(ctx context.Context, d Draft) (c Contents, fresh bool, err error) {
	if !validDigest(d.ID) {
		return c, false, fmt.Errorf("%.100q is not a SHA-256 digest", d.ID)
	}
	r := record{Digest: d.Digest, ID: d.ID}
	if r.Name, err = Canonical(d.Name); err != nil {
		return c, false, err
	}
	if err := s.folder().Create(ctx); err != nil {
		return c, false, err
	}
	if old, _ := s.open(r); old != nil { // Opening discards one that has lost its files.
		defer old.Release()
	}
	// What killed pulls left may take the room that this one needs. Prune reports what cannot be removed.
	_ = s.roots.Sweep(new(cache.Swept), func(f cache.Folder) bool { return f.Stale })
	entry, err := s.roots.Get(ctx, cache.Job{Key: r.key(), Fill: d.fill, Waiting: d.Waiting})
	if err != nil {
		return c, false, err
	}
	defer entry.Release()
	if c, err = readContents(entry); err == nil && !entry.Fresh && d.Check != nil {
		err = d.Check(c)
	}
	if err != nil {
		return c, false, err
	}
	before, _ := s.lookup(r.Name) // A damaged name stood for nothing.
	// The work is done, so an interrupt now would only leave it nameless.
	return c, entry.Fresh || before.ID != r.ID, s.name(context.WithoutCancel(ctx), r)
}

func (d Draft) fill(dir string) (cache.Notes, error) {
	c, err := d.Unpack(filepath.Join(dir, rootFolder))
	if err != nil {
		return cache.Notes{}, err
	}
	data, err := json.Marshal(c)
	if err != nil {
		return cache.Notes{}, err
	}
	return cache.Notes{}, os.WriteFile(filepath.Join(dir, contentsFile), data, 0o644)
}

func (s *Store) name(ctx context.Context, r record) error {
	unlock, err := s.folder().Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r.Added = time.Now()
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := cache.Replace(s.recordPath(r.Name), append(data, '\n')); err != nil {
		return err
	}
	_, _ = s.sweep() // Prune reports what cannot be removed.
	return nil
}

// Scratch returns a file without a name on the store's file system, for a
// download. Its room is freed when it is closed, or the process dies.
func (s *Store) Scratch(ctx context.Context) (*os.File, error) {
	if err := s.folder().Create(ctx); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(s.dir, scratchPrefix)
	if err == nil {
		_ = os.Remove(f.Name()) // Or Prune does.
	}
	return f, err
}

const scratchPrefix = "scratch."
