package watch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/cmd/internal/model/modeltest"
	"github.com/cordon-run/cordon/supervisor/published"
)

// peek returns a request's body, and leaves it to be read.
func peek(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

// The watch dies at each request that changes something, before that takes effect
// and after. Its next run has the state file as it was then.
func TestAKillAtAnyStageNeitherDuplicatesNorLoses(t *testing.T) {
	for _, arrives := range []bool{false, true} {
		t.Run(fmt.Sprint("the request arrives: ", arrives), func(t *testing.T) {
			s := newSite(t, "")
			w := s.watch()
			for n, died := int64(1), true; died; n++ {
				s.at("patch", func(request) answer { return modeltest.Patch("</h1>", "!</h1>", true) })
				ctx, kill := context.WithCancel(s.ctx)
				var writes atomic.Int64
				left := make(chan []byte, 1)
				s.intercept(func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
					switch {
					case ctx.Err() != nil:
					case r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/trace") || writes.Add(1) != n:
						next(out, r)
						return
					default:
						if left <- must(os.ReadFile(w.state.path)); arrives {
							next(httptest.NewRecorder(), r)
						}
						kill()
					}
					panic(http.ErrAbortHandler)
				})
				thread := s.ask(wish)
				must(w.scan(ctx))
				s.front.Store(nil)
				if died = ctx.Err() != nil; died {
					check(t, os.WriteFile(w.state.path, <-left, 0o600))
				} else if n < 12 {
					t.Errorf("a turn has only %d writes", n)
				}
				kill()
				w.state.close()
				w = s.watch()
				s.has(thread, "On it", fmt.Sprintf("It now says !</h1>.\n\nPublished as version %d.", n+1))
				equal(t, must(s.admin.Published(s.ctx, s.id)).OpenThreads, 0)
				equal(t, strings.Count(s.content(), "!"), int(n))
				equal(t, len(must(s.admin.Sessions(s.ctx))), 1)
			}
		})
	}
}

func TestWhatIsHandedOverBetweenRunsIsAnswered(t *testing.T) {
	s := newSite(t, "")
	s.watch().state.close()
	thread := s.ask("Why?")
	s.watch().state.close()
	s.watch()
	s.has(thread, "fair")
}

func TestAServerThatIsAwayPutsAReplyOff(t *testing.T) {
	s := newSite(t, "")
	w := s.watch()
	s.intercept(func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.Contains(peek(r), "fair question") {
			http.Error(out, "a proxy's words", http.StatusBadGateway)
		} else {
			next(out, r)
		}
	})
	thread := s.ask("Why?")
	s.scan(w)
	equal(t, s.scan(w), retry)
	equal(t, s.told("put off"), 1)
	s.front.Store(nil)
	check(t, s.admin.RemoveSession(s.ctx, w.session))
	s.scan(w)
	s.has(thread, "fair")
	equal(t, s.stages(), "triage reply")
}

func TestATurnThatKeepsFailingGetsAReply(t *testing.T) {
	s := newSite(t, "")
	w := s.watch()
	s.intercept(func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.Contains(peek(r), `"analyst-`) {
			http.Error(out, "a proxy's words", http.StatusBadGateway)
		} else {
			next(out, r)
		}
	})
	thread := s.ask(wish)
	for range 5 {
		s.scan(w)
	}
	equal(t, s.stages(), "triage triage triage")
	equal(t, len(w.state.Turns), 3)
	s.has(thread, couldNot)
	contains(t, s.trace(thread), "turn:given up reply:posted")
}

func TestTwoWatchesAnswerOnce(t *testing.T) {
	for _, acknowledges := range []bool{true, false} {
		t.Run(fmt.Sprint("with an acknowledgment: ", acknowledges), func(t *testing.T) {
			s := newSite(t, "")
			adjust := func(c *Config) { c.Dir, c.NoAcknowledgment = t.TempDir(), !acknowledges }
			watches := []*Watch{s.watch(adjust), s.watch(adjust)}
			for text, stage := range map[string]string{wish: "analyst", "Why?": "reply"} {
				if stage == "analyst" && !acknowledges {
					stage = "patch"
				}
				// Neither writes until both have come as far as they can.
				var both, done sync.WaitGroup
				both.Add(2)
				s.at(stage, func(r request) answer {
					if r.Tools == 0 || r.Results != nil {
						both.Done()
						both.Wait()
					}
					return modeltest.Editor(r)
				})
				thread := s.ask(text)
				for _, w := range watches {
					done.Go(func() { must(w.scan(s.ctx)) })
				}
				done.Wait()
				if stage == "analyst" {
					s.has(thread, "On it", "version 2")
				} else {
					s.has(thread, "")
				}
				equal(t, strings.Count(s.trace(thread), "answered by another"), 1)
			}
			equal(t, s.version(), 2)
		})
	}
}

func TestASecondWatchWithTheSameStateStandsBy(t *testing.T) {
	s := newSite(t, "")
	first, c := s.watch(), s.config()
	c.Clock = s.clock
	loaded := make(chan *state)
	go func() { loaded <- must(New(c).loadState(s.ctx)) }()
	check(t, s.clock.BlockUntilContext(s.ctx, 1))
	equal(t, s.told("takes over when that ends"), 1)
	first.state.close()
	s.clock.Advance(retry)
	second := <-loaded
	defer second.close()
	equal(t, second.Key, first.state.Key)
}

func TestStoredStates(t *testing.T) {
	s := newSite(t, "")
	thread := s.ask("Why?")
	w := New(s.config())
	check(t, os.MkdirAll(w.Dir, 0o700))
	path := w.Dir + "/" + s.id + ".json"
	for text, says := range map[string]string{`{"format": 2}`: "format version 2", `{"format": 1, "thr`: "damaged", `{"threads": {"t1": null}}`: "damaged", `{"told": null}`: "damaged"} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		contains(t, fmt.Sprint(w.Run(s.ctx)), path, says)
		equal(t, string(must(os.ReadFile(path))), text)
	}
	// This is what version 1 stores, and never changes.
	check(t, os.WriteFile(path, []byte(`{"format":1,"key":"abcdefghij","baseline":true,"high_water":1,"digest":"0","turns":["2026-01-01T00:00:00Z"],"threads":{"t1":{
		"seen":1,"handed":{"t1c1":{"id":"t1c1h1","at":"2026-01-01T00:00:00Z"}},"denials":1,
		"task":{"id":"t1c1h1","at":"2026-01-01T00:00:00Z","comment":"t1c1","confirmed":true,"begun":true,"reply":{"text":"Because.","resolve":true}}}}}`), 0o600))
	s.watch()
	s.has(thread, "Because.")
	equal(t, must(s.admin.Thread(s.ctx, s.id, thread)).Comments[0].HandOver.State, published.Answered)
}
