// Package output bounds what a call prints: a head and a tail for the result,
// and the full bytes, up to a cap, as an artifact that can be paged.
package output

import (
	"bufio"
	"sync"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor/internal/artifact"
)

// A Stream is what a result says of one output stream.
type Stream struct {
	// Text is valid UTF-8, with U+FFFD for each byte that was not.
	Text string
	// Bytes counts everything that was written.
	Bytes int64
	// Truncated reports that Text leaves bytes out.
	Truncated bool
	// Artifact holds the first Kept bytes. It is set only when Text is cut or
	// is not the exact bytes.
	Artifact string
	Kept     int64
	// Err is why the artifact could not be stored.
	Err error
}

// A Capture collects one stream, in memory proportional to its limit. It is
// safe for concurrent use, and must end with Finish or Discard.
type Capture struct {
	limit int
	keep  int64
	store *artifact.Store

	mu    sync.Mutex
	total int64
	head  []byte // the first limit bytes
	tail  []byte // once total exceeds limit, at least the last limit bytes
	ended bool

	// The artifact is started when the stream outgrows head, or by Finish.
	writer *artifact.Writer
	buffer *bufio.Writer
	kept   int64
	blob   artifact.Blob
	err    error
}

// NewCapture returns a Capture that can show up to limit bytes and stores up to
// keep. With a nil store, or a keep of zero, it stores nothing.
func NewCapture(limit int, keep int64, store *artifact.Store) *Capture {
	if store == nil {
		keep = 0
	}
	return &Capture{limit: max(limit, 0), keep: keep, store: store}
}

// Write never fails and waits for no reader, so that a full store cannot change
// how the command behaves. What is written after the end is dropped.
func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return len(p), nil
	}
	fits := min(len(p), c.limit-len(c.head))
	c.head = append(c.head, p[:fits]...)
	if rest := p[fits:]; len(rest) > 0 {
		if c.whole() {
			c.slide(c.head)
			c.spill(c.head)
		}
		c.slide(rest)
		c.spill(rest)
	}
	c.total += int64(len(p))
	return len(p), nil
}

// Len returns the number of bytes written.
func (c *Capture) Len() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// Need returns the budget at which Finish would cut nothing, or some number
// above the limit if there is none. It exceeds Len when bytes will be replaced.
func (c *Capture) Need() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.whole() {
		return c.total
	}
	return int64(textLen(c.head))
}

// Finish ends the stream and describes it in at most budget bytes of text,
// which is at most the limit. A budget too small for the marker that stands for
// the omitted bytes gets the head alone.
func (c *Capture) Finish(budget int) Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	budget = max(0, min(budget, c.limit))
	s := Stream{Bytes: c.total}
	switch {
	case !c.whole():
		s.Text, s.Truncated = cut(c.head, c.tail, c.total, budget), true
	case textLen(c.head) > budget:
		s.Text, s.Truncated = cut(c.head, c.head, c.total, budget), true
	default:
		s.Text = text(c.head)
	}
	if !c.ended && (s.Truncated || !utf8.Valid(c.head)) {
		c.commit()
	}
	c.ended = true
	s.Artifact, s.Kept, s.Err = c.blob.ID, c.blob.Size, c.err
	return s
}

// Discard ends the stream and stores nothing. After Finish it does nothing.
func (c *Capture) Discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	c.release()
}

// whole reports whether head holds the entire stream.
func (c *Capture) whole() bool { return c.total <= int64(c.limit) }

// slide adds p to the tail. Letting the tail grow to twice the limit keeps the
// copying in proportion to what is written.
func (c *Capture) slide(p []byte) {
	if len(p) >= c.limit {
		c.tail, p = c.tail[:0], p[len(p)-c.limit:]
	} else if old := len(c.tail) - c.limit; old+len(p) > c.limit {
		c.tail = append(c.tail[:0], c.tail[old:]...)
	}
	c.tail = append(c.tail, p...)
}

// spill adds to the artifact as much of p as there is room for.
func (c *Capture) spill(p []byte) {
	if c.err != nil || c.kept >= c.keep {
		return
	}
	if c.writer == nil {
		if c.writer, c.err = c.store.Create(); c.err != nil {
			return
		}
		c.buffer = bufio.NewWriterSize(c.writer, 32<<10)
	}
	p = p[:min(int64(len(p)), c.keep-c.kept)]
	c.kept += int64(len(p))
	if _, c.err = c.buffer.Write(p); c.err != nil {
		c.release()
	}
}

func (c *Capture) commit() {
	if c.whole() {
		c.spill(c.head)
	}
	if c.writer == nil {
		return
	}
	if c.err = c.buffer.Flush(); c.err == nil {
		c.blob, c.err = c.writer.Commit()
	}
	c.release()
}

func (c *Capture) release() {
	if c.writer != nil {
		c.writer.Abort()
		c.writer, c.buffer = nil, nil
	}
}
