package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/store"
)

// A progress says how far a follower of a stream has come.
type progress struct {
	mu      sync.Mutex
	reached uint64
	moved   chan struct{}
}

func (p *progress) reach(seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reached = seq; p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
}

// await gives up on a follower that stands still.
func (p *progress) await(ctx context.Context, seq uint64) error {
	for {
		p.mu.Lock()
		if p.moved == nil {
			p.moved = make(chan struct{})
		}
		reached, moved := p.reached, p.moved
		if p.mu.Unlock(); reached >= seq {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(patience):
			return fmt.Errorf("%w: this process has had only %d of its %d entries", store.ErrUnreachable, reached, seq)
		}
	}
}

// catchUp awaits the newest message that a subject matches.
func (p *progress) catchUp(ctx context.Context, s stream, subject string) error {
	newest, err := s.last(ctx, subject)
	if newest == nil {
		return err
	}
	return p.await(ctx, newest.Sequence)
}

// A feed gives a replica the ledger's entries.
type feed struct {
	progress
	// newest matches those that the replica is sure to be given.
	newest string
	shared atomic.Int64
}

// Feed gives take the ledger's entries from the first: all, or those that are not private.
// It returns once take has had all so far.
func (n *Node) Feed(ctx context.Context, whole bool, take func(store.Entry) error) error {
	f, subjects := &n.feed, []string{n.entries("*", "*")}
	if !whole {
		subjects = []string{n.entries("*", string(store.Shared)), n.entries("*", string(store.Last))}
	}
	f.newest = subjects[0]
	err := n.ledger.follow(ctx, func(seq uint64, m jetstream.Msg) {
		// To go on without one would be to answer wrongly ever after.
		for ; n.ended.Err() == nil; time.Sleep(time.Second) {
			e, err := n.entryOf(seq, m.Subject(), m.Headers(), m.Data())
			if err == nil {
				err = take(e)
			}
			if err == nil || errors.Is(err, errDropped) {
				if e.Kind != store.Private {
					f.shared.Store(e.Seq)
				}
				f.reach(seq)
				return
			}
			if n.ended.Err() == nil {
				n.log.Error("follow the fleet's state", "error", err)
			}
		}
	}, subjects...)
	for _, subject := range subjects {
		if err == nil {
			err = f.catchUp(ctx, n.ledger, subject)
		}
	}
	return err
}

// Sync returns once the replica has every write that any process has been told was made.
func (n *Node) Sync(ctx context.Context) error { return n.feed.catchUp(ctx, n.ledger, n.feed.newest) }

// Seen returns the newest entry that the replica has had and that all are given.
func (n *Node) Seen() int64 { return n.feed.shared.Load() }

// Await returns once the replica has had what another has Seen.
func (n *Node) Await(ctx context.Context, seen int64) error {
	// Feed has given all that was left of those before the Node joined. This one may have been swept.
	if uint64(seen) <= n.ledger.CachedInfo().State.LastSeq {
		return nil
	}
	return n.feed.await(ctx, uint64(seen))
}
