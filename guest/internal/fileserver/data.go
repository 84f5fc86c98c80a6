package fileserver

import (
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// maxCopy keeps one copy from holding up other requests and the check of the quota.
const maxCopy = 64 << 20

func (s *server) read(r *request) error {
	in := take[fuse.ReadIn](r)
	h, err := s.handles.get(r, in.Handle, unix.S_IFREG)
	if err != nil {
		return err
	}
	return s.out.fill(in.Size, func(buf []byte) (int, error) { return unix.Pread(h.fd, buf, in.Offset) })
}

func (s *server) write(r *request) error {
	in := take[fuse.WriteIn](r)
	data := r.data(in.Size)
	h, err := s.handles.get(r, in.Handle, unix.S_IFREG)
	if err != nil {
		return err
	}
	flags := 0
	if in.Flags&unix.O_APPEND != 0 && in.WriteFlags&fuse.WriteCache == 0 {
		flags = unix.RWF_APPEND // The host may have added to the file too.
	}
	n, err := unix.Pwritev2(h.fd, [][]byte{data}, in.Offset, flags)
	put(&s.out, fuse.SizeOut{Size: uint32(n)})
	return err
}

func (s *server) fallocate(r *request) error {
	in := take[fuse.FallocateIn](r)
	h, err := s.handles.get(r, in.Handle, unix.S_IFREG)
	if err != nil {
		return err
	}
	return unix.Fallocate(h.fd, in.Mode, in.Offset, in.Length)
}

func (s *server) lseek(r *request) error {
	in := take[fuse.LseekIn](r)
	h, err := s.handles.get(r, in.Handle, unix.S_IFREG)
	if err != nil {
		return err
	}
	offset, err := unix.Seek(h.fd, in.Offset, int(in.Whence))
	put(&s.out, fuse.LseekOut{Offset: offset})
	return err
}

func (s *server) copyFileRange(r *request) error {
	in := take[fuse.CopyFileRangeIn](r)
	from, err := s.handles.get(r, in.From, unix.S_IFREG)
	if err != nil {
		return err
	}
	to, err := s.handles.get(r, in.To, unix.S_IFREG)
	if err != nil {
		return err
	}
	n, err := unix.CopyFileRange(from.fd, &in.FromOffset, to.fd, &in.ToOffset, int(min(in.Length, maxCopy)), int(in.Flags))
	put(&s.out, fuse.SizeOut{Size: uint32(n)})
	return err
}
