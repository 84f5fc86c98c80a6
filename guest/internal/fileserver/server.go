// Package fileserver serves a folder to a virtual machine, as FUSE over a byte
// stream. It runs on the host, inside a sandbox, and distrusts every request.
package fileserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// Config says what to serve.
type Config struct {
	// Root is the folder that the guest mounts. Mounts below it are served too.
	Root string
	// Lifetimes says, for an entry of Root, how long the guest may cache names
	// and attributes from there down. Missing means not at all.
	Lifetimes map[string]time.Duration
	// GuestID is how the server's own user and group appear, or SameIDs.
	GuestID uint32
	// Wrote is called from another goroutine after files have changed: at most
	// every 20 ms, and always after the last change.
	Wrote func()
}

type server struct {
	*tree
	owners  owners
	handles handles
	now     func() time.Time
	changed func()
	out     reply
}

// Serve answers requests in order until the stream ends. It needs /proc. It
// clears the process's umask, since the guest has applied its own.
func Serve(stream int, c Config) error {
	if err := unix.SetNonblock(stream, false); err != nil {
		return fmt.Errorf("open the file stream: %w", err)
	}
	s, err := newServer(c)
	if err != nil {
		return err
	}
	defer s.close()
	if c.Wrote != nil {
		var stop func()
		s.changed, stop = throttle(c.Wrote)
		defer stop()
	}
	return s.serve(socket(stream))
}

func newServer(c Config) (*server, error) {
	unix.Umask(0)
	t, err := newTree(c.Root, c.Lifetimes)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", c.Root, err)
	}
	return &server{
		tree: t, owners: newOwners(c.GuestID), handles: newHandles(),
		now: time.Now, changed: func() {}, out: newReply(),
	}, nil
}

func (s *server) close() {
	for _, h := range s.handles.open {
		unix.Close(h.fd)
	}
	s.tree.close()
}

func (s *server) serve(stream io.ReadWriter) error {
	in := bufio.NewReaderSize(stream, fuse.MaxMessage)
	for {
		r, err := peek(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read a file request: %w", err)
		}
		if answer := s.answer(&r); len(answer) > 0 {
			if _, err := stream.Write(answer); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fmt.Errorf("answer a file request: %w", err)
			}
		}
		_, _ = in.Discard(int(r.Len)) // It is all in the buffer.
	}
}

// answer carries out a request, and returns what to send until the next call.
func (s *server) answer(r *request) []byte {
	s.out.begin()
	s.owners.become(r.UID, r.GID)
	err := s.dispatch(r)
	if changes(r) {
		s.changed()
	}
	if r.Unique == fuse.Answered || r.Opcode == fuse.Forget || r.Opcode == fuse.BatchForget || r.Opcode == fuse.Interrupt {
		return nil
	}
	return s.out.finish(r.Unique, err)
}

// changes reports whether a request may have changed the space in use. Even
// one that failed may have copied a file up.
func changes(r *request) bool {
	switch r.Opcode {
	case fuse.Setattr, fuse.Symlink, fuse.Mknod, fuse.Mkdir, fuse.Unlink, fuse.Rmdir, fuse.Rename, fuse.Rename2,
		fuse.Link, fuse.Write, fuse.Setxattr, fuse.Removexattr, fuse.Create, fuse.Fallocate, fuse.CopyFileRange:
		return true
	}
	return r.opensToWrite
}

func (s *server) dispatch(r *request) error {
	switch r.Opcode {
	case fuse.Init:
		return s.negotiate(r)
	case fuse.Forget:
		s.forget(r.Node, take[fuse.ForgetIn](r).Lookups)
		return nil
	case fuse.BatchForget:
		for count := take[fuse.BatchForgetIn](r).Count; count > 0 && r.err == nil; count-- {
			one := take[fuse.ForgetOne](r)
			s.forget(one.Node, one.Lookups)
		}
		return nil
	case fuse.Read:
		return s.read(r)
	case fuse.Write:
		return s.write(r)
	case fuse.Fallocate:
		return s.fallocate(r)
	case fuse.Lseek:
		return s.lseek(r)
	case fuse.CopyFileRange:
		return s.copyFileRange(r)
	case fuse.Readdirplus:
		return s.readdirplus(r)
	case fuse.Release, fuse.Releasedir:
		return s.release(r)
	}
	operation := onNode(r.Opcode)
	if operation == nil {
		// After this the kernel keeps flush, fsync, poll and the like to itself.
		return unix.ENOSYS
	}
	n, err := s.node(r.Node)
	if err != nil {
		return err
	}
	return operation(s, n, r)
}

func onNode(op fuse.Opcode) func(*server, *node, *request) error {
	switch op {
	case fuse.Lookup:
		return (*server).lookup
	case fuse.Getattr:
		return (*server).getattr
	case fuse.Setattr:
		return (*server).setattr
	case fuse.Readlink:
		return (*server).readlink
	case fuse.Symlink:
		return (*server).symlink
	case fuse.Mknod:
		return (*server).mknod
	case fuse.Mkdir:
		return (*server).mkdir
	case fuse.Unlink, fuse.Rmdir:
		return (*server).remove
	case fuse.Rename, fuse.Rename2:
		return (*server).rename
	case fuse.Link:
		return (*server).link
	case fuse.Open:
		return (*server).open
	case fuse.Create:
		return (*server).create
	case fuse.Opendir:
		return (*server).opendir
	case fuse.Statfs:
		return (*server).statfs
	case fuse.Access:
		return (*server).access
	case fuse.Getxattr:
		return (*server).getxattr
	case fuse.Listxattr:
		return (*server).listxattr
	case fuse.Setxattr:
		return (*server).setxattr
	case fuse.Removexattr:
		return (*server).removexattr
	}
	return nil
}

// features leaves out the writeback cache, so that a write that has returned is
// on the host, and locks, which the guest's kernel then keeps. The host's kernel
// clears set-id bits, since the server has no capabilities there.
const features = fuse.AsyncRead | fuse.AtomicTrunc | fuse.BigWrites | fuse.AutoInvalData | fuse.DoReaddirplus |
	fuse.ParallelDirops | fuse.MaxPages | fuse.CacheSymlinks | fuse.HandleKillprivV2

func (s *server) negotiate(r *request) error {
	in := take[fuse.InitIn](r)
	if in.Major != fuse.Major || in.Minor < 31 {
		return unix.EPROTO
	}
	put(&s.out, fuse.InitOut{
		Major: fuse.Major, Minor: fuse.Minor, Flags: in.Flags & features,
		MaxReadahead: fuse.Readahead, MaxWrite: fuse.MaxData, MaxPages: uint16(fuse.MaxData / unix.Getpagesize()),
		MaxBackground: 64, CongestionThreshold: 48, TimeGran: 1,
	})
	return nil
}
