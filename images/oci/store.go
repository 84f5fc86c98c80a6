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
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// storeFormat is the version of the store's layout.
const storeFormat = 1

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

func (s *Store) folder() cache.Store {
	return cache.Store{Dir: s.dir, Format: storeFormat}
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
