package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	formatFile = "format"
	storeLock  = "store.lock"
)

// A Store is a folder of caches, marked with the version of its layout.
type Store struct {
	Dir    string
	Format int
	// Neighbours are the names of what others may have put there first.
	Neighbours []string
}

// Exists reports whether the store has been made, and refuses one of another format.
func (s Store) Exists() (bool, error) {
	path := filepath.Join(s.Dir, formatFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("open the image store: %w", err)
	}
	switch format, _ := strconv.Atoi(strings.TrimSpace(string(data))); {
	case format == s.Format:
		return true, nil
	case format > s.Format:
		return false, fmt.Errorf("the image store %s has format %d, and this Cordon knows only %d; upgrade Cordon, or set CORDON_IMAGES to another folder",
			s.Dir, format, s.Format)
	}
	return false, fmt.Errorf("%s names no format of an image store; set CORDON_IMAGES to another folder", path)
}

// Create makes the store if there is none.
func (s Store) Create(ctx context.Context) error {
	if ok, err := s.Exists(); ok || err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("make the image store: %w", err)
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if ok, err := s.Exists(); ok || err != nil {
		return err
	}
	files, err := os.ReadDir(s.Dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		// Pruning could take another's files for leftovers.
		if name := file.Name(); name != storeLock && name != formatFile+".new" && !slices.Contains(s.Neighbours, name) {
			return fmt.Errorf("%s is not an image store, and has other files, such as %s; set CORDON_IMAGES to an empty folder", s.Dir, name)
		}
	}
	// Images have folders that anyone may write to, and files of any owner.
	if err := os.Chmod(s.Dir, 0o700); err != nil {
		return err
	}
	return Replace(filepath.Join(s.Dir, formatFile), fmt.Appendln(nil, s.Format))
}

// Lock keeps the images' names from changing.
func (s Store) Lock(ctx context.Context) (unlock func(), err error) {
	return Lock(ctx, filepath.Join(s.Dir, storeLock), nil)
}
