package wasi

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// path returns the absolute path for a folder's descriptor, and a name's address and length.
func (s *System) path(fd, at, size uint64) (string, syscall.Errno) {
	dir := s.file(uint32(fd))
	switch {
	case dir == nil:
		return "", unix.EBADF
	case dir.kind != folder:
		return "", unix.ENOTDIR
	case uint32(size) == 0 || dir.path == "":
		return "", unix.ENOENT
	}
	name, errno := s.text(at, size)
	switch {
	case errno != 0 || path.IsAbs(name):
	case dir.path == "/" || dir.preopen == "." && s.beginsAtRoot("/"+name):
		name = "/" + name
	default:
		name = dir.path + "/" + name
	}
	if len(name) > link.MaxPath {
		return "", unix.ENAMETOOLONG
	}
	return name, errno
}

func (s *System) text(at, size uint64) (string, syscall.Errno) {
	if uint32(size) > link.MaxPath {
		return "", unix.ENAMETOOLONG
	}
	return string(s.Memory.at(uint32(at), uint64(uint32(size)))), 0
}

// beginsAtRoot tells wasi-libc's absolute paths from its relative ones. It sends
// both to the folder ".", and without a leading slash.
func (s *System) beginsAtRoot(name string) bool {
	_, device := devices[name]
	return device || slices.ContainsFunc(s.run.Roots, func(root string) bool { return within(name, root) })
}

func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func followFlags(lookup uint64) int {
	if lookup&1 == 0 {
		return unix.O_NOFOLLOW
	}
	return 0
}

func hostFlags(fdflags uint16) (flags int) {
	for _, pair := range [...][2]int{{flagAppend, unix.O_APPEND}, {flagDsync, unix.O_DSYNC}, {flagSync, unix.O_SYNC}} {
		if int(fdflags)&pair[0] != 0 {
			flags |= pair[1]
		}
	}
	return flags
}

func onPath(op link.Op) func(*System, args) syscall.Errno {
	return func(s *System, a args) syscall.Errno {
		name, errno := s.path(a[0], a[1], a[2])
		if errno == 0 {
			errno = s.ask(&link.Request{Op: op, Path: name}).Errno
		}
		if errno == 0 && op != link.Mkdir {
			s.follow(name, "")
		}
		return errno
	}
}

// follow keeps open files' paths right after a rename or, without a new name, a removal.
func (s *System) follow(from, to string) {
	from = path.Clean(from)
	for _, f := range s.files {
		switch {
		case f == nil || !within(f.path, from):
		case to == "":
			f.path = ""
		default:
			f.path = path.Join(to, f.path[len(from):])
		}
	}
}

func (s *System) pathOpen(a args) syscall.Errno {
	name, errno := s.path(a[0], a[2], a[3])
	result, fd := s.Memory.at(a.u32(8), 4), s.free()
	if errno != 0 {
		return errno
	} else if fd >= maxFiles {
		return unix.EMFILE
	}
	f := &file{flags: uint16(a[7])}
	flags := followFlags(a[1]) | hostFlags(f.flags)
	for bit, flag := range [...]int{unix.O_CREAT, unix.O_DIRECTORY, unix.O_EXCL, unix.O_TRUNC} {
		if a[4]>>bit&1 != 0 {
			flags |= flag
		}
	}
	switch rights := a[5]; {
	case rights&rightWrite == 0 || flags&unix.O_DIRECTORY != 0:
		f.lacks = rightWrite
	case rights&rightRead == 0:
		flags, f.lacks = flags|unix.O_WRONLY, rightRead|rightReaddir
	default:
		flags |= unix.O_RDWR
	}
	if kind, ok := devices[name]; ok {
		f.kind = kind
	} else if reply := s.ask(&link.Request{Op: link.Open, Path: name, Flags: flags}); reply.Errno != 0 {
		return errnoOf(reply.Errno)
	} else if f.path = reply.Path; reply.Info.Type() == unix.S_IFDIR {
		f.kind = folder
	} else if fds := s.Conn.TakeFDs(); len(fds) == 1 {
		f.fd = fds[0]
	} else {
		return unix.EMFILE
	}
	s.files[fd] = f
	le.PutUint32(result, uint32(fd))
	return 0
}

func (s *System) pathFilestatGet(a args) syscall.Errno {
	name, errno := s.path(a[0], a[2], a[3])
	if errno != 0 {
		return errno
	}
	if kind, ok := devices[name]; ok {
		s.Memory.putFilestat(a.u32(4), kind.info())
		return 0
	}
	reply := s.ask(&link.Request{Op: link.Stat, Path: name, Flags: followFlags(a[1])})
	if reply.Errno == 0 {
		s.Memory.putFilestat(a.u32(4), reply.Info)
	}
	return reply.Errno
}

func (s *System) pathFilestatSetTimes(a args) syscall.Errno {
	name, errno := s.path(a[0], a[2], a[3])
	if errno != 0 {
		return errno
	}
	return s.setTimes(name, followFlags(a[1]), a[4:])
}

// setTimes takes two times, and two bits for each: to set it, or to set it to now.
func (s *System) setTimes(name string, flags int, a args) syscall.Errno {
	times := [2]int64{link.Keep, link.Keep}
	for i := range times {
		switch a[2] >> (2 * i) & 3 {
		case 1:
			times[i] = int64(a[i])
		case 2:
			times[i] = time.Now().UnixNano()
		case 3:
			return unix.EINVAL
		}
	}
	return s.ask(&link.Request{Op: link.SetTimes, Path: name, Flags: flags, Atime: times[0], Mtime: times[1]}).Errno
}

func (s *System) pathLink(a args) syscall.Errno {
	from, errFrom := s.path(a[0], a[2], a[3])
	to, errTo := s.path(a[4], a[5], a[6])
	if errno := cmp.Or(errFrom, errTo); errno != 0 {
		return errno
	}
	return s.ask(&link.Request{Op: link.Link, Path: from, Other: to, Flags: followFlags(a[1])}).Errno
}

func (s *System) pathRename(a args) syscall.Errno {
	from, errFrom := s.path(a[0], a[1], a[2])
	to, errTo := s.path(a[3], a[4], a[5])
	errno := cmp.Or(errFrom, errTo)
	if errno == 0 {
		errno = s.ask(&link.Request{Op: link.Rename, Path: from, Other: to}).Errno
	}
	if errno == 0 && path.Clean(from) != path.Clean(to) {
		s.follow(to, "")
		s.follow(from, to)
	}
	return errno
}

func (s *System) pathSymlink(a args) syscall.Errno {
	target, errTarget := s.text(a[0], a[1])
	name, errName := s.path(a[2], a[3], a[4])
	if errno := cmp.Or(errTarget, errName); errno != 0 {
		return errno
	}
	return s.ask(&link.Request{Op: link.Symlink, Path: name, Other: target}).Errno
}

func (s *System) pathReadlink(a args) syscall.Errno {
	name, errno := s.path(a[0], a[1], a[2])
	if errno != 0 {
		return errno
	}
	reply := s.ask(&link.Request{Op: link.Readlink, Path: name})
	if reply.Errno == 0 {
		s.Memory.put32(a.u32(5), uint32(copy(s.Memory.at(a.u32(3), uint64(a.u32(4))), reply.Path)))
	}
	return reply.Errno
}
