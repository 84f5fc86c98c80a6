package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
)

const (
	// sampleInterval is between the samples of a sandbox that has work.
	sampleInterval = 5 * time.Second
	maxSamples     = 720
)

// A Sample is what a sandbox used at one time.
type Sample struct {
	supervisor.Load
	Time time.Time
	// Busy is how many processors it has kept so, since the sample before.
	Busy float64
}

// A meter keeps an open session's last samples.
type meter struct {
	mu      sync.Mutex
	since   time.Time
	samples []Sample
}

// sample returns them all, with a new one unless the last is younger than age.
func (m *meter) sample(ctx context.Context, session *supervisor.Session, age time.Duration) ([]Sample, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := Sample{Time: m.since}
	if n := len(m.samples); n > 0 {
		if last = m.samples[n-1]; time.Since(last.Time) < age {
			return m.samples, nil
		}
	}
	load, err := session.Measure(ctx)
	if err != nil {
		return m.samples, err
	}
	next := Sample{Load: load, Time: time.Now()}
	next.Busy = max(load.CPU-last.CPU, 0).Seconds() / next.Time.Sub(last.Time).Seconds()
	m.samples = append(m.samples[max(len(m.samples)-maxSamples+1, 0):], next)
	return m.samples, nil
}

// Samples returns a sandbox's, oldest first, with one of now. They last while it is open.
func (s *Service) Samples(ctx context.Context, c Caller, id string) (l store.Leased, samples []Sample, err error) {
	if l, err = s.Lease(c, id); err != nil {
		return l, nil, err
	}
	err = s.review(ctx, c, id, read, func(ctx context.Context, h *held) (err error) {
		samples, err = h.meter.sample(ctx, h.session, time.Second)
		return err
	})
	return l, slices.Clone(samples), err
}

// sampleBusy measures the furnished sessions in which a call runs.
func (s *Service) sampleBusy() {
	var ids []string
	s.mu.Lock()
	for id, h := range s.held {
		if len(h.flights) > 0 && h.recipe.Furnished && time.Since(h.meter.since) >= sampleInterval {
			ids = append(ids, id)
		}
	}
	s.mu.Unlock()
	for _, id := range ids {
		s.ifOpen(id, func(h *held) { _, _ = h.meter.sample(h.alive, h.session, sampleInterval) }) // A request reports what is wrong.
	}
}
