package fileserver

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

func (s *server) opendir(n *node, _ *request) error {
	if !n.is(unix.S_IFDIR) {
		return unix.ENOTDIR
	} else if n != s.root && len(n.places) == 0 {
		return unix.ENOENT
	}
	fd, st, err := s.reopen(n, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	// A listing expires with its entries. One request then renews many of them,
	// and an overlay's folder does not show a change below it in its times.
	flags, now := uint32(fuse.CacheDir), s.now().UnixNano()
	if s.revalidate(n, &st) && time.Duration(now-n.listed) < n.lifetime {
		flags |= fuse.KeepCache
	} else {
		n.listed = now
	}
	put(&s.out, fuse.OpenOut{Handle: s.handles.add(n, fd), Flags: flags})
	return nil
}

// readdirplus hands the host's offsets to the guest, so no listing is kept here.
func (s *server) readdirplus(r *request) error {
	in := take[fuse.ReadIn](r)
	h, err := s.handles.get(r, in.Handle, unix.S_IFDIR)
	if err != nil {
		return err
	}
	if _, err := unix.Seek(h.fd, in.Offset, io.SeekStart); err != nil {
		return err
	}
	size := int(min(in.Size, fuse.MaxData))
	room := size
	var batch [2048]byte
	for {
		n, err := unix.Getdents(h.fd, batch[:])
		if err != nil && room == size {
			return err
		} else if n <= 0 {
			return nil // What was counted as looked up must be sent.
		}
		for e := range dirents(batch[:n]) {
			padding := -len(e.name) & 7
			need := int(unsafe.Sizeof(fuse.Direntplus{})) + len(e.name) + padding
			if need > room {
				return nil
			}
			if out, ok := s.describe(h, e); ok {
				put(&s.out, out)
				s.out.buf = append(append(s.out.buf, e.name...), make([]byte, padding)...)
				room -= need
			}
		}
	}
}

// describe looks an entry up, and reports whether it still exists. If the
// lookup fails, the name is listed without a node.
func (s *server) describe(h *handle, e dirent) (fuse.Direntplus, bool) {
	out := fuse.Direntplus{Ino: e.inode, Next: e.next, Namelen: uint32(len(e.name)), Type: uint32(e.kind)}
	if e.name == "." || e.name == ".." {
		n := h.node
		if e.name == ".." && len(n.places) > 0 {
			n = n.places[0].parent
		}
		out.Ino = n.inode.number
		return out, true
	}
	st, err := statAt(h.fd, e.name)
	if err != nil {
		return out, !errors.Is(err, unix.ENOENT)
	}
	if n, err := s.found(h.fd, place{h.node, e.name}, &st); err == nil {
		out.Entry, out.Ino = s.entry(n, &st), n.inode.number
	}
	out.Type = uint32(st.Mode >> 12)
	return out, true
}

type dirent struct {
	inode uint64
	next  int64
	kind  uint8
	name  string
}

// dirents decodes what getdents64 returned.
func dirents(buf []byte) iter.Seq[dirent] {
	return func(yield func(dirent) bool) {
		order := binary.NativeEndian
		for len(buf) > 0 {
			size := order.Uint16(buf[16:])
			name, _, _ := bytes.Cut(buf[19:size], []byte{0})
			if !yield(dirent{order.Uint64(buf), int64(order.Uint64(buf[8:])), buf[18], string(name)}) {
				return
			}
			buf = buf[size:]
		}
	}
}
