package wasi

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// maxFiles bounds a module's descriptors.
const maxFiles = 1000

type kind uint8

const (
	regular kind = iota
	folder
	stdin
	stdout
	stderr
	null
	random
)

// devices are served here, as the file system has none.
var devices = map[string]kind{
	"/dev/stdin": stdin, "/dev/stdout": stdout, "/dev/stderr": stderr, "/dev/null": null, "/dev/random": random, "/dev/urandom": random,
}

func (k kind) info() link.Info {
	if k == null || k == random {
		return link.Info{Mode: unix.S_IFCHR, Ino: uint64(k), Links: 1}
	}
	return link.Info{Mode: unix.S_IFIFO, Ino: uint64(k), Links: 1}
}

// A file is one of a module's descriptors.
type file struct {
	kind kind
	fd   int // the host's, for a regular file
	// path follows the module's own renames, and is empty once it has replaced or removed the file.
	path    string
	preopen string
	flags   uint16
	lacks   uint64 // rights
	entries []link.Entry
}

func (s *System) file(fd uint32) *file {
	if uint64(fd) >= uint64(len(s.files)) {
		return nil
	}
	return s.files[fd]
}

// regular returns a host descriptor, or refuses another kind with the given error.
func (s *System) regular(fd uint32, otherwise syscall.Errno) (int, syscall.Errno) {
	switch f := s.file(fd); {
	case f == nil:
		return -1, unix.EBADF
	case f.kind != regular:
		return -1, otherwise
	default:
		return f.fd, 0
	}
}

// free returns the lowest number that is not in use.
func (s *System) free() int {
	if fd := slices.Index(s.files, nil); fd >= 0 {
		return fd
	}
	s.files = append(s.files, nil)
	return len(s.files) - 1
}

func (s *System) fdClose(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil {
		return unix.EBADF
	}
	if s.files[a.u32(0)] = nil; f.kind != regular {
		return 0
	}
	errno, _ := unix.Close(f.fd).(syscall.Errno) //nolint:errorlint // It is not wrapped.
	return errno
}

func (s *System) fdRenumber(a args) syscall.Errno {
	from, to := a.u32(0), a.u32(1)
	if s.file(from) == nil || s.file(to) == nil {
		return unix.EBADF
	}
	if from != to {
		_ = s.fdClose(a[1:]) // As with dup2.
		s.files[to], s.files[from] = s.files[from], nil
	}
	return 0
}

func (s *System) fdPrestatGet(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil || f.preopen == "" {
		return unix.EBADF
	}
	s.Memory.put64(a.u32(1), uint64(len(f.preopen))<<32)
	return 0
}

func (s *System) fdPrestatDirName(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil || f.preopen == "" {
		return unix.EBADF
	} else if copy(s.Memory.at(a.u32(1), uint64(a.u32(2))), f.preopen) < len(f.preopen) {
		return unix.ENAMETOOLONG
	}
	return 0
}

func (s *System) fdFdstatGet(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil {
		return unix.EBADF
	}
	kind, lacks := f.kind.info().Type(), f.lacks
	switch f.kind {
	case regular:
		kind = unix.S_IFREG
	case folder:
		kind = unix.S_IFDIR
	case stdin:
		lacks = rightSeek | rightWrite
	case stdout, stderr:
		lacks = rightSeek | rightRead | rightReaddir
	}
	to := s.Memory.at(a.u32(1), 24)
	le.PutUint64(to, uint64(filetype(kind))|uint64(f.flags)<<16)
	le.PutUint64(to[8:], allRights&^lacks)
	le.PutUint64(to[16:], allRights)
	return 0
}

func (s *System) fdFdstatSetFlags(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil {
		return unix.EBADF
	}
	const settable = flagAppend | flagNonblock
	if f.flags = f.flags&^settable | uint16(a[1])&settable; f.kind != regular {
		return 0
	}
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, hostFlags(f.flags))
	return errnoOf(err)
}

func (s *System) fdFilestatGet(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil {
		return unix.EBADF
	}
	info := f.kind.info()
	switch f.kind {
	case folder:
		reply := s.ask(&link.Request{Op: link.Stat, Path: f.path})
		if info = reply.Info; reply.Errno != 0 {
			return reply.Errno
		}
	case regular:
		var st unix.Stat_t
		if err := unix.Fstat(f.fd, &st); err != nil {
			return errnoOf(err)
		}
		info = link.Info{
			Dev: st.Dev, Ino: st.Ino, Links: uint64(st.Nlink), Mode: st.Mode, Size: st.Size, //nolint:unconvert // Its width varies with the architecture.
			Atime: st.Atim.Nano(), Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(),
		}
	}
	s.Memory.putFilestat(a.u32(1), info)
	return 0
}

// fdFilestatSetTimes goes by the path, since the descriptor may be one of a read-only layer.
func (s *System) fdFilestatSetTimes(a args) syscall.Errno {
	f := s.file(a.u32(0))
	if f == nil {
		return unix.EBADF
	} else if f.path == "" {
		return 0
	}
	return s.setTimes(f.path, unix.O_NOFOLLOW, a[1:])
}

func (s *System) fdFilestatSetSize(a args) syscall.Errno {
	fd, errno := s.regular(a.u32(0), unix.EINVAL)
	if errno != 0 {
		return errno
	}
	return errnoOf(unix.Ftruncate(fd, int64(a[1])))
}

func (s *System) fdAllocate(a args) syscall.Errno {
	fd, errno := s.regular(a.u32(0), unix.ESPIPE)
	if errno != 0 {
		return errno
	}
	return errnoOf(unix.Fallocate(fd, 0, int64(a[1]), int64(a[2])))
}

func (s *System) fdAdvise(a args) syscall.Errno {
	_, errno := s.regular(a.u32(0), unix.ESPIPE)
	return errno
}

func (s *System) fdSync(a args) syscall.Errno {
	fd, errno := s.regular(a.u32(0), 0)
	if fd < 0 {
		return errno
	}
	return errnoOf(unix.Fsync(fd))
}

func (s *System) fdReaddir(a args) syscall.Errno {
	f, to, cookie := s.file(a.u32(0)), s.Memory.at(a.u32(1), uint64(a.u32(2))), a[3]
	if f == nil {
		return unix.EBADF
	} else if f.kind != folder {
		return unix.ENOTDIR
	}
	if cookie == 0 || f.entries == nil {
		reply := s.ask(&link.Request{Op: link.List, Path: f.path})
		if reply.Errno != 0 {
			return reply.Errno
		}
		// Readers take an inode number of 0 for one that they must look up.
		f.entries = append([]link.Entry{{Name: ".", Ino: reply.Info.Ino, Type: unix.S_IFDIR}, {Name: "..", Ino: 1, Type: unix.S_IFDIR}}, reply.Entries...)
	}
	used := 0
	for ; cookie < uint64(len(f.entries)) && used < len(to); cookie++ {
		e := f.entries[cookie]
		var head [24]byte
		le.PutUint64(head[:], cookie+1)
		le.PutUint64(head[8:], e.Ino)
		le.PutUint64(head[16:], uint64(len(e.Name))|uint64(filetype(e.Type))<<32)
		used += copy(to[used:], head[:])
		used += copy(to[used:], e.Name)
	}
	s.Memory.put32(a.u32(4), uint32(used))
	return 0
}
