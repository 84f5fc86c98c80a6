package wire

import (
	"fmt"
	"io"
	"sync"
)

const (
	// window is how many bytes of one channel may be on their way. It keeps a
	// slow reader from holding up other streams, or from filling memory.
	window = 1 << 20
	// chunk is the most that one Data message carries.
	chunk = 128 << 10
)

// An Outbox is the sending end of a channel.
type Outbox struct {
	conn    *Conn
	stream  uint32
	channel Channel
	window  int

	mu      sync.Mutex
	changed sync.Cond
	unacked int
	closed  bool
}

// NewOutbox returns the sending end of a channel.
func NewOutbox(conn *Conn, stream uint32, channel Channel) *Outbox {
	o := &Outbox{conn: conn, stream: stream, channel: channel, window: window}
	o.changed.L = &o.mu
	return o
}

// Write sends p, waiting for room as needed.
func (o *Outbox) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); {
		n := o.reserve(min(len(p)-sent, chunk))
		if n == 0 {
			return sent, io.ErrClosedPipe
		}
		if err := o.conn.Send(o.stream, &Data{o.channel, p[sent : sent+n]}); err != nil {
			return sent, err
		}
		sent += n
	}
	return len(p), nil
}

func (o *Outbox) reserve(n int) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unacked+n > o.window && !o.closed {
		o.changed.Wait()
	}
	if o.closed {
		return 0
	}
	o.unacked += n
	return n
}

// Ack makes room for n more bytes.
func (o *Outbox) Ack(n uint32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unacked = max(o.unacked-int(n), 0)
	o.changed.Broadcast()
}

// Close makes waiting and later writes fail.
func (o *Outbox) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Broadcast()
}

// An Inbox is the receiving end of a channel.
type Inbox struct {
	conn    *Conn
	stream  uint32
	channel Channel
	window  int

	mu      sync.Mutex
	changed sync.Cond
	queued  []byte
	unacked int
	closed  bool
}

// NewInbox returns the receiving end of a channel.
func NewInbox(conn *Conn, stream uint32, channel Channel) *Inbox {
	in := &Inbox{conn: conn, stream: stream, channel: channel, window: window}
	in.changed.L = &in.mu
	return in
}

// Put queues received bytes without blocking.
func (in *Inbox) Put(p []byte) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.unacked += len(p); in.unacked > in.window {
		return fmt.Errorf("%w: stream %d overran its window", ErrProtocol, in.stream)
	}
	in.queued = append(in.queued, p...)
	in.changed.Signal()
	return nil
}

// Close says that no more bytes will come.
func (in *Inbox) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.changed.Signal()
}

// Drain copies the channel to w until it is closed and empty, or w fails.
func (in *Inbox) Drain(w io.Writer) error {
	var batch []byte
	for owed := 0; ; {
		if batch = in.swap(batch); len(batch) == 0 {
			return nil
		}
		if _, err := w.Write(batch); err != nil {
			return err
		}
		// Short outputs, which are most, are never acknowledged.
		if owed += len(batch); owed >= in.window/4 {
			in.ack(owed)
			owed = 0
		}
	}
}

// swap waits for bytes and trades an old buffer for them.
func (in *Inbox) swap(old []byte) []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.queued) == 0 && !in.closed {
		in.changed.Wait()
	}
	batch := in.queued
	in.queued = old[:0]
	return batch
}

func (in *Inbox) ack(n int) {
	in.mu.Lock()
	in.unacked -= n
	in.mu.Unlock()
	// A broken connection is the reader's to report; what is queued still counts.
	_ = in.conn.Send(in.stream, &Ack{in.channel, uint32(n)})
}
