package tree

import (
	"errors"
	"io/fs"
)

// maxPathBytes bounds the paths held in memory, since a deep tree's are long.
const maxPathBytes = 256 << 20

var errPathBytes = errors.New("the paths add up to more than 256 MiB")

// A Budget bounds the entries that one reading of a tree keeps.
type Budget struct{ entries, bytes int }

// Spend accounts for one path.
func (b *Budget) Spend(path string) error {
	b.entries++
	b.bytes += len(path)
	switch {
	case b.entries > maxEntries:
		return errTooMany
	case b.bytes > maxPathBytes:
		return errPathBytes
	}
	return nil
}

// An Entry is what a walk finds. Dir is open only during the visit.
type Entry struct {
	Dir        *Dir
	Name, Path string
	Info
}

// Walk visits what lies below d, whose own path is prefix, each folder before
// its contents. Visit may return fs.SkipDir to leave a folder out. Entries that
// vanish meanwhile and folders that may not be read are passed over.
func Walk(d *Dir, prefix string, visit func(Entry) error) error {
	return walk(d, prefix, 0, visit)
}

func walk(d *Dir, path string, depth int, visit func(Entry) error) error {
	if depth > MaxDepth {
		return Fail(path, ErrTooDeep)
	}
	names, err := d.Names()
	if err != nil {
		return Fail(path, err)
	}
	for _, name := range names {
		e := Entry{Dir: d, Name: name, Path: Join(path, name)}
		if e.Info, err = d.Stat(name); err != nil && !errors.Is(err, fs.ErrPermission) {
			return Fail(e.Path, err)
		}
		if !e.Exists() {
			continue
		}
		if err := visit(e); errors.Is(err, fs.SkipDir) {
			continue
		} else if err != nil {
			return err
		}
		if !e.IsDir() {
			continue
		}
		sub, err := d.Sub(name)
		if Gone(err) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return Fail(e.Path, err)
		}
		err = walk(sub, e.Path, depth+1, visit)
		sub.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
