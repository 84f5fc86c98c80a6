package relay

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 1 << 20
	// sparePipes is small, since an ordinary user's pipes may hold 64 MiB in all.
	sparePipes = 4
)

type pipe [2]int

func (p *pipe) close() {
	unix.Close(p[0])
	unix.Close(p[1])
}

// Pipes keeps a few empty pipes for copies to borrow. The zero value is ready.
type Pipes struct {
	mu    sync.Mutex
	spare []*pipe
}

// get returns nil if no pipe can be made.
func (ps *Pipes) get() *pipe {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if n := len(ps.spare); n > 0 {
		p := ps.spare[n-1]
		ps.spare = ps.spare[:n-1]
		return p
	}
	p := new(pipe)
	if unix.Pipe2(p[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(p[0]), unix.F_SETPIPE_SZ, pipeSize) // A small one is only slower.
	return p
}

func (ps *Pipes) put(p *pipe) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if len(ps.spare) < sparePipes {
		ps.spare = append(ps.spare, p)
	} else {
		p.close()
	}
}

// Close frees the pipes. No copy may be running.
func (ps *Pipes) Close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.spare {
		p.close()
	}
	ps.spare = nil
}

func rawConn(c net.Conn) syscall.RawConn {
	if tcp, ok := c.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}

// readReady has a buffer only while there is something to read.
func (c *Copy) readReady() ([]byte, error) {
	var n int
	var readErr error
	err := c.from.Read(func(fd uintptr) bool {
		c.acquire()
		if n, readErr = retry(func() (int, error) { return unix.Read(int(fd), c.large[:]) }); errors.Is(readErr, unix.EAGAIN) {
			c.release()
			return false
		}
		return true
	})
	switch {
	case err != nil:
		return nil, err
	case readErr != nil:
		return nil, readErr
	case n == 0:
		return nil, io.EOF
	}
	return c.large[:n], nil
}

// splice moves up to limit bytes. It reports false if it had no pipe to do so.
func (c *Copy) splice(limit int) (bool, error) {
	var p *pipe
	var n int
	var spliceErr error
	err := c.from.Read(func(fd uintptr) bool {
		if p = c.Pipes.get(); p == nil {
			return true
		}
		if n, spliceErr = move(int(fd), p[1], limit); n <= 0 {
			c.Pipes.put(p)
		}
		return !errors.Is(spliceErr, unix.EAGAIN)
	})
	switch {
	case err != nil || p == nil:
		return false, err
	case spliceErr != nil:
		return false, spliceErr
	case n == 0:
		return false, io.EOF
	}
	if c.Filter != nil {
		c.Filter.Skip(n)
	}
	if err = c.Count(n); err == nil {
		err = c.drain(p, n)
	}
	if err != nil {
		p.close() // It may not be empty.
		return false, err
	}
	c.Pipes.put(p)
	return true, nil
}

func (c *Copy) drain(p *pipe, left int) error {
	var spliceErr error
	err := c.to.Write(func(fd uintptr) bool {
		for left > 0 {
			var n int
			if n, spliceErr = move(p[0], int(fd), left); spliceErr != nil {
				return !errors.Is(spliceErr, unix.EAGAIN)
			}
			left -= n
		}
		return true
	})
	if left > 0 {
		return errors.Join(ErrWrite, err, spliceErr)
	}
	return nil
}

func move(from, to, limit int) (int, error) {
	return retry(func() (int, error) {
		n, err := unix.Splice(from, nil, to, nil, limit, unix.SPLICE_F_NONBLOCK)
		return int(n), err
	})
}

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
