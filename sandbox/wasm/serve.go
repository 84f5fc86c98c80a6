package wasm

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// serve answers a worker until its module has ended. It distrusts every message.
func (c *call) serve(w *worker) error {
	for c.ctx.Err() == nil {
		m, err := w.conn.Receive()
		switch m := m.(type) {
		case nil:
		case *link.Done:
			return c.finished(w, m)
		case *link.Output:
			if c.print(m) != nil {
				c.cancel(signalled(unix.SIGPIPE))
			}
		case *link.Input:
			err = w.conn.Send(c.input.read(c.ctx, m))
		case *link.Request:
			if err = c.answer(w, m); err == nil && c.changed.many() {
				err = c.refresh()
			}
		default:
			err = link.ErrProtocol
		}
		if err != nil {
			return err
		}
	}
	c.drain(w)
	return c.ctx.Err()
}

// drain passes on what a stopped module had printed.
func (c *call) drain(w *worker) {
	w.kill()
	for {
		m, _ := w.conn.Receive()
		if output, ok := m.(*link.Output); !ok || c.print(output) != nil {
			return
		}
	}
}

func (c *call) print(output *link.Output) error {
	to := c.Stdout
	if output.Stderr {
		to = c.Stderr
	}
	c.writing.Store(true)
	defer c.writing.Store(false)
	_, err := to.Write(output.Data)
	return err
}

func (c *call) answer(w *worker, r *link.Request) error {
	var reply link.Reply
	var err error
	files, follow := &c.changer, r.Flags&unix.O_NOFOLLOW == 0
	switch r.Op {
	case link.Open:
		f, failure := files.Open(r.Path, r.Flags)
		if err, reply.Path = failure, f.Path; err == nil && f.FD >= 0 {
			defer unix.Close(f.FD)
			return w.conn.Send(&reply, f.FD)
		}
		reply.Info.Mode = unix.S_IFDIR
	case link.Stat:
		reply.Info, err = files.Stat(r.Path, follow)
	case link.List:
		if reply.Info, err = files.Stat(r.Path, true); err == nil {
			reply.Entries, err = files.List(r.Path)
		}
	case link.Readlink:
		reply.Path, err = files.Readlink(r.Path)
	case link.Mkdir:
		err = files.Mkdir(r.Path)
	case link.Rmdir, link.Unlink:
		err = files.Remove(r.Path, r.Op == link.Rmdir)
	case link.Rename:
		err = files.Rename(r.Path, r.Other)
	case link.Link:
		err = files.Link(r.Path, r.Other, follow)
	case link.Symlink:
		err = files.Symlink(r.Other, r.Path)
	case link.SetTimes:
		err = files.SetTimes(r.Path, follow, r.Atime, r.Mtime)
	default:
		return link.ErrProtocol
	}
	if err != nil {
		errno, ok := errors.AsType[syscall.Errno](err)
		if reply = (link.Reply{Errno: errno}); !ok {
			reply.Errno = unix.EIO
		}
	}
	return w.conn.Send(&reply)
}
