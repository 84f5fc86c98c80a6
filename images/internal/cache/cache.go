// Package cache keeps folders that are costly to make, for several processes at once.
//
//	KEY.lock      held by whoever makes or removes KEY's folders
//	KEY.RANDOM/   one making of KEY, under a shared flock while it is in use
//	KEY           a link to the current one
//
// A folder is never changed or moved once it is made, so a new one for the same
// key does not disturb the users of the old.
package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Cache is a folder of entries.
type Cache struct {
	Dir string
	// ByInode also takes a file that was replaced for a changed one. Such a
	// cache does not survive being copied.
	ByInode bool
	// Trees leaves what is in an entry's subfolders as it was made, and unchecked,
	// so that finding an entry costs the same however many files it has.
	Trees bool
}

// An Entry is a finished folder. It is not removed until Release.
type Entry struct {
	Manifest
	Dir string
	// Fresh says that the call which returned the entry made it.
	Fresh bool

	release func()
}

// A Job says how to make an entry.
type Job struct {
	// Key is a file name without dots.
	Key string
	// Fill fills an empty folder. Its notes go into the manifest.
	Fill func(dir string) (Notes, error)
	// Waiting, if set, is called when another process is already making the entry.
	Waiting func()
	// NotBefore rules out an entry that was made earlier.
	NotBefore time.Time
}

// Find returns the entry for key, or nil if there is no sound one.
func (c Cache) Find(key string) *Entry {
	id, err := os.Readlink(filepath.Join(c.Dir, key))
	if err != nil {
		return nil
	}
	e, err := hold(filepath.Join(c.Dir, id))
	if err != nil {
		return nil
	}
	if e.Manifest, err = readManifest(e.Dir); err != nil || !e.matches(e.Dir, c.ByInode) {
		e.Release()
		return nil
	}
	return e
}

// Get returns the job's entry, which it makes if there is no sound one.
func (c Cache) Get(ctx context.Context, job Job) (*Entry, error) {
	if e := c.reuse(job); e != nil {
		return e, nil
	}
	if err := mkdir(c.Dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	unlock, err := Lock(ctx, c.lockPath(job.Key), job.Waiting)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if e := c.reuse(job); e != nil {
		return e, nil
	}
	// First what a killed maker left, and last what this one replaces or leaves.
	c.dropStale(job.Key)
	defer c.dropStale(job.Key)
	return c.make(job)
}

func (c Cache) reuse(job Job) *Entry {
	e := c.Find(job.Key)
	if e == nil {
		return nil
	}
	if e.Made.Before(job.NotBefore) {
		e.Release()
		return nil
	}
	now := time.Now()
	_ = os.Chtimes(e.Dir, now, now) // The last use. A read-only cache does without.
	return e
}

func (c Cache) make(job Job) (*Entry, error) {
	id := job.Key + "." + strings.ToLower(rand.Text()[:8])
	dir := filepath.Join(c.Dir, id)
	if err := mkdir(dir); err != nil {
		return nil, err
	}
	e, err := hold(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if !e.Fresh {
			e.Release()
		}
	}()
	notes, err := job.Fill(dir)
	if err != nil {
		return nil, err
	}
	if e.Manifest, err = seal(dir, notes, c.Trees); err != nil {
		return nil, err
	}
	link := filepath.Join(dir, ".link")
	if err := os.Symlink(id, link); err != nil {
		return nil, err
	}
	if err := os.Rename(link, filepath.Join(c.Dir, job.Key)); err != nil {
		return nil, err
	}
	e.Fresh = true
	return e, nil
}

func hold(dir string) (*Entry, error) {
	f, err := tryFlock(dir, os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	return &Entry{Dir: dir, release: sync.OnceFunc(func() { unflock(f) })}, nil
}

// ID tells this making of the entry from any other.
func (e *Entry) ID() string { return filepath.Base(e.Dir) }

// Release lets the entry be removed. It may be called more than once.
func (e *Entry) Release() { e.release() }

// Discard keeps the entry from being found again. Its files stay while it is in use.
func (e *Entry) Discard() error { return removeManifest(e.Dir) }

// mkdir ignores the umask, since a VMM that runs as another user reads the entries.
func mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func (c Cache) lockPath(key string) string { return filepath.Join(c.Dir, key+".lock") }
