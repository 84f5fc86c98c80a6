package fileserver

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

func (s *server) attr(n *node, st *status) fuse.Attr {
	return fuse.Attr{
		Ino: n.inode.number, Size: st.Size, Blocks: st.Blocks, Blksize: st.Blksize,
		Atime: st.Atime.Sec, Mtime: st.Mtime.Sec, Ctime: st.Ctime.Sec,
		AtimeNsec: st.Atime.Nsec, MtimeNsec: st.Mtime.Nsec, CtimeNsec: st.Ctime.Nsec,
		Mode: uint32(st.Mode), Nlink: st.Nlink,
		UID: s.owners.user.toGuest(st.Uid), GID: s.owners.group.toGuest(st.Gid),
	}
}

func split(d time.Duration) (seconds uint64, nanoseconds uint32) {
	return uint64(d / time.Second), uint32(d % time.Second)
}

func (s *server) entry(n *node, st *status) fuse.EntryOut {
	n.told = s.attr(n, st)
	sec, nsec := split(n.lifetime)
	return fuse.EntryOut{Node: n.id, EntryValid: sec, EntryValidNsec: nsec, AttrValid: sec, AttrValidNsec: nsec, Attr: n.told}
}

func (s *server) putAttr(n *node, attr fuse.Attr) {
	n.told = attr
	sec, nsec := split(n.lifetime)
	put(&s.out, fuse.AttrOut{Valid: sec, ValidNsec: nsec, Attr: attr})
}

func (s *server) getattr(n *node, _ *request) error {
	if n != s.root && len(n.places) == 0 && len(n.handles) == 0 {
		// The guest holds some things without a handle: a FIFO, or its current folder.
		n.told.Nlink = 0
		s.putAttr(n, n.told)
		return nil
	}
	st, err := s.stat(n)
	if err == nil {
		s.putAttr(n, s.attr(n, &st))
	}
	return err
}

func (s *server) setattr(n *node, r *request) error {
	in := take[fuse.SetattrIn](r)
	if r.err != nil {
		return r.err
	}
	apply := func(fd int) error {
		failed := s.change(n, fd, &in)
		st, err := s.adoptOpen(n, fd)
		if failed != nil {
			return failed
		} else if err == nil {
			s.putAttr(n, s.attr(n, &st))
		}
		return err
	}
	if in.Valid&fuse.SetHandle == 0 {
		return s.with(n, apply)
	}
	h := s.handles.open[in.Handle]
	if h == nil || h.node != n {
		return unix.EBADF
	}
	return apply(h.fd)
}

// change sets the times last, since the rest would alter them.
func (s *server) change(n *node, fd int, in *fuse.SetattrIn) error {
	if n.is(unix.S_IFDIR) && in.Valid&(fuse.SetMode|fuse.SetUID|fuse.SetGID) != 0 {
		s.folders.clear() // Open folders would get round the new rights.
	}
	for _, step := range [...]struct {
		fields uint32
		apply  func(*node, int, *fuse.SetattrIn) error
	}{
		{fuse.SetUID | fuse.SetGID, s.owners.chown},
		{fuse.SetMode, chmod},
		{fuse.SetSize, truncate},
		{fuse.SetAtime | fuse.SetMtime, setTimes},
	} {
		if in.Valid&step.fields != 0 {
			if err := step.apply(n, fd, in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *owners) chown(_ *node, fd int, in *fuse.SetattrIn) (err error) {
	uid, gid := -1, -1
	if in.Valid&fuse.SetUID != 0 {
		uid, err = o.user.toHost(in.UID)
	}
	if in.Valid&fuse.SetGID != 0 && err == nil {
		gid, err = o.group.toHost(in.GID)
	}
	if err != nil {
		return err
	}
	return unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
}

func chmod(n *node, fd int, in *fuse.SetattrIn) error {
	if n.is(unix.S_IFLNK) {
		return unix.EOPNOTSUPP
	}
	return unix.Chmod(procPath(fd), in.Mode&0o7777)
}

func truncate(_ *node, fd int, in *fuse.SetattrIn) error {
	if in.Valid&fuse.SetHandle != 0 {
		return unix.Ftruncate(fd, in.Size) // The file's mode no longer matters.
	}
	return unix.Truncate(procPath(fd), in.Size)
}

func setTimes(_ *node, fd int, in *fuse.SetattrIn) error {
	choose := func(set, now uint32, sec int64, nsec uint32) unix.Timespec {
		switch {
		case in.Valid&set == 0:
			return unix.Timespec{Nsec: unix.UTIME_OMIT}
		case in.Valid&now != 0:
			return unix.Timespec{Nsec: unix.UTIME_NOW}
		}
		return unix.Timespec{Sec: sec, Nsec: int64(nsec)}
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, procPath(fd), []unix.Timespec{
		choose(fuse.SetAtime, fuse.SetAtimeNow, in.Atime, in.AtimeNsec),
		choose(fuse.SetMtime, fuse.SetMtimeNow, in.Mtime, in.MtimeNsec),
	}, 0)
}

func (s *server) access(n *node, r *request) error {
	in := take[fuse.AccessIn](r)
	if r.err != nil {
		return r.err
	}
	return s.with(n, func(fd int) error { return unix.Faccessat(unix.AT_FDCWD, procPath(fd), in.Mask, unix.AT_EACCESS) })
}

func (s *server) statfs(n *node, _ *request) error {
	return s.with(n, func(fd int) error {
		var fs unix.Statfs_t
		err := unix.Fstatfs(fd, &fs)
		put(&s.out, fuse.StatfsOut{
			Blocks: fs.Blocks, Bfree: fs.Bfree, Bavail: fs.Bavail, Files: fs.Files, Ffree: fs.Ffree,
			Bsize: uint32(fs.Bsize), Namelen: uint32(fs.Namelen), Frsize: uint32(fs.Frsize),
		})
		return err
	})
}

func (s *server) readlink(n *node, _ *request) error {
	if !n.is(unix.S_IFLNK) {
		return unix.EINVAL
	}
	return s.with(n, func(fd int) error {
		return s.out.fill(unix.PathMax-1, func(buf []byte) (int, error) { return unix.Readlinkat(fd, "", buf) })
	})
}
