package fileserver

import (
	"bytes"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// maxXattr is Linux's bound on a value, and on a list of names.
const maxXattr = 64 << 10

// xattrName takes a name, and refuses one that is not served.
func (r *request) xattrName(refusal unix.Errno) string {
	name := r.text()
	if r.err == nil && !strings.HasPrefix(name, fuse.XattrPrefix) {
		r.err = refusal
	}
	return name
}

func (s *server) getxattr(n *node, r *request) error {
	in, name := take[fuse.GetxattrIn](r), r.xattrName(unix.ENODATA)
	if r.err != nil {
		return r.err
	}
	return s.putSized(n, in.Size, func(path string, buf []byte) (int, error) { return unix.Getxattr(path, name, buf) })
}

func (s *server) listxattr(n *node, r *request) error {
	in := take[fuse.GetxattrIn](r)
	if r.err != nil {
		return r.err
	}
	return s.putSized(n, in.Size, func(path string, buf []byte) (int, error) {
		size, err := unix.Listxattr(path, buf)
		if err != nil {
			return 0, err
		}
		served := buf[:0]
		for name := range bytes.SplitAfterSeq(buf[:size], []byte{0}) {
			if bytes.HasPrefix(name, []byte(fuse.XattrPrefix)) {
				served = append(served, name...)
			}
		}
		return len(served), nil
	})
}

// putSized replies with what get returns, or if room is 0 with its length.
func (s *server) putSized(n *node, room uint32, get func(path string, buf []byte) (int, error)) error {
	return s.with(n, func(fd int) error {
		return s.out.fill(maxXattr, func(buf []byte) (int, error) {
			size, err := get(procPath(fd), buf)
			switch {
			case err != nil:
				return 0, err
			case room == 0:
				return copy(buf, fuse.Bytes(&fuse.SizeOut{Size: uint32(size)})), nil
			case uint32(size) > room:
				return 0, unix.ERANGE
			}
			return size, nil
		})
	})
}

func (s *server) setxattr(n *node, r *request) error {
	in, name := take[fuse.SetxattrIn](r), r.xattrName(unix.EOPNOTSUPP)
	value := r.data(in.Size)
	if r.err != nil {
		return r.err
	}
	return s.alter(n, func(path string) error { return unix.Setxattr(path, name, value, int(in.Flags)) })
}

func (s *server) removexattr(n *node, r *request) error {
	name := r.xattrName(unix.EOPNOTSUPP)
	if r.err != nil {
		return r.err
	}
	return s.alter(n, func(path string) error { return unix.Removexattr(path, name) })
}
