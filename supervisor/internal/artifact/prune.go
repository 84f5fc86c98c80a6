package artifact

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// grace is how long a new artifact is safe from the limits on size and
	// count, so that the ID in a result is good when its reader gets to it.
	grace = 5 * time.Minute
	// Prune lists the store once in pruneEvery, or sooner when 1/slack of a
	// limit has been added or has passed.
	pruneEvery = 10 * time.Minute
	slack      = 20
	// sizeLen is the length of one record in addedFile.
	sizeLen = 8
)

// Prune removes artifacts that are too old, then the oldest until the store is
// within its limits, and the temporary files of writers that died. It returns
// at once if it ran recently and little has been added since.
func (s *Store) Prune() error {
	if err := s.checkFormat(); err != nil {
		return unlessMissing(err)
	}
	now := time.Now()
	if !s.pruneDue(now) {
		return nil
	}
	// The stamp goes first and comes back last: a pruning that is killed is due again.
	for _, name := range []string{prunedFile, addedFile} {
		if err := unlessMissing(os.Remove(s.path(name))); err != nil {
			return err
		}
	}
	if err := errors.Join(s.pruneTemporaries(now), s.pruneBlobs(now)); err != nil {
		return err
	}
	return os.WriteFile(s.path(prunedFile), nil, 0o600)
}

func (s *Store) noteAdded(size int64) error {
	f, err := os.OpenFile(s.path(addedFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
	return errors.Join(err, f.Close())
}

func (s *Store) pruneDue(now time.Time) bool {
	stamp, err := os.Stat(s.path(prunedFile))
	if err != nil || now.Sub(stamp.ModTime()).Abs() >= min(pruneEvery, s.limits.MaxAge/slack) {
		return true
	}
	added, err := os.ReadFile(s.path(addedFile))
	if unlessMissing(err) != nil || len(added)%sizeLen != 0 {
		return true
	}
	var total uint64
	for record := range slices.Chunk(added, sizeLen) {
		total += binary.BigEndian.Uint64(record)
	}
	return len(added)/sizeLen > s.limits.MaxCount/slack || total > uint64(s.limits.MaxBytes/slack)
}

func (s *Store) pruneBlobs(now time.Time) error {
	blobs, err := s.list(blobsDir)
	if err != nil {
		return err
	}
	blobs = slices.DeleteFunc(blobs, func(b fs.FileInfo) bool { return !validID(b.Name()) })
	slices.SortFunc(blobs, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	var total int64
	for _, b := range blobs {
		total += b.Size()
	}
	for i, b := range blobs {
		age := now.Sub(b.ModTime())
		over := total > s.limits.MaxBytes || len(blobs)-i > s.limits.MaxCount
		if age <= s.limits.MaxAge && (!over || age < grace) {
			break
		}
		if err := s.removeUnlessRenewed(b); err != nil {
			return err
		}
		total -= b.Size()
	}
	return nil
}

func (s *Store) removeUnlessRenewed(listed fs.FileInfo) error {
	path := s.path(blobsDir, listed.Name())
	return s.withBlobs(unix.LOCK_EX, func() error {
		current, err := os.Lstat(path)
		if err == nil && current.ModTime().Equal(listed.ModTime()) {
			err = os.Remove(path)
		}
		return unlessMissing(err)
	})
}

func (s *Store) pruneTemporaries(now time.Time) error {
	files, err := s.list(tmpDir)
	for _, f := range files {
		// A writer makes its file a moment before it locks it.
		if now.Sub(f.ModTime()) > time.Minute {
			err = errors.Join(err, removeUnlessLocked(s.path(tmpDir, f.Name())))
		}
	}
	return err
}

func removeUnlessLocked(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return unlessMissing(err)
	}
	defer f.Close()
	switch err := flock(f, unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil
	case err != nil:
		return err
	}
	return unlessMissing(os.Remove(path))
}

// list returns the regular files in one of the store's folders.
func (s *Store) list(name string) ([]fs.FileInfo, error) {
	dir, err := os.Open(s.path(name))
	if err != nil {
		return nil, unlessMissing(err)
	}
	defer dir.Close()
	files, err := dir.Readdir(0)
	return slices.DeleteFunc(files, func(f fs.FileInfo) bool { return !f.Mode().IsRegular() }), err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
