// Package watch answers the comments that people hand to the agent on a published
// artifact, without obeying them.
//
// It is a client of the API. Its writes are calls of the Artifact tool in a session,
// so the policy, its hooks and the audit log have them all. The server sees to it
// that a hand-over is answered once, whatever the number of watches and restarts.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/cordon-run/cordon/cmd/internal/model"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// These hold unless a Config says otherwise.
const (
	DefaultTurns        = 60
	DefaultCoalesce     = 5 * time.Second
	DefaultModelTimeout = 3 * time.Minute
)

// MaxTurns is the most that Config.Turns may be.
const MaxTurns = 600

const (
	// dwell is how long a hand-over must stand before work on it begins.
	dwell = 2 * time.Second
	// retry is the time to the next scan while something is put off, and poll the time without any signal.
	retry = 10 * time.Second
	poll  = time.Minute
)

// Config sets up a Watch.
type Config struct {
	Client   *api.Client
	Artifact string
	// Dir holds the state of watches.
	Dir string
	// Session describes the one that it writes through.
	Session spec.Session
	Model   model.Client
	// NotifyOnly is for a watch that is never armed, and needs no Model.
	NotifyOnly, NoAcknowledgment bool
	// Turns is how many it takes in an hour.
	Turns                  int
	Coalesce, ModelTimeout time.Duration
	// ApprovalWait is how long a new version waits, if the policy asks about it.
	ApprovalWait time.Duration
	// Notify tells the person who runs it. The text may quote comments.
	Notify func(text string)
	Clock  clockwork.Clock
}

// A Watch runs once. Arm may be called meanwhile.
type Watch struct {
	Config
	// signals holds one at most, so those during a scan ask for one more.
	signals chan struct{}
	// These are for Run's goroutine. name is the token's, and trouble the last that was told of.
	state                  *state
	name, session, trouble string
	greeted                bool

	mu sync.Mutex
	// armed ends when the watch is disarmed, and is then replaced only by arming it again.
	armed  context.Context
	disarm context.CancelCauseFunc
}

var errDisarmed = errors.New("the watch was disarmed")

// New returns a Watch that is armed, unless it only notifies.
func New(c Config) *Watch {
	c.Turns, c.Coalesce, c.ModelTimeout = cmp.Or(c.Turns, DefaultTurns), cmp.Or(c.Coalesce, DefaultCoalesce), cmp.Or(c.ModelTimeout, DefaultModelTimeout)
	c.Clock = cmp.Or(c.Clock, clockwork.NewRealClock())
	w := &Watch{Config: c, signals: make(chan struct{}, 1)}
	w.armed, w.disarm = context.WithCancelCause(context.Background())
	w.Arm(!c.NotifyOnly)
	return w
}

// Arm lets the watch write, or stops it from that at once. It reports whether it is then armed.
func (w *Watch) Arm(on bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !on || w.NotifyOnly {
		w.disarm(errDisarmed)
	} else if w.armed.Err() != nil {
		w.armed, w.disarm = context.WithCancelCause(context.Background())
		w.signal()
	}
	return w.armed.Err() == nil
}

func (w *Watch) arming() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.armed
}

func (w *Watch) signal() {
	select {
	case w.signals <- struct{}{}:
	default:
	}
}

func (w *Watch) notify(format string, args ...any) { w.Notify(fmt.Sprintf(format, args...)) }

// Run watches until ctx ends, or until the artifact or the token is gone.
func (w *Watch) Run(ctx context.Context) (err error) {
	if w.state, err = w.loadState(ctx); err != nil {
		return err
	}
	defer w.state.close()
	defer w.closeSessions(ctx)
	if err := w.start(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() { w.follow(ctx) })
	for ctx.Err() == nil {
		next, err := w.scan(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
		w.await(ctx, next)
	}
	return nil
}

// start finds at once what would fail at the first comment.
func (w *Watch) start(ctx context.Context) error {
	info, err := w.Client.Info(ctx)
	if w.name = info.Name; err != nil || w.NotifyOnly {
		return err
	}
	if err := w.state.save(); err != nil { // Its key is in the sessions' names.
		return err
	}
	w.closeSessions(ctx) // Those that a kill has left may have other flags.
	_, err = w.renew(ctx)
	return err
}

// await returns when the next scan is due: after a time, or once signals have had their window.
func (w *Watch) await(ctx context.Context, longest time.Duration) {
	due := w.Clock.NewTimer(longest)
	defer due.Stop()
	select {
	case <-ctx.Done():
	case <-due.Chan():
	case <-w.signals:
		due.Stop()
		w.sleep(ctx, w.Coalesce)
	}
	select {
	case <-w.signals: // The scan will see what it was about.
	default:
	}
}

func (w *Watch) sleep(ctx context.Context, d time.Duration) {
	timer := w.Clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.Chan():
	}
}

// follow turns the artifact's events into signals. Each new stream begins with one, for what was missed.
func (w *Watch) follow(ctx context.Context) {
	for ; ctx.Err() == nil; w.sleep(ctx, time.Second) {
		for event, err := range w.Client.PublishedEvents(ctx, w.Artifact) {
			if err != nil && !lasts(err) {
				break
			}
			if event.Type != "published.traced" && event.Type != "published.version" {
				w.signal()
			}
		}
	}
}

// lasts reports an answer of Cordon's that trying again would not change.
func lasts(err error) bool {
	p, ok := errors.AsType[*api.Problem](err)
	return ok && (p.Code == api.Unauthorized || p.Code == api.Forbidden || p.Code == api.NotFound || p.Code == api.Invalid || p.Code == api.TooLarge)
}
