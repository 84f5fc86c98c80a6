package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
)

// A link is one connection of a sandbox, from its admission to its end.
type link struct {
	g      *Gateway
	client Conn
	host   string
	port   int
	owner  uint64

	// These are set by begin.
	ctx      context.Context
	cancel   context.CancelFunc
	asked    bool
	scrutiny scrutiny
	began    time.Time
	idle     *time.Timer
	// uploaded is closed when all that the client will send is on its way to the server.
	uploaded chan struct{}

	sent, received atomic.Int64
	// active is when it last carried a byte, as a time since began.
	active atomic.Int64
	// awaiting is set until it has been approved, which is not idleness.
	awaiting atomic.Bool
	route    route

	// These are guarded by g.mu. Reached has the addresses that it may be connected to.
	reached   []netip.Addr
	inspected bool
	requests  map[*request]struct{}

	// mu keeps events in order. It is never taken with g.mu held.
	mu               sync.Mutex
	verdict          netpolicy.Verdict
	address          string
	upstream         net.Conn
	announced, ended bool
}

// An ending says why a link ends. The zero value is a broken connection.
type ending struct {
	refused         *refused
	reason, failure string
	// orderly is for when all has been said, so that nothing is reset.
	orderly bool
}

func (l *link) String() string { return net.JoinHostPort(l.host, strconv.Itoa(l.port)) }

// begin needs g.mu.
func (l *link) begin(v netpolicy.Verdict, r *rules) {
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.verdict, l.asked, l.scrutiny = v, v.Action == netpolicy.Ask, r.scrutiny(l.host, l.port)
	l.began, l.uploaded = time.Now(), make(chan struct{})
	l.awaiting.Store(l.asked)
	l.idle = time.AfterFunc(r.table.Limits().Idle, l.checkIdle)
}

func (l *link) run() {
	if l.asked {
		v := l.verdict
		if !l.g.config.Approve(l.ctx, l.owner, l.host, l.port) {
			l.refuse(refusal(v.Rule, "%s It was not approved. To allow it without asking, move %q from egress.ask to egress.allow.", v.Reason, v.Rule))
			return
		}
		l.mu.Lock()
		l.verdict.Action, l.verdict.Reason = netpolicy.Allow, v.Reason+" It was approved."
		l.mu.Unlock()
		l.touch()
		l.awaiting.Store(false)
	}
	err := l.plan()
	switch {
	case err != nil:
	case l.scrutiny == namesOnly && !l.route.proxied():
		err = l.tunnel(nil, nil)
	default:
		err = l.listen()
	}
	l.fail(err)
}

// fail ends the link for an error, if there is one.
func (l *link) fail(err error) {
	if r, ok := errors.AsType[*refused](err); ok {
		l.end(ending{refused: r})
	} else if err != nil {
		l.end(ending{failure: err.Error()})
	}
}

func (l *link) refuse(v netpolicy.Verdict) { l.end(ending{refused: &refused{verdict: v}}) }

// end records and closes the link. Only the first call counts, and none returns before it is done.
func (l *link) end(how ending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	l.ended = true
	l.recordEnd(how)
	l.g.mu.Lock()
	delete(l.g.links, l)
	allLinks.Add(-1)
	l.idle.Stop()
	l.g.mu.Unlock()
	for _, c := range [...]net.Conn{l.client, l.upstream} {
		if c != nil && (how.orderly || c == l.upstream && l.hasUploaded()) {
			_ = c.Close()
		} else if c != nil {
			reset(c)
		}
	}
	l.cancel()
}

func (l *link) touch() { l.active.Store(int64(time.Since(l.began))) }

func (l *link) checkIdle() {
	l.g.mu.Lock()
	limit := l.g.rules.Load().table.Limits().Idle
	left := limit
	if !l.awaiting.Load() {
		left -= time.Since(l.began) - time.Duration(l.active.Load())
	}
	if _, open := l.g.links[l]; open && left > 0 {
		l.idle.Reset(left)
	}
	l.g.mu.Unlock()
	if left <= 0 {
		l.refuse(refusal(ruleIdle, "The connection to %s was closed after it carried nothing for %s. Connect again, or raise %s.", l, limit, ruleIdle))
	}
}

func (l *link) countSent(n int) error { return l.count(&l.sent, n) }

func (l *link) countReceived(n int) error { return l.count(&l.received, n) }

// count charges bytes that are about to be carried, or ends the link if the session may carry no more.
func (l *link) count(direction *atomic.Int64, n int) error {
	total := l.g.carried.Add(int64(n))
	if limit := l.g.rules.Load().table.Limits().Bytes; limit > 0 && total > limit {
		l.refuse(l.overBytes(limit))
		return net.ErrClosed
	}
	direction.Add(int64(n))
	l.touch()
	return nil
}

func (l *link) overBytes(limit int64) netpolicy.Verdict {
	return refusal(ruleBytes, "%s was cut off because the session has used its %d bytes of network traffic. To allow more, raise %s.", l, limit, ruleBytes)
}
