// Package brake slows or pauses a session whose agent has gone astray.
package brake

import (
	"fmt"
	"sync"
	"time"

	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/supervisor/tally"
)

// A Stop is why a call may not run now, and how to go on.
type Stop struct {
	// Rule names the setting, as the policy file does.
	Rule, Reason string
}

// An Outcome is how a call ended, as far as the brakes care.
type Outcome struct {
	Refused, Failed bool
	// Digest is equal for calls with the same input and the same result.
	Digest [32]byte
}

// Brakes are one session's. The zero value is ready, and is safe for concurrent use.
type Brakes struct {
	mu       sync.Mutex
	admitted tally.Window
	denials  tally.Streak
	repeats  tally.Streak
	last     [32]byte
	pause    *Stop
	until    time.Time // zero for "until resumed"
}

// Check returns what stops a call at this time, if anything.
func (b *Brakes) Check(settings policy.Brakes, now time.Time) *Stop {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.check(settings, now)
}

// Admit is Check that counts a call which is not stopped.
func (b *Brakes) Admit(settings policy.Brakes, now time.Time) *Stop {
	b.mu.Lock()
	defer b.mu.Unlock()
	stop := b.check(settings, now)
	if stop == nil && settings.CallsPerHour > 0 {
		b.admitted.Add(now)
	}
	return stop
}

func (b *Brakes) check(settings policy.Brakes, now time.Time) *Stop {
	if b.pause != nil && !b.until.IsZero() && !now.Before(b.until) {
		b.pause = nil
	}
	if b.pause != nil {
		return b.paused(now)
	}
	if wait := b.admitted.Wait(now, time.Hour, settings.CallsPerHour); wait > 0 {
		return &Stop{"brakes.calls_per_hour", fmt.Sprintf(
			"The session has made its %d calls for the hour. The next can be made in %v, or once the policy allows more.", settings.CallsPerHour, roundUp(wait))}
	}
	return nil
}

func (b *Brakes) paused(now time.Time) *Stop {
	recovery := " It goes on when a changed policy is saved, or the program that opened it resumes it."
	if !b.until.IsZero() {
		recovery = fmt.Sprintf(" It goes on in %v, or when a changed policy is saved.", roundUp(b.until.Sub(now)))
	}
	return &Stop{b.pause.Rule, b.pause.Reason + recovery}
}

func roundUp(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

// Count takes in a call that was admitted, and returns the Stop if that pauses the session.
func (b *Brakes) Count(settings policy.Brakes, now time.Time, o Outcome) *Stop {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.denials.Count(o.Refused)
	if o.Digest != b.last {
		b.repeats, b.last = 0, o.Digest
	}
	b.repeats.Count(o.Failed)
	switch {
	case b.pause != nil:
		return nil
	case b.denials.Reached(settings.Denials):
		b.pause = &Stop{"brakes.denials", fmt.Sprintf(
			"The session is paused, as %d calls in a row were refused. Stop and tell the user what you need.", b.denials)}
	case b.repeats.Reached(settings.Repeats):
		b.pause = &Stop{"brakes.repeats", fmt.Sprintf(
			"The session is paused, as one call failed in the same way %d times in a row. Tell the user what is stuck.", b.repeats)}
	default:
		return nil
	}
	b.denials, b.repeats, b.until = 0, 0, time.Time{}
	if settings.Pause > 0 {
		b.until = now.Add(settings.Pause)
	}
	return b.paused(now)
}

// Release ends a pause, and reports whether there was one. The hour's calls still count.
func (b *Brakes) Release() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	was := b.pause != nil
	b.pause, b.denials, b.repeats = nil, 0, 0
	return was
}
