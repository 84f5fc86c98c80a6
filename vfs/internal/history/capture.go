package history

import (
	"encoding/binary"
	"hash/maphash"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Capture describes an upper layer, and stores its files. It leaves out
// sockets, which are of no use without their process.
func (s *Store) Capture(upper *tree.Dir) (*Entry, error) {
	s.capturing = true
	return s.folder(upper, "", 0, new(tree.Budget))
}

func (s *Store) folder(d *tree.Dir, dir string, depth int, budget *tree.Budget) (*Entry, error) {
	if depth > tree.MaxDepth {
		return nil, tree.Fail(dir, tree.ErrTooDeep)
	}
	info, err := d.Info()
	if err != nil {
		return nil, tree.Fail(dir, err)
	}
	e := Of(info)
	if e.Attrs, err = tree.Attrs(d.Fd()); err != nil {
		return nil, tree.Fail(dir, err)
	}
	names, err := d.Names()
	if err != nil {
		return nil, tree.Fail(dir, err)
	}
	for _, name := range names {
		if s.skip != nil && s.skip(tree.Join(dir, name)) {
			continue
		}
		child, err := s.entry(d, tree.Join(dir, name), depth, budget)
		if err != nil && !tree.Gone(err) {
			return nil, err
		}
		if err == nil && child != nil {
			e.Put(name, child)
		}
	}
	return e, s.ctx.Err()
}

func (s *Store) entry(d *tree.Dir, path string, depth int, budget *tree.Budget) (*Entry, error) {
	_, name := tree.Split(path)
	info, err := d.Stat(name)
	if err != nil {
		return nil, tree.Fail(path, err)
	}
	e := Of(info)
	switch {
	case info.IsDir():
		sub, err := d.Sub(name)
		if err != nil {
			return nil, tree.Fail(path, err)
		}
		defer sub.Close()
		if e, err = s.folder(sub, path, depth+1, budget); err != nil {
			return nil, err
		}
	case info.IsLink():
		e.Data, err = d.Readlink(name)
	case info.IsRegular():
		err = s.file(e, d, name)
	case info.Type() != unix.S_IFIFO && (info.Type() != unix.S_IFCHR || info.Rdev != 0):
		return nil, nil
	}
	if info.Links > 1 && !info.IsDir() {
		e.Twin = info.Ino
	}
	// Attributes are held in memory too.
	size := path
	for name, value := range e.Attrs {
		size += name + value
	}
	if err == nil {
		err = budget.Spend(size)
	}
	return e, tree.Fail(path, err)
}

func (s *Store) file(e *Entry, d *tree.Dir, name string) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	f, info, err := d.File(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if e.Attrs, err = tree.Attrs(int(f.Fd())); err != nil {
		return err
	}
	// A change in the same tick as the last would leave the stamp as it is.
	clock.Pass(info.Stamp().Ctime)
	if e.Data, err = s.Add(f, info); err != nil {
		return err
	}
	if now, err := tree.Fstat(int(f.Fd())); err != nil || now.Stamp() != info.Stamp() {
		delete(s.known, info.Stamp())
	}
	return nil
}

// Fingerprint differs between two looks, with one seed, at folders in which
// anything has changed between.
func Fingerprint(seed maphash.Seed, dirs []*tree.Dir) (uint64, error) {
	var h maphash.Hash
	h.SetSeed(seed)
	var buf []byte
	var newest int64
	add := func(path string, info tree.Info) {
		stamp := info.Stamp()
		buf = append(append(buf[:0], path...), 0)
		for _, n := range []int64{int64(stamp.Mode), int64(stamp.Ino), stamp.Size, info.Mtime, stamp.Ctime} {
			buf = binary.AppendVarint(buf, n)
		}
		_, _ = h.Write(buf) // It cannot fail.
		newest = max(newest, info.Ctime)
	}
	for _, d := range dirs {
		info, err := d.Info()
		if err != nil {
			return 0, err
		}
		add("", info)
		if err := tree.Walk(d, "", func(e tree.Entry) error { add(e.Path, e.Info); return nil }); err != nil {
			return 0, err
		}
	}
	clock.Pass(newest)
	return h.Sum64(), nil
}
