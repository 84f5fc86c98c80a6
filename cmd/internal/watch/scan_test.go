package watch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
)

func TestTheFirstReliableScanOnlyRecords(t *testing.T) {
	s := newSite(t, "")
	early := s.ask("Before the watch")
	s.intercept(rewrite(func(string) string { return "{" }))
	w := s.watch()
	unreliable := s.ask("Before a scan has worked")
	s.front.Store(nil)
	s.scan(w)
	s.write("", "Not handed over")
	s.scan(w)
	equal(t, s.stages(), "")
	equal(t, s.told("before this watch began: 2.")+s.told(`designer wrote "Not handed over"`), 2)

	s.askAgain(early)
	s.askAgain("t3")
	s.scan(w)
	s.has(early, "fair")
	s.has(unreliable)
	s.has("t3", "fair")
}

// rewrite changes the answer that has all threads.
func rewrite(change func(string) string) func(http.ResponseWriter, *http.Request, http.HandlerFunc) {
	return func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if !strings.HasSuffix(r.URL.Path, "/threads") {
			next(out, r)
			return
		}
		answer := httptest.NewRecorder()
		next(answer, r)
		_, _ = io.WriteString(out, change(answer.Body.String()))
	}
}

func TestIncompleteDataDefers(t *testing.T) {
	s := newSite(t, "")
	s.write("", "An old one")
	w := s.watch()
	thread := s.ask("Why?")
	for _, change := range []func(string) string{
		func(body string) string { return body[:len(body)/2] },
		func(string) string { return "{}" },
		strings.NewReplacer(`"comments":2`, `"comments":3`).Replace,
		strings.NewReplacer(`"id":"t1",`, ``).Replace,
		strings.NewReplacer(`"revision":2`, `"revision":0`).Replace,
	} {
		w.state.Digest = "the last"
		s.intercept(rewrite(change))
		equal(t, s.scan(w), retry)
		equal(t, w.state.Digest+s.stages(), "")
	}
	equal(t, s.told("could not be read"), 1)
	s.front.Store(nil)
	equal(t, s.scan(w), poll)
	s.has(thread, "fair")
}

// A stepped clock reports each timer, once that is set.
type stepped struct {
	*clockwork.FakeClock
	timers chan time.Duration
}

func (c stepped) NewTimer(d time.Duration) clockwork.Timer {
	defer func() { c.timers <- d }()
	return c.FakeClock.NewTimer(d)
}

func TestSignalsCoalesceAndScansNeverOverlap(t *testing.T) {
	for coalesce, wantDwell := range map[time.Duration]time.Duration{0: 2 * time.Second, time.Second: time.Second} {
		t.Run(coalesce.String(), func(t *testing.T) {
			s := newSite(t, "")
			clock, c := stepped{s.clock, make(chan time.Duration, 100)}, s.config()
			c.Clock, c.Coalesce = clock, coalesce
			w := New(c)
			var scans atomic.Int64
			s.intercept(func(out http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				if strings.HasSuffix(r.URL.Path, "/events") { // The test gives the signals itself.
					<-r.Context().Done()
				} else if next(out, r); strings.HasSuffix(r.URL.Path, "/threads") {
					scans.Add(1)
				}
			})
			ctx, stop := context.WithCancel(s.ctx)
			ended := make(chan error)
			go func() { ended <- w.Run(ctx) }()
			waits := func(d time.Duration, scansSoFar int64) {
				t.Helper()
				equal(t, <-clock.timers, d)
				equal(t, scans.Load(), scansSoFar)
			}
			window := cmp.Or(coalesce, 5*time.Second)

			// An idle watch asks no model.
			for n := range int64(3) {
				waits(poll, n+1)
				s.clock.Advance(poll)
			}
			waits(poll, 4)
			kept, withdrawn := s.ask("Why?"), s.ask("How?")
			w.signal()
			waits(window, 4)
			w.signal()
			s.clock.Advance(window)
			waits(wantDwell, 5)
			must(s.designer.Withdraw(s.ctx, s.id, withdrawn+"c1"))
			equal(t, s.stages(), "")

			s.during("triage", func() { w.signal(); w.signal() })
			s.clock.Advance(wantDwell)
			waits(poll, 5)
			waits(window, 5)
			s.clock.Advance(window)
			waits(poll, 6)
			equal(t, len(w.signals), 0)
			s.has(kept, "fair")
			equal(t, s.stages()+" "+s.trace(withdrawn), "triage reply recheck:withdrawn")

			stop()
			check(t, <-ended)
			equal(t, len(must(s.admin.Sessions(s.ctx))), 0)
		})
	}
}

func TestAWatchEndsWithItsArtifactOrItsToken(t *testing.T) {
	s := newSite(t, "")
	w := s.watch()
	check(t, s.admin.RemovePublished(s.ctx, s.id))
	_, err := w.scan(s.ctx)
	contains(t, fmt.Sprint(err), "no published artifact")
	check(t, s.admin.RemoveToken(s.ctx, "watcher"))
	_, err = w.scan(s.ctx)
	contains(t, fmt.Sprint(err), "revoked")
}

// Each scan finds the digest changed, and so records every thread and stores its state.
func BenchmarkScan(b *testing.B) {
	s := newSite(b, "")
	var watches []*Watch
	for _, threads := range []int{100, 1000} {
		s.id = s.publish(page)
		for range threads {
			s.write(s.ask(strings.Repeat("Make it larger. ", 8)), "And bolder.")
		}
		watches = append(watches, s.watch())
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, w := range watches {
			start := time.Now()
			w.state.Digest = ""
			s.scan(w)
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "ms/1000-threads")
	b.ReportMetric(float64(took[1])/float64(took[0]), "x-of-100-threads")
}
