package httpapi

import (
	"bytes"
	"fmt"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// heartbeat keeps proxies from closing a quiet stream, and finds a client that has gone.
const heartbeat = 5 * time.Second

// An eventStream sends server-sent events. It begins with the first, so that a
// refusal before that can have its own status.
type eventStream struct {
	w     http.ResponseWriter
	timer *time.Timer

	mu           sync.Mutex
	begun, ended bool
}

func newEventStream(w http.ResponseWriter) *eventStream {
	s := &eventStream{w: w}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(heartbeat, func() { _ = s.beat() }) // A failure ends the request's context.
	return s
}

func (s *eventStream) beat() error { return s.write([]byte(":\n\n")) }

func (s *eventStream) write(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return http.ErrBodyNotAllowed
	}
	if !s.begun {
		s.w.Header().Set("Content-Type", eventsType)
		s.w.Header().Set("X-Accel-Buffering", "no")
		s.begun = true
	}
	s.timer.Reset(heartbeat)
	if _, err := s.w.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// send gives the event no id if that is zero.
func send[T any](s *eventStream, name string, id int64, data T) error {
	var text bytes.Buffer
	if id != 0 {
		fmt.Fprintf(&text, "id: %d\n", id)
	}
	fmt.Fprintf(&text, "event: %s\ndata: ", name)
	if err := encode(&text, data); err != nil {
		return err
	}
	text.WriteByte('\n')
	return s.write(text.Bytes())
}

// end sends an error as the last event, or returns it if the stream has not begun.
func (s *eventStream) end(err error) error {
	s.mu.Lock()
	s.ended = !s.begun
	begun := s.begun
	s.mu.Unlock()
	if err != nil && begun {
		_, err = send(s, "problem", 0, service.ProblemOf(err)), nil // A client that has gone cannot be told.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.timer.Stop()
	return err
}

// A textEvents sends what is written to it as events, and splits no character.
type textEvents struct {
	stream *eventStream
	name   string
	begun  []byte
}

func (s *eventStream) text(name string) *textEvents { return &textEvents{stream: s, name: name} }

func (t *textEvents) Write(p []byte) (int, error) {
	t.begun = append(t.begun, p...)
	whole := len(t.begun)
	for i := whole - 1; i >= 0 && i > whole-utf8.UTFMax; i-- {
		if utf8.RuneStart(t.begun[i]) {
			if !utf8.FullRune(t.begun[i:]) {
				whole = i
			}
			break
		}
	}
	return len(p), t.flush(whole)
}

func (t *textEvents) flush(n int) error {
	if n == 0 {
		return nil
	}
	text := string(t.begun[:n])
	t.begun = append(t.begun[:0], t.begun[n:]...)
	return send(t.stream, t.name, 0, api.Output{Text: text})
}

func (t *textEvents) finish() { _ = t.flush(len(t.begun)) } // The next event fails too.

type following struct {
	After  int64 `query:"after" default:"-1" minimum:"-1" doc:"The seq to go on from. By default, from now."`
	LastID int64 `header:"Last-Event-ID" minimum:"0" doc:"What an EventSource sends in place of after."`
}

func (s *Server) follow(w http.ResponseWriter, r *http.Request, c service.Caller, in *following) error {
	if in.LastID > 0 {
		in.After = in.LastID
	}
	stream := newEventStream(w)
	return s.relay(stream, r, c, "", in.After, stream.beat)
}

func (s *Server) followPublished(w http.ResponseWriter, r *http.Request, c service.Caller, in *InPublished) error {
	stream, first := newEventStream(w), api.Event{Type: "published.following", Time: time.Now().UTC(), Artifact: in.Artifact}
	return s.relay(stream, r, c, in.Artifact, -1, func() error { return send(stream, first.Type, 0, first) })
}

// relay calls begin once it knows where it goes on from.
func (s *Server) relay(stream *eventStream, r *http.Request, c service.Caller, artifact string, after int64, begin func() error) error {
	begin = sync.OnceValue(begin)
	return stream.end(s.svc.Follow(r.Context(), c, artifact, after, func(events []api.Event) error {
		for _, event := range events {
			if err := send(stream, event.Type, event.Seq, event); err != nil {
				return err
			}
		}
		return begin()
	}))
}
