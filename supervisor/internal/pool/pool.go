// Package pool keeps sandboxes that were started ahead of need, as many of each
// kind as demand calls for and a memory budget allows. None is handed out twice.
package pool

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

// maxChores bounds the tear-downs that run behind their callers.
const maxChores = 32

// A Kind is what is known of a sandbox before its session is.
type Kind struct {
	Tier      sandbox.Tier
	Image     string
	Furnished bool
	Limits    sandbox.Limits
	// Empty ones have an empty workspace already, and can take no other.
	Empty bool
	// Keep says where the folder lies.
	Keep bool
}

// standsIn reports whether members of k may be able to serve a want for another kind.
func (k Kind) standsIn(want Kind) bool {
	return k != want && !k.Empty && k.Tier == want.Tier && k.Image == want.Image && k.Furnished == want.Furnished && k.Keep == want.Keep
}

// A Member is a waiting sandbox, with whatever else was made for it.
type Member interface {
	Fresh() bool
	Close() error
}

// Config sets up a Pool.
type Config[M Member] struct {
	// Budget is in bytes, and Cost is what a member of a kind counts for.
	Budget int64
	Cost   func(Kind) int64
	Make   func(context.Context, Kind) (M, error)
}

// Stats are those of supervisor.PoolStats.
type Stats struct {
	Ready, Pending int
	Hits, Misses   int64
	Bytes          int64
}

// A Pool is safe for concurrent use.
type Pool[M Member] struct {
	config Config[M]
	// open ends at Close, and with it the starts.
	open context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu     sync.Mutex
	queues map[Kind]*queue[M]
	// held counts for members from before their start until they are taken or
	// closed. freeing is the part of those that are being closed.
	held, freeing             int64
	starting, closing, chores int
	hits, misses              int64
	lull, review              *time.Timer // nil unless they are set
	due                       time.Time   // when lull ends
	failure                   error       // the first in the background
}

// New returns a Pool that starts nothing until something is wanted.
func New[M Member](c Config[M]) *Pool[M] {
	p := &Pool[M]{config: c, queues: map[Kind]*queue[M]{}}
	p.open, p.end = context.WithCancel(context.Background())
	return p
}

// Pin keeps some members of a kind ready, even while none is taken.
func (p *Pool[M]) Pin(k Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.queueFor(k)
	q.floor, q.target = pinned, max(q.target, pinned)
	p.fill()
}

// Take returns a fresh member that fits, if there is one: of the kind that is
// wanted, or else of one that may stand in. Either way it counts as demand.
func (p *Pool[M]) Take(want Kind, fits func(M) bool) (member M, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.queueFor(want)
	if member, ok = p.takeFrom(own, fits); !ok {
		for k, q := range p.queues {
			if k.standsIn(want) {
				if member, ok = p.takeFrom(q, fits); ok {
					break
				}
			}
		}
	}
	own.wanted()
	p.fillSoon(own)
	return member, ok
}

// takeFrom needs mu.
func (p *Pool[M]) takeFrom(q *queue[M], fits func(M) bool) (member M, ok bool) {
	for len(q.ready) > 0 {
		switch oldest := q.ready[0].member; {
		case !oldest.Fresh():
			p.drop(q, 0)
		case !fits(oldest):
			return member, false
		default:
			p.held -= q.cost
			return q.remove(0), true
		}
	}
	return member, false
}

// Count records whether a sandbox came from the pool.
func (p *Pool[M]) Count(hit bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if hit {
		p.hits++
	} else {
		p.misses++
	}
}

// Later does a chore in the background, and leaves its error for Close. If too
// many are under way, the caller does it, and so cannot outrun them.
func (p *Pool[M]) Later(chore func() error) error {
	p.mu.Lock()
	if p.chores >= maxChores || p.open.Err() != nil {
		p.mu.Unlock()
		return chore()
	}
	defer p.mu.Unlock()
	p.chores++
	p.work.Go(func() {
		err := chore()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.chores--
		p.failure = cmp.Or(p.failure, err)
	})
	return nil
}

// Stats says how the pool stands.
func (p *Pool[M]) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := Stats{Pending: p.starting + p.closing + p.chores, Hits: p.hits, Misses: p.misses, Bytes: p.held}
	for _, q := range p.queues {
		if s.Ready += len(q.ready); p.lull != nil {
			s.Pending += q.lacks()
		}
	}
	return s
}

// Close ends every member, and waits for all work in the background.
func (p *Pool[M]) Close() error {
	p.mu.Lock()
	p.end()
	for _, timer := range []*time.Timer{p.lull, p.review} {
		if timer != nil {
			timer.Stop()
		}
	}
	p.lull = nil
	for _, q := range p.queues {
		for len(q.ready) > 0 {
			p.drop(q, 0)
		}
	}
	p.mu.Unlock()
	p.work.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil {
		return errors.Join(errors.New("a sandbox or its folder could not be removed"), p.failure)
	}
	return nil
}
