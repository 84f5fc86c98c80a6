package fileserver

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// in runs f on an open folder, if all that was taken from the request is valid.
func (s *server) in(folder *node, r *request, f func(dir int) error) error {
	if r.err != nil {
		return r.err
	}
	dir, err := s.folders.open(folder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return f(dir)
}

// putEntry replies with what is at p.
func (s *server) putEntry(dir int, p place) error {
	st, err := statAt(dir, p.name)
	if err != nil {
		return err
	}
	n, err := s.found(dir, p, &st)
	if err == nil {
		put(&s.out, s.entry(n, &st))
	}
	return err
}

func (s *server) lookup(folder *node, r *request) error {
	p := place{folder, r.name()}
	return s.in(folder, r, func(dir int) error {
		err := s.putEntry(dir, p)
		if !errors.Is(err, unix.ENOENT) {
			return err
		}
		s.detach(p)
		sec, nsec := split(s.lifetimeAt(p))
		put(&s.out, fuse.EntryOut{EntryValid: sec, EntryValidNsec: nsec})
		return nil
	})
}

// makeEntry has f make something at p, and replies with it.
func (s *server) makeEntry(p place, r *request, f func(dir int) error) error {
	return s.in(p.parent, r, func(dir int) error {
		if s.full() {
			return unix.ENFILE
		}
		if err := f(dir); err != nil {
			return err
		}
		s.detach(p) // Whatever was known there, the host had removed.
		return s.putEntry(dir, p)
	})
}

func (s *server) mkdir(folder *node, r *request) error {
	in, name := take[fuse.MkdirIn](r), r.name()
	return s.makeEntry(place{folder, name}, r, func(dir int) error { return unix.Mkdirat(dir, name, in.Mode&0o7777) })
}

func (s *server) mknod(folder *node, r *request) error {
	in, name := take[fuse.MknodIn](r), r.name()
	return s.makeEntry(place{folder, name}, r, func(dir int) error {
		switch in.Mode & unix.S_IFMT {
		case unix.S_IFREG, unix.S_IFIFO, unix.S_IFSOCK:
			return unix.Mknodat(dir, name, in.Mode&(unix.S_IFMT|0o7777), 0)
		}
		return unix.EPERM
	})
}

func (s *server) symlink(folder *node, r *request) error {
	name, target := r.name(), r.text()
	return s.makeEntry(place{folder, name}, r, func(dir int) error { return unix.Symlinkat(target, dir, name) })
}

func (s *server) link(folder *node, r *request) error {
	in, p := take[fuse.LinkIn](r), place{folder, r.name()}
	return s.in(folder, r, func(dir int) error {
		n, err := s.node(in.OldNode)
		if err != nil {
			return err
		} else if s.full() {
			return unix.ENFILE
		}
		// What is followed is the link in /proc, not the file.
		err = s.alter(n, func(path string) error { return unix.Linkat(unix.AT_FDCWD, path, dir, p.name, unix.AT_SYMLINK_FOLLOW) })
		if err != nil {
			return err
		}
		n.upper = true
		s.detach(p)
		s.attach(n, p)
		return s.putEntry(dir, p)
	})
}

func (s *server) remove(folder *node, r *request) error {
	p, flags := place{folder, r.name()}, 0
	if r.Opcode == fuse.Rmdir {
		flags = unix.AT_REMOVEDIR
	}
	return s.in(folder, r, func(dir int) error {
		err := unix.Unlinkat(dir, p.name, flags)
		if err == nil {
			s.detach(p)
		}
		return err
	})
}
