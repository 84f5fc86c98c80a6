package gateway

import (
	"context"
	"time"
)

// How long Settle waits for a connection that carries nothing: while it is
// still being made, and once its server is merely slow to read.
const (
	dialPatience   = time.Second
	uploadPatience = 10 * time.Second
)

// Settle is for an owner whose processes have all ended. It waits until what
// they wrote has been passed on, as the kernel would see to without a gateway.
func (g *Gateway) Settle(ctx context.Context, owner uint64) {
	var own []*link
	g.mu.Lock()
	for l := range g.links {
		// The clients of an inspected host have waited for their answers.
		if l.owner == owner && !l.inspected && !l.awaiting.Load() {
			own = append(own, l)
		}
	}
	g.mu.Unlock()
	for since := time.Now(); len(own) > 0; own = own[1:] {
		own[0].settle(ctx, since)
	}
}

func (l *link) settle(ctx context.Context, since time.Time) {
	for sent := l.sent.Load(); ; {
		select {
		case <-l.uploaded:
			return
		case <-l.ctx.Done():
			return
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Millisecond):
		}
		l.mu.Lock()
		connected := l.upstream != nil
		l.mu.Unlock()
		switch now := l.sent.Load(); {
		case now != sent:
			sent, since = now, time.Now()
		case !connected && time.Since(since) > dialPatience:
			return
		case time.Since(since) > uploadPatience:
			l.end(ending{failure: "the server stopped reading, and some of what the program had written was not delivered"})
			return
		}
	}
}

func (l *link) hasUploaded() bool {
	select {
	case <-l.uploaded:
		return true
	default:
		return false
	}
}
