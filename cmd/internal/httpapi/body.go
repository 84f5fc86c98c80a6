package httpapi

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// A body must keep up slowestRate, in bytes a second, and may save up to longestPause by being faster.
	slowestRate  = 16 << 10
	longestPause = 30 * time.Second
	// maxBuffered bounds all bodies in memory together, but one up to smallBody always fits.
	maxBuffered = 512 << 20
	smallBody   = 64 << 10
)

// A body is a request's, which must not come too slowly. Its errors are Problems.
type body struct {
	io.ReadCloser
	server  *Server
	control *http.ResponseController
	// streamed says that it is not kept in memory, and whole that it was read to its end.
	streamed, whole atomic.Bool

	// A reader may outlast the handler.
	mu       sync.Mutex
	credit   time.Duration
	buffered int64
	finished bool
	failure  error
}

func (s *Server) newBody(from io.ReadCloser, control *http.ResponseController) *body {
	return &body{ReadCloser: from, server: s, control: control, credit: s.options.Patience}
}

func bodyOf(w http.ResponseWriter) *body {
	if e, ok := w.(*exchange); ok {
		return e.body
	}
	return nil
}

// StreamBody says that the request's body is not kept in memory, and so may have any size.
func StreamBody(w http.ResponseWriter) {
	if b := bodyOf(w); b != nil {
		b.streamed.Store(true)
	}
}

// BodyFailure returns why the request's body could not be read, if so.
func BodyFailure(w http.ResponseWriter) error {
	b := bodyOf(w)
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

func (b *body) Read(p []byte) (n int, err error) {
	start := time.Now()
	b.mu.Lock()
	if b.finished || b.whole.Load() {
		defer b.mu.Unlock()
		if b.whole.Load() {
			return 0, io.EOF
		}
		return 0, http.ErrBodyReadAfterClose
	}
	_ = b.control.SetReadDeadline(start.Add(b.credit)) // The read fails too. At the body's end, net/http lifts it.
	b.mu.Unlock()

	n, err = b.ReadCloser.Read(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.credit = min(b.credit-time.Since(start)+time.Duration(n)*time.Second/slowestRate, longestPause)
	if !b.streamed.Load() {
		b.buffered += int64(n)
		if b.server.buffered.Add(int64(n)) > maxBuffered && b.buffered > smallBody {
			b.failure = service.Refuse(api.Busy, "the server is holding as many large requests as it can; try again")
			return 0, b.failure
		}
	}
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		b.whole.Store(true)
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.failure = service.Refuse(api.TooSlow, "the request's body came too slowly: it must keep up %d KiB a second", slowestRate>>10)
	default:
		b.failure = malformed("the request's body is broken: %v", err)
	}
	return n, b.failure
}

// Close leaves it to net/http, whose own would first wait for the rest.
func (b *body) Close() error { return nil }

// forget says that neither what was read nor the rest is kept in memory.
func (b *body) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.streamed.Store(true)
	b.server.buffered.Add(-b.buffered)
	b.buffered = 0
}

func (b *body) finish() {
	b.forget()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
	if !b.whole.Load() {
		_ = b.control.SetReadDeadline(time.Now().Add(time.Second)) // It bounds net/http's wait for the rest.
	}
}

// readBody refuses one that is longer than limit, without reading it if it says so.
func readBody(r *http.Request, limit int64) (data []byte, err error) {
	if r.ContentLength <= limit {
		data, err = io.ReadAll(io.LimitReader(r.Body, limit+1))
	}
	if r.ContentLength > limit || int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func tooLarge(limit int64) *api.Problem {
	return service.Refuse(api.TooLarge, "the request's body is larger than %d MiB, the most that this route takes; the route /files takes a file of any size", limit>>20)
}
