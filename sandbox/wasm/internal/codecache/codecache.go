// Package codecache keeps compiled modules on disk. Several processes may use
// one folder: an entry appears whole or not at all, and its reader checks it.
package codecache

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// maxSize is what the entries may take together.
	maxSize = 1 << 30

	draftPrefix = "draft-"
	// A draft of this age has been left by a process that was killed.
	abandoned = time.Hour
)

// A Cache is a folder of entries, each named by its module's hash.
type Cache struct {
	dir     string
	maxSize int64
}

// In returns the cache of an image store. Without one it keeps nothing.
func In(images string) Cache {
	if images == "" {
		return Cache{}
	}
	return Cache{filepath.Join(images, "compiled", "v1"), maxSize}
}

func (c Cache) path(hash [32]byte) string { return filepath.Join(c.dir, hex.EncodeToString(hash[:])) }

// Open returns an entry, or nil. It is native code, so only one that nobody
// else could have written will do.
func (c Cache) Open(hash [32]byte) *os.File {
	if c.dir == "" {
		return nil
	}
	f, err := os.OpenFile(c.path(hash), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	var st syscall.Stat_t
	if syscall.Fstat(int(f.Fd()), &st) != nil || st.Mode&(syscall.S_IFMT|0o022) != syscall.S_IFREG || int(st.Uid) != os.Geteuid() || st.Size > c.maxSize {
		f.Close()
		return nil
	}
	_ = os.Chtimes(f.Name(), time.Time{}, time.Now()) // At worst it is dropped early.
	return f
}

// Has reports whether Open would return an entry.
func (c Cache) Has(hash [32]byte) bool { return c.Open(hash).Close() == nil }

// Remove drops an entry that is of no use.
func (c Cache) Remove(hash [32]byte) {
	_ = os.Remove(c.path(hash)) // Otherwise the next one takes its place.
}

// A Draft is an entry being written. Its first failure is reported by Commit.
type Draft struct {
	cache Cache
	file  *os.File
	size  int64
	err   error
}

// Draft begins an entry, and touches nothing before the first Add.
func (c Cache) Draft() *Draft { return &Draft{cache: c} }

// Add appends to the entry.
func (d *Draft) Add(data []byte) {
	if d.size += int64(len(data)); d.size > d.cache.maxSize {
		d.err = errors.New("the compiled code is larger than the cache")
	}
	if d.err == nil && d.file == nil {
		if d.err = os.MkdirAll(d.cache.dir, 0o700); d.err == nil {
			d.file, d.err = os.CreateTemp(d.cache.dir, draftPrefix)
		}
	}
	if d.err == nil {
		_, d.err = d.file.Write(data)
	}
}

// Commit makes what was added, if anything, a module's entry.
func (d *Draft) Commit(hash [32]byte) error {
	if d.file == nil || d.err != nil {
		return d.err
	}
	defer d.cache.trim()
	return os.Rename(d.file.Name(), d.cache.path(hash))
}

// Close removes a draft that was not committed.
func (d *Draft) Close() {
	if d.file != nil {
		d.file.Close()
		_ = os.Remove(d.file.Name()) // Commit has moved it, or trim will find it.
	}
}

// trim drops the entries that were used longest ago. Other processes do so too,
// so a file may be gone at any step.
func (c Cache) trim() {
	names, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, name := range names {
		switch info, err := name.Info(); {
		case err != nil:
		case !strings.HasPrefix(name.Name(), draftPrefix):
			entries = append(entries, info)
		case time.Since(info.ModTime()) > abandoned:
			_ = os.Remove(filepath.Join(c.dir, name.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return cmp.Compare(b.ModTime().UnixNano(), a.ModTime().UnixNano()) })
	var size int64
	for _, info := range entries {
		if size += info.Size(); size > c.maxSize {
			_ = os.Remove(filepath.Join(c.dir, info.Name()))
		}
	}
}
