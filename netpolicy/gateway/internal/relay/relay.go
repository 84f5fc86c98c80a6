// Package relay copies from one connection to another. While it waits for bytes
// it holds no large buffer and no pipe.
package relay

import (
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	bufferSize = 64 << 10
	// A connection without a descriptor has to be given a buffer to wait with. It
	// gets a small one, and after a burst keeps a large one for as long as linger.
	smallSize = 1 << 10
	linger    = 500 * time.Millisecond
	// bulk is the size of a read after which splicing is worth a pipe.
	bulk = 16 << 10
)

type buffer = [bufferSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// A Filter sees the bytes of a Copy.
type Filter interface {
	// Feed returns the bytes to write. They are written even with an error.
	Feed(p []byte) ([]byte, error)
	// Free is how many bytes may go round Feed, if Skip is told of them.
	Free() int64
	Skip(n int)
}

// ErrWrite is wrapped by errors of the destination.
var ErrWrite = errors.New("write")

// A Copy is one direction of a connection.
type Copy struct {
	From, To net.Conn
	// Count is told of bytes before they are written, and may end the copy.
	Count func(n int) error
	// Filter may be nil.
	Filter Filter
	Pipes  *Pipes

	from, to syscall.RawConn
	large    *buffer
	small    []byte
}

// Run writes first, and then all that it reads. At the end of the input it returns nil.
func (c *Copy) Run(first []byte) error {
	defer c.release()
	c.from, c.to = rawConn(c.From), rawConn(c.To)
	err := c.write(first)
	for busy := false; err == nil; {
		free := int64(math.MaxInt64)
		if c.Filter != nil {
			free = c.Filter.Free()
		}
		if busy && free >= bulk && c.from != nil && c.to != nil {
			c.release()
			if busy, err = c.splice(int(min(free, pipeSize))); busy || err != nil {
				continue
			}
		}
		p, readErr := c.read()
		if busy, err = len(p) >= bulk, c.write(p); err == nil {
			err = readErr
		}
	}
	if errors.Is(err, io.EOF) && !errors.Is(err, ErrWrite) {
		return nil
	}
	return err
}

func (c *Copy) write(p []byte) (err error) {
	if c.Filter != nil && len(p) > 0 {
		p, err = c.Filter.Feed(p)
	}
	if len(p) > 0 {
		if err := c.Count(len(p)); err != nil {
			return err
		}
		if _, err := c.To.Write(p); err != nil {
			return errors.Join(ErrWrite, err)
		}
	}
	return err
}

func (c *Copy) read() ([]byte, error) {
	if c.from != nil {
		return c.readReady()
	}
	if c.large != nil {
		_ = c.From.SetReadDeadline(time.Now().Add(linger)) // A failure only keeps the buffer.
		n, err := c.From.Read(c.large[:])
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return c.large[:n], err
		}
		c.release()
		if err := c.From.SetReadDeadline(time.Time{}); err != nil {
			return nil, err
		}
	}
	if c.small == nil {
		c.small = make([]byte, smallSize)
	}
	n, err := c.From.Read(c.small)
	if n == smallSize {
		c.acquire()
	}
	return c.small[:n], err
}

func (c *Copy) acquire() {
	if c.large == nil {
		c.large = buffers.Get().(*buffer)
	}
}

func (c *Copy) release() {
	if c.large != nil {
		buffers.Put(c.large)
		c.large = nil
	}
}
