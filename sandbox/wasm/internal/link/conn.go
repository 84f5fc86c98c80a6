package link

import (
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	// MaxData is the most that a Code, Output or Input carries.
	MaxData = 64 << 10
	// MaxPath bounds the paths of a Request.
	MaxPath = 4096

	// A frame is the length of its fields, a kind, and the fields.
	headerSize = 5
	maxFDs     = 8
)

// ErrProtocol marks a message that is malformed, too long or out of turn.
var ErrProtocol = errors.New("protocol error")

// A Conn is one end of a blocking Unix stream socket. It is for one goroutine.
type Conn struct {
	fd      int
	limit   int
	out     []byte
	in      []byte // what has been received, from start on
	start   int
	control []byte // nil at the end that takes no descriptors
	fds     []int
}

// ToWorker returns Cordon's end, which takes only short messages and no descriptors.
func ToWorker(fd int) *Conn { return &Conn{fd: fd, limit: MaxData + 64} }

// ToCordon returns a worker's end.
func ToCordon(fd int) *Conn {
	return &Conn{fd: fd, limit: 1 << 30, control: make([]byte, unix.CmsgSpace(4*maxFDs))}
}

// Send sends a message, and copies of some descriptors.
func (c *Conn) Send(m Message, fds ...int) error {
	e := codec{buf: append(c.out[:0], 0, 0, 0, 0, m.kind())}
	m.fields(&e)
	binary.LittleEndian.PutUint32(e.buf, uint32(len(e.buf)-headerSize))
	if cap(e.buf) <= 4*MaxData {
		c.out = e.buf
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	for rest := e.buf; len(rest) > 0; {
		n, err := unix.SendmsgN(c.fd, rest, rights, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			rest, rights = rest[n:], nil
		} else if err != unix.EINTR {
			return err
		}
	}
	return nil
}

// Receive returns the next message, whose byte slices last until the next call.
func (c *Conn) Receive() (Message, error) {
	if err := c.fill(headerSize); err != nil {
		return nil, err
	}
	size, m := int(binary.LittleEndian.Uint32(c.in[c.start:])), blank(c.in[c.start+4])
	if m == nil || size > c.limit {
		return nil, ErrProtocol
	}
	if err := c.fill(headerSize + size); err != nil {
		return nil, err
	}
	d := codec{buf: c.in[c.start+headerSize:][:size], reading: true}
	c.start += headerSize + size
	if m.fields(&d); d.bad || len(d.buf) > 0 {
		return nil, ErrProtocol
	}
	return m, nil
}

// TakeFDs hands over the descriptors that have come.
func (c *Conn) TakeFDs() (fds []int) {
	fds, c.fds = c.fds, nil
	return fds
}

func (c *Conn) fill(size int) error {
	if len(c.in)-c.start >= size {
		return nil
	}
	rest := c.in[c.start:]
	if cap(c.in) < size {
		c.in = make([]byte, 0, max(2*size, 4096))
	}
	c.in, c.start = append(c.in[:0], rest...), 0
	for len(c.in) < size {
		n, controlSize, _, _, err := unix.Recvmsg(c.fd, c.in[len(c.in):cap(c.in)], c.control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case err == unix.EINTR:
			continue
		case err != nil:
			return err
		case n == 0:
			return io.EOF
		}
		c.in = c.in[:len(c.in)+n]
		// The kernel wrote these. Whoever expects a descriptor checks that it came.
		messages, _ := unix.ParseSocketControlMessage(c.control[:controlSize])
		for i := range messages {
			fds, _ := unix.ParseUnixRights(&messages[i])
			c.fds = append(c.fds, fds...)
		}
	}
	return nil
}
