package fileserver

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

const (
	maxHandles = 1 << 16
	// spareDescriptors let requests that open nothing go on when handles have run out.
	spareDescriptors = cachedFolders + 32
)

// A handle is an open regular file or folder.
type handle struct {
	node *node
	fd   int
}

type handles struct {
	open  map[uint64]*handle
	last  uint64
	limit int
}

func newHandles() handles {
	files := unix.Rlimit{Cur: maxHandles}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // The kernel enforces it anyway.
	most := int(min(files.Cur, maxHandles))
	return handles{open: map[uint64]*handle{}, limit: max(most-spareDescriptors, most/2)}
}

func (t *handles) full() bool { return len(t.open) >= t.limit }

func (t *handles) add(n *node, fd int) uint64 {
	h := &handle{n, fd}
	n.handles = append(n.handles, h)
	t.last++
	t.open[t.last] = h
	return t.last
}

// get returns a handle of one kind, if all that was taken from the request is valid.
func (t *handles) get(r *request, id uint64, kind uint16) (*handle, error) {
	if r.err != nil {
		return nil, r.err
	}
	if h := t.open[id]; h != nil && h.node.is(kind) {
		return h, nil
	}
	return nil, unix.EBADF
}

func (s *server) release(r *request) error {
	id := take[fuse.ReleaseIn](r).Handle
	h := s.handles.open[id]
	if h == nil {
		return unix.EBADF
	}
	delete(s.handles.open, id)
	i := slices.Index(h.node.handles, h)
	h.node.handles = slices.Delete(h.node.handles, i, i+1)
	s.collect(h.node)
	return unix.Close(h.fd)
}
