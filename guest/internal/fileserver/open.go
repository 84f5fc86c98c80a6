package fileserver

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// hostFlags leaves out O_APPEND, which goes with each write instead: it can be
// changed later, and does not apply to mapped pages.
func hostFlags(guest uint32) int {
	return int(guest&(unix.O_ACCMODE|unix.O_TRUNC)) | unix.O_NONBLOCK | unix.O_CLOEXEC
}

func writes(flags uint32) bool { return flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY }

// reopen opens a node for use. The pin has checked its type, so no link is
// followed and no FIFO or device is ever opened.
func (s *server) reopen(n *node, flags int) (int, status, error) {
	if s.handles.full() {
		return -1, status{}, unix.EMFILE
	}
	pinned, err := s.pinToOpen(n)
	if err != nil {
		return -1, status{}, err
	}
	defer unix.Close(pinned)
	fd, failed := unix.Open(procPath(pinned), flags, 0)
	st, err := s.adoptOpen(n, pinned)
	if failed != nil {
		return -1, st, failed
	} else if err != nil {
		unix.Close(fd)
	}
	return fd, st, err
}

func (s *server) open(n *node, r *request) error {
	in := take[fuse.OpenIn](r)
	if r.err != nil || !n.is(unix.S_IFREG) {
		return unix.EINVAL
	}
	r.opensToWrite = writes(in.Flags)
	fd, st, err := s.reopen(n, hostFlags(in.Flags))
	if err != nil {
		return err
	}
	var flags uint32
	if s.revalidate(n, &st) {
		flags = fuse.KeepCache
	}
	put(&s.out, fuse.OpenOut{Handle: s.handles.add(n, fd), Flags: flags})
	return nil
}

// revalidate brings the guest up to date as it opens a node, and reports
// whether it may keep the data that it has cached.
func (s *server) revalidate(n *node, st *status) bool {
	now := s.attr(n, st)
	now.Atime, now.AtimeNsec = n.told.Atime, n.told.AtimeNsec
	if now != n.told {
		// Attributes only. To drop data the kernel would wait for reads, whose replies come after this.
		put(&s.out, fuse.InvalInodeOut{Node: n.id, Offset: -1})
		s.out.notify(fuse.NotifyInvalInode)
	}
	keep := n.cached == st.version()
	n.cached = st.version()
	if s.justChanged(st) {
		n.cached = version{}
	}
	return keep
}

// justChanged reports whether a further change could leave a file's times as
// they are, because the file system's clock has not ticked.
func (s *server) justChanged(st *status) bool {
	tick := 20 * time.Millisecond
	if st.Ctime.Nsec == 0 {
		tick = 2 * time.Second
	}
	return s.now().Sub(time.Unix(st.Ctime.Sec, int64(st.Ctime.Nsec))).Abs() < tick
}

func (s *server) create(folder *node, r *request) error {
	in, p := take[fuse.CreateIn](r), place{folder, r.name()}
	return s.in(folder, r, func(dir int) error {
		if s.handles.full() {
			return unix.EMFILE
		} else if s.full() {
			return unix.ENFILE
		}
		fd, err := unix.Openat(dir, p.name, hostFlags(in.Flags)|unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW, in.Mode&0o7777)
		if errors.Is(err, unix.EEXIST) && in.Flags&unix.O_EXCL == 0 {
			return unix.ESTALE // The guest remembers the name as absent. This has it look again.
		} else if err != nil {
			return err
		}
		st, err := statAt(fd, "")
		if err != nil {
			unix.Close(fd)
			return err
		}
		s.detach(p)
		n := s.add(st.identity())
		s.attach(n, p)
		n.lookups, n.lifetime, n.upper = 1, s.lifetimeAt(p), true
		put(&s.out, s.entry(n, &st))
		put(&s.out, fuse.OpenOut{Handle: s.handles.add(n, fd)})
		return nil
	})
}
