package history

import (
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Restore makes an upper layer that is not mounted equal to want, from whatever
// state it is in. It writes only the files that differ, and removes before it
// writes. With flush, the result outlasts a power cut.
func (s *Store) Restore(upper *tree.Dir, want *Entry, flush bool) error {
	r := restorer{Store: s, made: upper.Cursor(), first: map[uint64]string{}, flush: flush}
	defer r.made.Close()
	if err := r.clear(upper, want, ""); err != nil {
		return err
	}
	if err := r.fill(upper, want, ""); err != nil {
		return err
	}
	var newest int64
	// Only now, since each further link moves a file's ctime.
	for _, path := range r.written {
		info, err := r.made.Stat(path)
		if err != nil {
			return tree.Fail(path, err)
		}
		s.learn(info.Stamp(), want.Find(path).Data)
		newest = max(newest, info.Ctime)
	}
	clock.Pass(newest)
	switch {
	case !flush:
		return nil
	case len(r.written) > fewFiles:
		return unix.Syncfs(upper.Fd())
	}
	return unix.Fsync(upper.Fd())
}

type restorer struct {
	*Store
	made    *tree.Cursor
	first   map[uint64]string // where each Twin went
	written []string          // the regular files
	flush   bool
}

// clear removes what is not as it should be.
func (r *restorer) clear(d *tree.Dir, want *Entry, dir string) error {
	names, err := d.Names()
	if err != nil {
		return tree.Fail(dir, err)
	}
	for _, name := range names {
		e, path := want.Children[name], tree.Join(dir, name)
		info, err := d.Stat(name)
		switch {
		case err != nil:
		case info.IsDir() && e.Info().IsDir():
			if err := inside(d, path, func(sub *tree.Dir) error { return r.clear(sub, e, path) }); err != nil {
				return err
			}
		case e.IsWhiteout() && info.Type() == unix.S_IFCHR:
		case r.stays(info, e):
			r.met[info.Stamp()] = true
		default:
			err = d.RemoveAll(name)
		}
		if err != nil {
			return tree.Fail(path, err)
		}
	}
	return nil
}

// stays reports a file that is as it should be.
func (s *Store) stays(info tree.Info, e *Entry) bool {
	return s.Holds(info.Stamp(), e) && info.Links == 1 && e.Twin == 0 && info.Mode == e.Mode && info.UID == e.UID
}

func inside(d *tree.Dir, path string, do func(*tree.Dir) error) error {
	_, name := tree.Split(path)
	sub, err := d.Sub(name)
	if err != nil {
		return tree.Fail(path, err)
	}
	defer sub.Close()
	return do(sub)
}

// fill makes what is missing.
func (r *restorer) fill(d *tree.Dir, want *Entry, dir string) error {
	if err := unix.Fchmod(d.Fd(), 0o700); err != nil {
		return tree.Fail(dir, err)
	}
	for _, name := range slices.Sorted(maps.Keys(want.Children)) {
		e, path := want.Children[name], tree.Join(dir, name)
		info, err := d.Stat(name)
		if err == nil && !info.Exists() {
			err = r.make(d, path, e)
		}
		if err != nil {
			return tree.Fail(path, err)
		}
		if e.Info().IsDir() {
			if err := inside(d, path, func(sub *tree.Dir) error { return r.fill(sub, e, path) }); err != nil {
				return err
			}
		}
	}
	return tree.Fail(dir, dress(d.Fd(), want))
}

func dress(fd int, e *Entry) error {
	return errors.Join(tree.SetAttrs(fd, e.Attrs), tree.Dress(fd, e.Info()))
}

func (r *restorer) make(d *tree.Dir, path string, e *Entry) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	_, name := tree.Split(path)
	if first, ok := r.first[e.Twin]; ok {
		from, old, err := r.made.Parent(first)
		if err == nil && from.At(old, func(fd int) error { return unix.Linkat(fd, old, d.Fd(), name, 0) }) == nil {
			return nil
		}
	}
	if e.Twin != 0 {
		r.first[e.Twin] = path
	}
	switch info := e.Info(); {
	case info.IsDir():
		return d.Mkdir(name)
	case info.IsLink():
		return d.Symlink(name, e.Data, info)
	case e.IsWhiteout():
		return unix.Mknodat(d.Fd(), name, unix.S_IFCHR, 0)
	case info.IsRegular():
		r.written = append(r.written, path)
		return r.write(d, name, e)
	}
	if err := unix.Mknodat(d.Fd(), name, unix.S_IFIFO|0o600, 0); err != nil {
		return err
	}
	fd, err := unix.Openat(d.Fd(), name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return dress(fd, e)
}

func (r *restorer) write(d *tree.Dir, name string, e *Entry) error {
	dst, err := d.Create(name)
	if err != nil {
		return err
	}
	if err = r.copyOut(dst, e.Data); err == nil {
		err = dress(int(dst.Fd()), e)
	}
	if err == nil && r.flush && len(r.written) <= fewFiles {
		err = dst.Sync()
	}
	return errors.Join(err, dst.Close())
}

func (s *Store) copyOut(dst *os.File, name string) error {
	if s.depot != nil {
		return s.fetch(dst, name)
	}
	src, info, err := s.dir.File(name)
	if err != nil {
		return err
	}
	defer src.Close()
	return tree.CopyData(dst, src, info.Size)
}
