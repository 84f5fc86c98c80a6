// Package tally has the counters that quotas and brakes are made of. They can be stored as JSON.
package tally

import (
	"slices"
	"time"
)

// A Window holds when something happened, oldest first.
type Window []time.Time

// Add notes that it happened.
func (w *Window) Add(now time.Time) { *w = append(*w, now) }

// Wait forgets what is a span old, and returns how long it will be until fewer than most are left.
func (w *Window) Wait(now time.Time, span time.Duration, most int) time.Duration {
	old, _ := slices.BinarySearchFunc(*w, now.Add(-span+1), time.Time.Compare)
	if *w = (*w)[old:]; most <= 0 || len(*w) < most {
		return 0
	}
	return (*w)[len(*w)-most].Add(span).Sub(now)
}

// A Streak counts how often something has happened in a row.
type Streak int

// Count takes in whether it happened.
func (s *Streak) Count(happened bool) {
	if *s++; !happened {
		*s = 0
	}
}

// Reached reports a streak of most or more. A most of zero is never reached.
func (s Streak) Reached(most int) bool { return most > 0 && int(s) >= most }
