package wasi

import (
	"crypto/rand"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// moved reports a transfer's size at the given address.
func (s *System) moved(at uint32, size int, err error) syscall.Errno {
	if err != nil {
		return errnoOf(err)
	}
	s.Memory.put32(at, uint32(size))
	return 0
}

func (s *System) fdRead(a args) syscall.Errno {
	f, buffers := s.file(a.u32(0)), s.Memory.vectors(a.u32(1), a.u32(2))
	var size int
	var err error
	switch {
	case f == nil || f.kind == stdout || f.kind == stderr:
		return unix.EBADF
	case f.kind == folder:
		return unix.EISDIR
	case f.kind == null || len(buffers) == 0:
	case f.kind == regular:
		size, err = unix.Readv(f.fd, buffers)
	case f.kind == random:
		size, err = rand.Read(buffers[0])
	default:
		input := &link.Input{Wait: -1}
		if f.flags&flagNonblock != 0 {
			input.Wait = 0
		}
		for _, b := range buffers {
			input.Max = min(input.Max+len(b), link.MaxData)
		}
		reply := s.ask(input)
		if reply.Errno != 0 {
			return reply.Errno
		}
		for _, b := range buffers {
			size += copy(b, reply.Data[size:])
		}
	}
	return s.moved(a.u32(3), size, err)
}

func (s *System) fdWrite(a args) syscall.Errno {
	f, buffers := s.file(a.u32(0)), s.Memory.vectors(a.u32(1), a.u32(2))
	if f == nil || f.kind == stdin || f.kind == folder {
		return unix.EBADF
	} else if f.kind == regular {
		size, err := unix.Writev(f.fd, buffers)
		return s.moved(a.u32(3), size, err)
	}
	// wasi-libc writes what it has buffered and what is new as two.
	if len(buffers) == 2 && len(buffers[0])+len(buffers[1]) <= 4096 {
		buffers = [][]byte{slices.Concat(buffers...)}
	}
	size := 0
	for _, b := range buffers {
		if size += len(b); f.kind == stdout || f.kind == stderr {
			for part := range slices.Chunk(b, link.MaxData) {
				s.tell(&link.Output{Stderr: f.kind == stderr, Data: part})
			}
		}
	}
	return s.moved(a.u32(3), size, nil)
}

func (s *System) fdPread(a args) syscall.Errno  { return s.transferAt(a, unix.Preadv) }
func (s *System) fdPwrite(a args) syscall.Errno { return s.transferAt(a, unix.Pwritev) }

func (s *System) transferAt(a args, transfer func(int, [][]byte, int64) (int, error)) syscall.Errno {
	fd, errno := s.regular(a.u32(0), unix.ESPIPE)
	if errno != 0 {
		return errno
	}
	size, err := transfer(fd, s.Memory.vectors(a.u32(1), a.u32(2)), int64(a[3]))
	return s.moved(a.u32(4), size, err)
}

func (s *System) fdSeek(a args) syscall.Errno {
	var offset int64
	var err error
	switch f, whence := s.file(a.u32(0)), a.u32(2); {
	case f == nil:
		return unix.EBADF
	case whence > unix.SEEK_END:
		return unix.EINVAL
	case f.kind == regular:
		offset, err = unix.Seek(f.fd, int64(a[1]), int(whence))
	case f.kind == stdin || f.kind == stdout || f.kind == stderr:
		return unix.ESPIPE
	}
	if err == nil {
		s.Memory.put64(a.u32(3), uint64(offset))
	}
	return errnoOf(err)
}
