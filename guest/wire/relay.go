package wire

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// FirstRelay is the lowest stream that is a connection's and not a process's.
	FirstRelay = 1 << 31
	// MaxRelays may be open at once. Each side sees one end a little later than the other.
	MaxRelays = 4096
	// relayWindow is small, as there can be so many.
	relayWindow = 2 * chunk
	// resetGrace is how long the bytes that came before a reset wait for their reader.
	resetGrace = 5 * time.Second
)

// Relays carry sockets over a Conn, alike on both sides. Close ends one
// direction, and Kill resets the connection.
type Relays struct {
	conn *Conn

	mu   sync.Mutex
	open map[uint32]*Relay
}

// A Relay is one side of one connection.
type Relay struct {
	socket *os.File
	in     *Inbox
	out    *Outbox
	// Reset, set before the socket's peer closes, passes that on as a reset. It
	// is also set before a reset from the other side closes the socket.
	Reset atomic.Bool
}

// NewRelays returns an empty set.
func NewRelays(conn *Conn) *Relays { return &Relays{conn: conn, open: map[uint32]*Relay{}} }

// Add takes over a socket, unless limit are open. Nothing is sent for it before start.
func (rs *Relays) Add(stream uint32, socket, limit int) (r *Relay, start func(), err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.open) >= limit || stream < FirstRelay || rs.open[stream] != nil {
		unix.Close(socket)
		return nil, nil, fmt.Errorf("%w: connection %d is in use, or one too many", ErrProtocol, stream)
	}
	_ = unix.SetNonblock(socket, true) // It is a socket.
	r = &Relay{socket: os.NewFile(uintptr(socket), "relay"), in: NewInbox(rs.conn, stream, Stdin), out: NewOutbox(rs.conn, stream, Stdin)}
	r.in.window, r.out.window = relayWindow, relayWindow
	rs.open[stream] = r
	return r, func() { go rs.run(stream, r) }, nil
}

// Handle takes a message on a relay's stream, and never blocks.
func (rs *Relays) Handle(stream uint32, message Message) error {
	rs.mu.Lock()
	r := rs.open[stream]
	rs.mu.Unlock()
	if r == nil {
		return nil // The message crossed its end.
	}
	switch m := message.(type) {
	case *Data:
		return r.in.Put(m.Bytes)
	case *Ack:
		r.out.Ack(m.Bytes)
	case *Close:
		r.in.Close()
	case *Kill:
		r.abort()
	default:
		return fmt.Errorf("%w: %T on a connection", ErrProtocol, m)
	}
	return nil
}

// Abort resets every connection.
func (rs *Relays) Abort() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.open {
		r.abort()
	}
}

func (r *Relay) abort() {
	r.Reset.Store(true)
	r.out.Close()
	r.in.Close()
	now := time.Now()
	_, _ = r.socket.SetReadDeadline(now), r.socket.SetWriteDeadline(now.Add(resetGrace)) // It may have been closed.
}

// A failed send is for the Conn's reader to report, which then calls Abort.
func (rs *Relays) run(stream uint32, r *Relay) {
	raw, _ := r.socket.SyscallConn() // It is open until this returns.
	var writing sync.WaitGroup
	writing.Go(func() {
		if r.in.Drain(r.socket) != nil {
			// What the peer wrote before it went away is still to be passed on.
			r.Reset.Store(true)
			time.AfterFunc(resetGrace, r.abort)
		} else if !r.Reset.Load() {
			_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) }) // If the peer has gone, reading tells.
		}
	})
	if _, err := io.Copy(r.out, r.socket); err != nil || r.Reset.Load() {
		r.abort()
	} else {
		_ = rs.conn.Send(stream, &Close{})
	}
	if writing.Wait(); r.Reset.Load() {
		_ = rs.conn.Send(stream, &Kill{})
		_ = raw.Control(func(fd uintptr) { resetOnClose(int(fd)) })
	}
	r.socket.Close()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.open, stream)
}

// resetOnClose makes closing a TCP socket reset its connection.
func resetOnClose(socket int) {
	_ = unix.SetsockoptLinger(socket, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // It is closed either way.
}
