package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/images/internal/cache"
)

const (
	rootFolder   = "root"
	contentsFile = "image.json"
)

// An Image is a root file system and the settings that go with it. Its files stay
// as they are until Release, whatever is pulled or removed meanwhile.
type Image struct {
	// Name is canonical.
	Name string
	// Digest is that of the manifest or index that the name stood for. An image
	// from "docker save" has none, and goes by its ID.
	Digest string
	// ID is the digest of the image's configuration, and so stands for its files too.
	ID string
	// Root is the folder of the flattened layers. Nothing may write to it.
	Root string
	// Env has variables, as NAME=VALUE.
	Env              []string
	User, WorkingDir string
	// Owned says that files have the image's own owners. An ordinary user who
	// unpacks an image owns them all.
	Owned bool

	entry *cache.Entry
}

// Release lets the image's files be removed. It may be called more than once.
func (i *Image) Release() {
	if i.entry != nil {
		i.entry.Release()
	}
}

// Contents describes an unpacked image.
type Contents struct {
	Platform   string   `json:"platform"`
	Size       int64    `json:"size_bytes"`
	Env        []string `json:"env"`
	User       string   `json:"user"`
	WorkingDir string   `json:"working_dir"`
	Owned      bool     `json:"owned"`
}

// Use returns the named image. It never reaches a registry.
func (s *Store) Use(name string) (*Image, error) {
	canonical, err := Canonical(name)
	if err != nil {
		return nil, err
	}
	if _, err := s.folder().Exists(); err != nil {
		return nil, err
	}
	for tried := (record{}); ; {
		r, err := s.lookup(canonical)
		if err != nil {
			return nil, err
		}
		if entry, c := s.open(r); entry != nil {
			return &Image{
				Name: canonical, Digest: r.Digest, ID: r.ID, Root: filepath.Join(entry.Dir, rootFolder),
				Env: c.Env, User: c.User, WorkingDir: c.WorkingDir, Owned: c.Owned, entry: entry,
			}, nil
		}
		// A pull may have given the name to another image meanwhile.
		if r.ID == tried.ID && r.Added.Equal(tried.Added) {
			return nil, fmt.Errorf("%w: the files of %s are lost; pull or import it again", ErrUnknown, Familiar(canonical))
		}
		tried = r
	}
}

// lookup also finds by its digest an image that was pulled by a tag.
func (s *Store) lookup(canonical string) (record, error) {
	r, err := readRecord(s.recordPath(canonical))
	if !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	records, _ := s.records() // Those that can be read will do.
	for _, r := range records {
		if repositoryOf(r.Name)+"@"+r.Digest == canonical {
			return r, nil
		}
	}
	return r, unknown(canonical, records)
}

// open returns nil if the image's files are not whole.
func (s *Store) open(r record) (*cache.Entry, Contents) {
	entry := s.roots.Find(r.key())
	if entry == nil {
		return nil, Contents{}
	}
	c, err := readContents(entry)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errSettings) {
			_ = entry.Discard() // So that the next pull makes it anew.
		}
		entry.Release()
		return nil, Contents{}
	}
	return entry, c
}

func readContents(entry *cache.Entry) (c Contents, err error) {
	if _, err := os.Lstat(filepath.Join(entry.Dir, rootFolder)); err != nil {
		return c, err
	}
	data, err := os.ReadFile(filepath.Join(entry.Dir, contentsFile))
	if err != nil {
		return c, err
	}
	if json.Unmarshal(data, &c) != nil {
		return c, errSettings
	}
	return c, nil
}

var errSettings = errors.New("the image's stored settings are damaged")

func unknown(canonical string, records []record) error {
	want := path.Base(repositoryOf(canonical))
	// Names are nearer the more their last parts start alike.
	nearness := func(r record) (n int) {
		have := path.Base(repositoryOf(r.Name))
		for n < min(len(want), len(have)) && want[n] == have[n] {
			n++
		}
		return n
	}
	slices.SortStableFunc(records, func(a, b record) int { return nearness(b) - nearness(a) })
	var near []string
	for _, r := range records[:min(len(records), 5)] {
		near = append(near, Familiar(r.Name))
	}
	name, known := Familiar(canonical), ""
	if len(near) > 0 {
		known = " (nearest in the store: " + strings.Join(near, ", ") + ")"
	}
	return fmt.Errorf(`%w: %q%s; get it with "cordon image pull %s" or "cordon image import"`, ErrUnknown, name, known, name)
}
