package fleet

import (
	"encoding/binary"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	frameSize = 32 << 10
	// window is how many frames may be on their way or unread. A reader that stalls holds its writer up, and no other.
	window       = 32
	pingInterval = 2 * time.Second
	// silence is how long a tunnel outlasts its other end.
	silence = 10 * time.Second
)

type frameKind byte

const (
	dataFrame frameKind = iota + 1
	pingFrame
	closeFrame
)

// Every frame counts the data frames that its end has sent and read. NATS drops messages when
// a server dies, and the counts show it.
type frame struct {
	kind       frameKind
	sent, read uint32
	data       []byte
}

const frameHeader = 9

func parseFrame(b []byte) (frame, bool) {
	if len(b) < frameHeader {
		return frame{}, false
	}
	return frame{frameKind(b[0]), binary.BigEndian.Uint32(b[1:]), binary.BigEndian.Uint32(b[5:]), b[frameHeader:]}, true
}

// A tunnel carries a connection's bytes in messages, in order and whole, or else ends it.
type tunnel struct {
	nats      *nats.Conn
	own, peer string
	// inner is the far side of the pipe that the tunnel's user has.
	inner  net.Conn
	unread chan []byte
	forget func()

	mu      sync.Mutex
	changed *sync.Cond
	// sent and received count data frames, read those that the user has had, and peerRead the same of the other end.
	sent, received, read, peerRead uint32
	heard                          time.Time
	ended                          bool
}

func startTunnel(nc *nats.Conn, own, peer string, forget func()) (*tunnel, net.Conn) {
	inner, outer := net.Pipe()
	t := &tunnel{nats: nc, own: own, peer: peer, inner: inner, unread: make(chan []byte, window), forget: forget, heard: time.Now()}
	t.changed = sync.NewCond(&t.mu)
	go t.carryOut()
	go t.carryIn()
	return t, outer
}

// send needs mu, so that frames leave in the order of their counts.
func (t *tunnel) send(kind frameKind, b []byte) {
	b[0] = byte(kind)
	binary.BigEndian.PutUint32(b[1:], t.sent)
	binary.BigEndian.PutUint32(b[5:], t.read)
	if t.nats.PublishRequest(t.peer, t.own, b) != nil {
		t.end()
	}
}

func (t *tunnel) carryOut() {
	defer t.close()
	b := make([]byte, frameHeader+frameSize)
	for {
		n, err := t.inner.Read(b[frameHeader:])
		if err != nil {
			return
		} else if n == 0 {
			continue
		}
		t.mu.Lock()
		for !t.ended && t.sent-t.peerRead >= window {
			t.changed.Wait()
		}
		if t.sent++; !t.ended {
			t.send(dataFrame, b[:frameHeader+n])
		}
		t.mu.Unlock()
	}
}

func (t *tunnel) carryIn() {
	defer t.inner.Close()
	for data := range t.unread {
		if _, err := t.inner.Write(data); err != nil {
			return
		}
		t.mu.Lock()
		if t.read++; t.read%(window/2) == 0 && !t.ended {
			t.send(pingFrame, make([]byte, frameHeader))
		}
		t.mu.Unlock()
	}
}

func (t *tunnel) hear(f frame) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.kind == dataFrame {
		t.received++
	}
	if t.ended || f.kind == closeFrame || f.sent != t.received || f.kind == dataFrame && len(t.unread) == window {
		t.end()
		return
	}
	t.heard, t.peerRead = time.Now(), f.read
	if t.changed.Signal(); f.kind == dataFrame {
		t.unread <- f.data
	}
}

func (t *tunnel) ping() {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.ended:
	case t.sent+t.received == 0: // The other end does not know of it yet.
		t.heard = time.Now()
	case time.Since(t.heard) > silence:
		t.end()
	default:
		t.send(pingFrame, make([]byte, frameHeader))
	}
}

func (t *tunnel) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.ended {
		t.send(closeFrame, make([]byte, frameHeader))
		t.end()
	}
}

func (t *tunnel) fail() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end()
}

// end needs mu. The user can still read what has arrived.
func (t *tunnel) end() {
	if !t.ended {
		t.ended = true
		close(t.unread)
		t.changed.Signal()
		go t.forget()
	}
}
