// Package oci keeps OCI images, each flattened into one folder. Package pull
// gets them: this one is linked into programs that must start quickly.
//
//	format           the version of this layout
//	names/HASH.json  a name, and the image that it stands for
//	roots/           a cache of images, under the digests of their configurations
//
// Any number of processes may use one store at once.
package oci

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon-run/cordon/images/internal/cache"
)

const (
	storeFormat = 1
	lockFile    = "store.lock"
)

// ErrUnknown means that no image in the store has the name.
var ErrUnknown = errors.New("no such image")

// A Store is a folder of images.
type Store struct {
	dir   string
	roots cache.Cache
}

// Open returns the store in dir's subfolder "oci", which is made when it is first written to.
func Open(dir string) *Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	s := &Store{dir: filepath.Join(dir, "oci")}
	s.roots = cache.Cache{Dir: s.path("roots"), Trees: true}
	return s
}

func (s *Store) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// exists reports whether the store has been made, and refuses one of another format.
func (s *Store) exists() (bool, error) {
	data, err := os.ReadFile(s.path("format"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("open the image store: %w", err)
	}
	if format := strings.TrimSpace(string(data)); format != strconv.Itoa(storeFormat) {
		return false, fmt.Errorf("the image store %s has format %.20q, and this Cordon knows only %d; upgrade Cordon, or set CORDON_IMAGES to another folder",
			s.dir, format, storeFormat)
	}
	return true, nil
}

// create makes the store if there is none.
func (s *Store) create(ctx context.Context) error {
	if ok, err := s.exists(); ok || err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("make the image store: %w", err)
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if ok, err := s.exists(); ok || err != nil {
		return err
	}
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		// Pruning could take another's files for leftovers.
		if file.Name() != lockFile && file.Name() != "format.new" {
			return fmt.Errorf("%s is not an image store, and has other files, such as %s; set CORDON_IMAGES to an empty folder", s.dir, file.Name())
		}
	}
	// Images have folders that anyone may write to, and files of any owner.
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return err
	}
	return cache.Replace(s.path("format"), fmt.Appendln(nil, storeFormat))
}

// lock keeps the names from changing.
func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	return cache.Lock(ctx, s.path(lockFile), nil)
}

// A record is what the store keeps under a name.
type record struct {
	Name   string    `json:"name"`
	Digest string    `json:"digest"`
	ID     string    `json:"id"`
	Added  time.Time `json:"added"`
}

func (r record) key() string { return strings.TrimPrefix(r.ID, "sha256:") }

// recordPath has a hash, since a name may be longer than a file's.
func (s *Store) recordPath(canonical string) string {
	return s.path("names", fmt.Sprintf("%x.json", sha256.Sum256([]byte(canonical))))
}

func readRecord(path string) (r record, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	if name, _ := Canonical(r.Name); err != nil || name == "" || name != r.Name || !validDigest(r.ID) {
		return r, fmt.Errorf("%s %w", path, errDamaged)
	}
	return r, nil
}

var errDamaged = errors.New(`is damaged; run "cordon image prune", and pull or import the image again`)

// records returns those that can be read, in the order of their names.
func (s *Store) records() ([]record, error) {
	files, err := os.ReadDir(s.path("names"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []record
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), ".json") {
			continue
		}
		if r, failure := readRecord(s.path("names", file.Name())); failure == nil {
			records = append(records, r)
		} else if !errors.Is(failure, fs.ErrNotExist) { // That one was removed just now.
			err = errors.Join(err, failure)
		}
	}
	slices.SortFunc(records, func(a, b record) int { return strings.Compare(a.Name, b.Name) })
	return records, err
}
