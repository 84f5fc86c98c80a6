package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/store"
)

// An entry's subject is ledger.SCOPE.KIND. A long one's data is in messages before it, at ledger.SCOPE.part.ID.

const (
	afterHeader = "Cordon-After"
	partHeader  = "Cordon-Part"
	// maxInline keeps asking for the newest entry cheap.
	maxInline = 16 << 10
	// lockTime is how long a lock outlasts a process that died with it.
	lockTime = 10 * time.Second
)

func (n *Node) entries(scope, kind string) string { return n.subject("ledger", scope, kind) }

// Append is store.Ledger's.
func (n *Node) Append(e store.Entry) (int64, error) {
	m := message(n.entries(e.Scope, string(e.Kind)), e.Data)
	m.Header.Set(afterHeader, strconv.FormatInt(e.After, 10))
	if len(e.Data) > maxInline {
		m.Data = nil
		for part := range slices.Chunk(e.Data, chunkSize) {
			seq, err := n.ledger.add(n.ended, message(n.entries(e.Scope, "part."+n.id), part))
			if err != nil {
				return 0, err
			}
			m.Header.Add(partHeader, strconv.FormatUint(seq, 10))
		}
	}
	seq, err := n.ledger.addAfter(n.ended, m, n.entries(e.Scope, "*"), uint64(e.After))
	if err == nil && e.Kind == store.Last {
		n.dropScope(e.Scope, seq)
	}
	return int64(seq), err
}

// dropScope removes a scope's messages before a number. What it leaves, a sweep removes.
func (n *Node) dropScope(scope string, before uint64) {
	go func() {
		ctx, cancel := context.WithTimeout(n.ended, patience)
		defer cancel()
		// Replicas that are a moment behind still get the events.
		select {
		case <-time.After(tryTime):
			_ = n.ledger.Purge(ctx, jetstream.WithPurgeSubject(n.entries(scope, ">")), jetstream.WithPurgeSequence(before))
		case <-ctx.Done():
		}
	}()
}

// errDropped is for an entry whose parts have gone with its scope.
var errDropped = errors.New("the entry was dropped")

func (n *Node) entryOf(seq uint64, subject string, header nats.Header, data []byte) (store.Entry, error) {
	parts := strings.Split(subject, ".")
	after, err := strconv.ParseInt(header.Get(afterHeader), 10, 64)
	if err != nil {
		return store.Entry{}, fmt.Errorf("the entry %d of the fleet's state is damaged: %w", seq, err)
	}
	e := store.Entry{Seq: int64(seq), After: after, Scope: parts[len(parts)-2], Kind: store.Kind(parts[len(parts)-1]), Data: data}
	for _, number := range header.Values(partHeader) {
		at, _ := strconv.ParseUint(number, 10, 64) // There is then no such part.
		part, err := n.ledger.next(n.ended, n.entries(e.Scope, "part.*"), at-1)
		if err != nil {
			return e, err
		} else if part == nil || part.Sequence != at {
			return e, errDropped
		}
		e.Data = append(e.Data, part.Data...)
	}
	return e, nil
}

// Read is store.Ledger's.
func (n *Node) Read(scope string, after int64) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for after := uint64(after); ; {
			m, err := n.ledger.next(n.ended, n.entries(scope, "*"), after)
			if m == nil {
				if err != nil {
					yield(store.Entry{}, err)
				}
				return
			}
			after = m.Sequence
			if e, err := n.entryOf(m.Sequence, m.Subject, m.Header, m.Data); !errors.Is(err, errDropped) && !yield(e, err) {
				return
			}
		}
	}
}

// Lock is store.Ledger's.
func (n *Node) Lock(name string) (unlock func(), err error) {
	subject := n.subject("roll", "lock", fmt.Sprintf("%.16x", sha256.Sum256([]byte(name))))
	var seen, taken uint64
	for since := time.Now(); taken == 0; {
		held, err := n.roll.last(n.ended, subject)
		if err != nil {
			return nil, err
		} else if held == nil {
			held = new(jetstream.RawStreamMsg)
		}
		if held.Sequence != seen {
			seen, since = held.Sequence, time.Now()
		}
		if len(held.Data) > 0 && time.Since(since) < lockTime {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		if taken, err = n.roll.addAfter(n.ended, message(subject, []byte(n.id)), subject, seen); err != nil && !errors.Is(err, store.ErrOvertaken) {
			return nil, err
		}
	}
	unlock = func() { _, _ = n.roll.addAfter(n.ended, message(subject, nil), subject, taken) } // Otherwise it runs out.
	if err := n.Sync(n.ended); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
