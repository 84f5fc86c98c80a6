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
	if err != nil {
		return err
	}
	return n.Sync(ctx)
}

// Sync returns once the replica has every write that any process has been told was made.
func (n *Node) Sync(ctx context.Context) error {
	newest, err := n.ledger.last(ctx, n.feed.newest)
	if newest == nil {
		return err
	}
	return n.feed.await(ctx, newest.Sequence)
}

// Seen returns the newest entry that the replica has had and that all are given.
func (n *Node) Seen() int64 { return n.feed.shared.Load() }

// Await returns once the replica has had what another has Seen.
func (n *Node) Await(ctx context.Context, seen int64) error { return n.feed.await(ctx, uint64(seen)) }
