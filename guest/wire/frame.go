// Package wire is the protocol between the host and the guest agent: framed,
// multiplexed and versioned, over one byte stream.
//
// A frame is a nine-byte header (payload length, stream, kind) and a payload.
// Stream 0 carries what concerns the whole sandbox. The host opens a process's
// stream with Exec, and the guest ends it with Exit. Those from FirstRelay up are connections.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Version changes whenever a message does. Both sides must have the same one.
const Version = 11

const (
	headerSize = 9
	// maxPayload leaves room for the kernel's own limit on arguments.
	maxPayload = 8 << 20
	// maxKept bounds the buffers that a Conn reuses, so that one large message
	// does not weigh on it for ever.
	maxKept = 2 * chunk
)

var (
	// ErrProtocol marks a peer that broke the protocol. The connection is
	// useless afterwards.
	ErrProtocol = errors.New("protocol violation")
	// ErrTooLarge marks a message that was not sent. The connection is unharmed.
	ErrTooLarge = errors.New("too large")
)

// A Conn sends and receives messages. Send may be called concurrently; Receive
// may not.
type Conn struct {
	in      io.Reader
	payload []byte

	mu    sync.Mutex
	out   io.Writer
	frame []byte
}

// NewConn speaks the protocol on rw.
func NewConn(rw io.ReadWriter) *Conn {
	return &Conn{in: bufio.NewReader(rw), out: rw}
}

// NewUnbufferedConn reads nothing past the messages that it is asked for.
func NewUnbufferedConn(rw io.ReadWriter) *Conn { return &Conn{in: rw, out: rw} }

// Send writes one message to a stream.
func (c *Conn) Send(stream uint32, m Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	enc := codec{buf: append(c.frame[:0], make([]byte, headerSize)...)}
	m.fields(&enc)
	size := len(enc.buf) - headerSize
	if size > maxPayload {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, maxPayload)
	}
	if size <= maxKept {
		c.frame = enc.buf
	}
	binary.BigEndian.PutUint32(enc.buf, uint32(size))
	binary.BigEndian.PutUint32(enc.buf[4:], stream)
	enc.buf[8] = byte(m.kind())
	_, err := c.out.Write(enc.buf)
	return err
}

// Receive reads the next message. The bytes of a Data message are valid until
// the next Receive.
func (c *Conn) Receive() (stream uint32, m Message, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxPayload {
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", ErrProtocol, size, maxPayload)
	}
	if m = newMessage(kind(header[8])); m == nil {
		return 0, nil, fmt.Errorf("%w: unknown message kind %d", ErrProtocol, header[8])
	}
	payload := c.payload
	if int(size) > cap(payload) {
		if payload = make([]byte, size); size <= maxKept {
			c.payload = payload
		}
	}
	dec := codec{buf: payload[:size], decoding: true}
	if _, err := io.ReadFull(c.in, dec.buf); err != nil {
		return 0, nil, err
	}
	m.fields(&dec)
	if dec.bad || len(dec.buf) > 0 {
		return 0, nil, fmt.Errorf("%w: malformed %T", ErrProtocol, m)
	}
	return binary.BigEndian.Uint32(header[4:]), m, nil
}
