package filerelay

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// A child is a forked process with no Go runtime, whose scheduler and timers
// would cost more than the copying. Its code must not call the runtime, as
// even copy does under the race detector.
type child struct {
	device, stream uintptr
	buf            []byte
}

type direction int

const (
	toHost direction = iota
	toGuest
)

// maxHeld bounds the bytes of requests that wait to be sent with a later one.
const maxHeld = 4096

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) fork(way direction) (pid uintptr, errno syscall.Errno) {
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	low, high := min(c.device, c.stream), max(c.device, c.stream)
	closeRange(0, low)
	closeRange(low+1, high)
	closeRange(high+1, 1<<31)
	if way == toHost {
		c.sendRequests()
	} else {
		c.deliverReplies()
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 1, 0, 0, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func closeRange(first, end uintptr) {
	if first < end {
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, first, end-1, 0, 0, 0, 0)
	}
}

// transfer reads or writes once.
//
//go:nosplit
//go:norace
//go:nocheckptr
func transfer(trap, fd uintptr, buf []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)), 0, 0, 0)
		if errno != unix.EINTR {
			return int(n), errno
		}
	}
}

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) sendRequests() {
	for end := 0; ; {
		n, errno := transfer(unix.SYS_READ, c.device, c.buf[end:])
		if errno != 0 || n < fuse.InHeaderSize {
			return
		}
		route := c.route(c.buf[end : end+n])
		if route == drop {
			continue
		}
		if end += n; route == hold && end <= maxHeld {
			continue
		}
		for sent := 0; sent < end; sent += n {
			if n, errno = transfer(unix.SYS_WRITE, c.stream, c.buf[sent:end]); errno != 0 {
				return
			}
		}
		end = 0
	}
}

// A route is what becomes of a request.
type route int

const (
	send route = iota
	hold
	drop
)

// route answers a request itself if the server's answer is known.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) route(request []byte) route {
	header, body := (*fuse.InHeader)(unsafe.Pointer(&request[0])), request[fuse.InHeaderSize:]
	switch header.Opcode {
	case fuse.Forget, fuse.BatchForget:
		return hold
	case fuse.Interrupt:
		// The server finishes what it has begun. After this the kernel asks no more.
		c.answer(header, unix.ENOSYS)
		return drop
	case fuse.Ioctl:
		// Python asks of every file that it opens whether it is a terminal.
		c.answer(header, unix.ENOTTY)
		return drop
	case fuse.Getxattr:
		// The kernel itself asks for security.capability, before it writes to a file.
		if !served(body[unsafe.Sizeof(fuse.GetxattrIn{}):]) {
			c.answer(header, unix.ENODATA)
			return drop
		}
	case fuse.Setxattr:
		// cp and mv try to set an access list on each file.
		if !served(body[unsafe.Sizeof(fuse.SetxattrIn{}):]) {
			c.answer(header, unix.EOPNOTSUPP)
			return drop
		}
	case fuse.Release, fuse.Releasedir:
		c.answer(header, 0)
		header.Unique = fuse.Answered
		// A file that was written may be a deleted one, whose space must be freed now.
		if (*fuse.ReleaseIn)(unsafe.Pointer(&body[0])).Flags&unix.O_ACCMODE == unix.O_RDONLY {
			return hold
		}
	}
	return send
}

//go:nosplit
//go:norace
func served(name []byte) bool {
	for i := range len(fuse.XattrPrefix) {
		if i == len(name) || name[i] != fuse.XattrPrefix[i] {
			return false
		}
	}
	return true
}

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) answer(to *fuse.InHeader, errno syscall.Errno) {
	reply := fuse.OutHeader{Len: uint32(fuse.OutHeaderSize), Error: -int32(errno), Unique: to.Unique}
	_, _ = transfer(unix.SYS_WRITE, c.device, (*[fuse.OutHeaderSize]byte)(unsafe.Pointer(&reply))[:]) // The caller may have gone.
}

// deliverReplies never moves data: a reply that starts in the buffer's first
// half is completed in the second, and then the buffer is empty.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) deliverReplies() {
	for start, end := 0, 0; ; {
		size := fuse.OutHeaderSize
		if end-start >= size {
			size = int((*fuse.OutHeader)(unsafe.Pointer(&c.buf[start])).Len)
		}
		if size < fuse.OutHeaderSize || size > fuse.MaxMessage {
			return
		}
		if end-start >= size {
			// This fails for a caller that has gone, or a node that the kernel has forgotten.
			_, _ = transfer(unix.SYS_WRITE, c.device, c.buf[start:start+size])
			if start += size; start == end {
				start, end = 0, 0
			}
			continue
		}
		n, errno := transfer(unix.SYS_READ, c.stream, c.buf[end:max(start+size, fuse.MaxMessage)])
		if errno != 0 || n == 0 {
			return
		}
		end += n
	}
}
