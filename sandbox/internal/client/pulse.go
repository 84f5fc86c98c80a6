package client

import (
	"context"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
)

// A machine's files get their times from the host's clock. Its own must never be
// behind that, or make finds files from the future.
const (
	clockLead = 20 * time.Millisecond
	maxLead   = 500 * time.Millisecond
)

// pulse is what the client knows of its pings. The client's mu guards it.
type pulse struct {
	heard bool      // since the last Ping
	sent  time.Time // of the ping that is not yet answered, if any
	// answered is closed and replaced when that has been, and the clock corrected.
	answered chan struct{}
}

// Ping asks a machine for its time, and corrects that when the answer comes,
// which closes the channel. It does not wait, even for a guest that does not
// read. It reports whether the guest has been heard from since the last Ping.
func (c *Client) Ping() (heard bool, answered <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.pulse
	if p.answered == nil {
		p.sent, p.answered = time.Now(), make(chan struct{})
		go c.send(0, &wire.Ping{})
	}
	heard, p.heard = p.heard, false
	return heard, p.answered
}

// SetClock returns once a machine's clock is ahead of the host's. It asks again
// while the answer is too slow to tell. If the connection ends, Fault says why.
func (c *Client) SetClock(ctx context.Context) error {
	for range 5 {
		start := time.Now()
		_, answered := c.Ping()
		select {
		case <-answered:
		case <-c.gone:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if time.Since(start) < maxLead {
			break
		}
	}
	return nil
}

// hear needs mu.
func (c *Client) hear(m *wire.Pong) {
	p := &c.pulse
	if p.heard = true; m.Time == 0 || p.answered == nil {
		return
	}
	step, answered := clockStep(p.sent, time.Unix(0, m.Time), time.Now()), p.answered
	go func() {
		if step != 0 {
			c.send(0, &wire.StepClock{By: step})
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if p.answered == answered {
			p.answered = nil
			close(answered)
		}
	}()
}

// clockStep takes what a guest's clock read at some moment between sent and received.
func clockStep(sent, guest, received time.Time) time.Duration {
	sent, received = sent.Round(0), received.Round(0) // The wall clock, which goes on during a suspend.
	least, most := guest.Sub(received), guest.Sub(sent)
	switch {
	case least > maxLead, least < clockLead/2 && most-least < maxLead:
		return clockLead - least
	case most < 0:
		return clockLead - most // A slow answer shows no more than this.
	}
	return 0
}
