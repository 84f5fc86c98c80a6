package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Folder is an entry, or what is left of one.
type Folder struct {
	Manifest
	Key, ID string
	Used    time.Time
	// Stale folders are unfinished, damaged, discarded or replaced.
	Stale bool
}

// Swept is the outcome of a sweep.
type Swept struct {
	Bytes int64
	// Busy counts the folders that stay because they are in use.
	Busy int
}

// Folders lists the cache.
func (c Cache) Folders() ([]Folder, error) {
	files, err := os.ReadDir(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var folders []Folder
	for _, file := range files {
		if file.IsDir() {
			folders = append(folders, c.describe(file.Name()))
		}
	}
	return folders, err
}

func (c Cache) describe(id string) Folder {
	dir := filepath.Join(c.Dir, id)
	f := Folder{ID: id}
	f.Key, _, _ = strings.Cut(id, ".")
	if info, err := os.Stat(dir); err == nil {
		f.Used = info.ModTime()
	}
	var err error
	f.Manifest, err = readManifest(dir)
	f.Stale = err != nil || !c.isCurrent(f) || !f.matches(dir, c.ByInode)
	return f
}

func (c Cache) isCurrent(f Folder) bool {
	id, _ := os.Readlink(filepath.Join(c.Dir, f.Key))
	return id == f.ID
}

// Size is the room that a folder takes on disk.
func (c Cache) Size(id string) (bytes int64) {
	linked := map[uint64]bool{}
	_ = filepath.WalkDir(filepath.Join(c.Dir, id), func(path string, _ fs.DirEntry, _ error) error {
		var st syscall.Stat_t
		if syscall.Lstat(path, &st) == nil && !linked[st.Ino] {
			bytes += st.Blocks * 512
			if st.Nlink > 1 {
				linked[st.Ino] = true
			}
		}
		return nil
	})
	return bytes
}

// Sweep removes the unwanted folders that are not in use, and adds them to total.
func (c Cache) Sweep(total *Swept, unwanted func(Folder) bool) error {
	folders, err := c.Folders()
	for _, f := range folders {
		if !unwanted(f) {
			continue
		}
		switch failure := c.sweepOne(total, f, unwanted); {
		case errors.Is(failure, errBusy):
			total.Busy++
		case !errors.Is(failure, fs.ErrNotExist):
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (c Cache) sweepOne(total *Swept, f Folder, unwanted func(Folder) bool) error {
	unlock, err := tryLock(c.lockPath(f.Key))
	if err != nil {
		return err
	}
	defer unlock()
	// It may have been finished since it was listed.
	if f = c.describe(f.ID); !unwanted(f) {
		return nil
	}
	size := c.Size(f.ID)
	if err := c.remove(f); err != nil {
		return err
	}
	total.Bytes += size
	return nil
}

// dropStale leaves what it cannot remove to Sweep. The caller holds the key's lock.
func (c Cache) dropStale(key string) {
	files, _ := os.ReadDir(c.Dir)
	for _, file := range files {
		if file.IsDir() && strings.HasPrefix(file.Name(), key+".") {
			if f := c.describe(file.Name()); f.Stale {
				_ = c.remove(f)
			}
		}
	}
}

// remove needs the key's lock.
func (c Cache) remove(f Folder) error {
	dir := filepath.Join(c.Dir, f.ID)
	held, err := tryFlock(dir, os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unflock(held)
	if c.isCurrent(f) {
		if err := os.Remove(filepath.Join(c.Dir, f.Key)); err != nil {
			return err
		}
	}
	return RemoveAll(dir)
}

// RemoveAll is os.RemoveAll for a tree that may have read-only folders.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
