package wasi

import (
	"encoding/binary"
	"errors"
	"slices"
	"syscall"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

var le = binary.LittleEndian

var errPointer = errors.New("a WASI call was given a pointer outside the module's memory")

// Memory is a module's linear memory. A bad pointer is a trap.
type Memory []byte

func (m Memory) at(offset uint32, size uint64) []byte {
	if uint64(offset)+size > uint64(len(m)) {
		panic(errPointer)
	}
	return m[offset:][:size]
}

func (m Memory) put32(offset, value uint32)        { le.PutUint32(m.at(offset, 4), value) }
func (m Memory) put64(offset uint32, value uint64) { le.PutUint64(m.at(offset, 8), value) }

// vectors returns the buffers of an iovec array. Like Linux, it takes only so many.
func (m Memory) vectors(offset, count uint32) (buffers [][]byte) {
	for v := range slices.Chunk(m.at(offset, 8*uint64(min(count, 1024))), 8) {
		if size := le.Uint32(v[4:]); size > 0 {
			buffers = append(buffers, m.at(le.Uint32(v), uint64(size)))
		}
	}
	return buffers
}

func (m Memory) putFilestat(offset uint32, info link.Info) {
	to := m.at(offset, 64)
	for i, field := range [...]uint64{
		info.Dev, info.Ino, uint64(filetype(info.Type())), info.Links, uint64(info.Size), uint64(info.Atime), uint64(info.Mtime), uint64(info.Ctime),
	} {
		le.PutUint64(to[8*i:], field)
	}
}

func filetype(kind uint32) byte {
	switch kind {
	case syscall.S_IFBLK:
		return 1
	case syscall.S_IFCHR:
		return 2
	case syscall.S_IFDIR:
		return 3
	case syscall.S_IFREG:
		return 4
	case syscall.S_IFSOCK:
		return 6
	case syscall.S_IFLNK:
		return 7
	}
	return 0
}

// Bits of fdflags and of rights.
const (
	flagAppend   = 1 << 0
	flagDsync    = 1 << 1
	flagNonblock = 1 << 2
	flagSync     = 1 << 4

	rightRead  = 1 << 1
	rightSeek  = 1<<2 | 1<<5
	rightWrite = 1 << 6
	// wasi-libc takes a descriptor that has this right for a readable one.
	rightReaddir = 1 << 14
	allRights    = 1<<30 - 1
)

// errnos holds Linux's numbers in WASI's order.
var errnos = []syscall.Errno{
	0, syscall.E2BIG, syscall.EACCES, syscall.EADDRINUSE, syscall.EADDRNOTAVAIL, syscall.EAFNOSUPPORT, syscall.EAGAIN, syscall.EALREADY,
	syscall.EBADF, syscall.EBADMSG, syscall.EBUSY, syscall.ECANCELED, syscall.ECHILD, syscall.ECONNABORTED, syscall.ECONNREFUSED,
	syscall.ECONNRESET, syscall.EDEADLK, syscall.EDESTADDRREQ, syscall.EDOM, syscall.EDQUOT, syscall.EEXIST, syscall.EFAULT, syscall.EFBIG,
	syscall.EHOSTUNREACH, syscall.EIDRM, syscall.EILSEQ, syscall.EINPROGRESS, syscall.EINTR, syscall.EINVAL, syscall.EIO, syscall.EISCONN,
	syscall.EISDIR, syscall.ELOOP, syscall.EMFILE, syscall.EMLINK, syscall.EMSGSIZE, syscall.EMULTIHOP, syscall.ENAMETOOLONG, syscall.ENETDOWN,
	syscall.ENETRESET, syscall.ENETUNREACH, syscall.ENFILE, syscall.ENOBUFS, syscall.ENODEV, syscall.ENOENT, syscall.ENOEXEC, syscall.ENOLCK,
	syscall.ENOLINK, syscall.ENOMEM, syscall.ENOMSG, syscall.ENOPROTOOPT, syscall.ENOSPC, syscall.ENOSYS, syscall.ENOTCONN, syscall.ENOTDIR,
	syscall.ENOTEMPTY, syscall.ENOTRECOVERABLE, syscall.ENOTSOCK, syscall.ENOTSUP, syscall.ENOTTY, syscall.ENXIO, syscall.EOVERFLOW,
	syscall.EOWNERDEAD, syscall.EPERM, syscall.EPIPE, syscall.EPROTO, syscall.EPROTONOSUPPORT, syscall.EPROTOTYPE, syscall.ERANGE,
	syscall.EROFS, syscall.ESPIPE, syscall.ESRCH, syscall.ESTALE, syscall.ETIMEDOUT, syscall.ETXTBSY, syscall.EXDEV,
}

func number(errno syscall.Errno) uint64 {
	if n := slices.Index(errnos, errno); n >= 0 {
		return uint64(n)
	}
	return number(syscall.EIO)
}

// errnoOf is for the errors of system calls. Passing the file size limit ends
// a module, as it does a process.
func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	if errno == syscall.EFBIG {
		panic(Exit{Signal: syscall.SIGXFSZ})
	}
	return errno
}
