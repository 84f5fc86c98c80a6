package store

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/ncruces/go-sqlite3"
)

const (
	// maxTries is far more than writers that take turns need.
	maxTries = 50
	// eventsEach is how many numbers each entry has for its events.
	eventsEach = 256
)

// Replication makes a store one of several with the same content.
type Replication struct {
	Ledger Ledger
	// Holder is this process.
	Holder string
	// Whole says that Take is given every entry. Otherwise the store has no events, and only the transcripts that it writes to.
	Whole bool
}

// A replica tries a write out, has the ledger put what it changed in order, and only then keeps that.
type replica struct {
	Replication
	db      *connection
	upserts statements
	decoder cbor.DecMode
	// turns keep this process's own writers from overtaking each other. Several scopes share one.
	turns [256]sync.Mutex
	seed  maphash.Seed

	// mu is held with the connection's, and taken first.
	mu    sync.Mutex
	marks map[string]mark
	// taken is the last entry that Take was given.
	taken  int64
	events int
	closed bool
}

// A mark says up to which entry a replica has all of a scope's rows, and up to which its shared ones.
type mark struct{ whole, shared int64 }

// A write is an Entry's Data.
type write struct {
	Rows   []row   `cbor:"r,omitempty"`
	Events [][]any `cbor:"e,omitempty"`
}

// OpenReplica makes a new, empty file, which is of no use once the store is closed. Take fills it.
func OpenReplica(path string, how Replication) (*Store, error) {
	s, err := open(path, "journal_mode(memory)", "synchronous(off)", "locking_mode(exclusive)", "temp_store(memory)")
	if err != nil {
		return nil, err
	}
	r := &replica{Replication: how, db: s.db, seed: maphash.MakeSeed(), marks: map[string]mark{}}
	s.replica = r
	r.decoder, err = cbor.DecOptions{IntDec: cbor.IntDecConvertSignedOrFail, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err == nil {
		// Two scopes' entries can meet in any order, and none may be refused.
		err = s.db.script(`DROP INDEX session_names; CREATE INDEX session_names ON sessions (owner, name) WHERE name != '';` + noting())
	}
	if err == nil {
		r.upserts, err = upserts(s.db)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

var errTriedOut = errors.New("it was only tried out")

// tryOut returns what work would change, and changes nothing.
func (r *replica) tryOut(in scope, work func(querier) error) (e Entry, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var w write
	err = r.db.transact(func(q querier) (err error) {
		m := r.marks[in.name]
		if e = (Entry{After: m.whole, Scope: in.name, Kind: in.kind}); m.shared > m.whole {
			return ErrOvertaken
		}
		if in.holder {
			if holder, err := one(q, itself[string], `SELECT holder FROM sessions WHERE id = ?`, in.name); err != nil {
				return err
			} else if holder != r.Holder {
				return ErrNotHeld
			}
		}
		last, err := one(q, itself[int64], `INSERT INTO noting VALUES (1) RETURNING (SELECT coalesce(max(seq), 0) FROM events)`)
		if err != nil {
			return err
		}
		if err := work(q); err != nil {
			return err
		}
		if w.Rows, err = touchedRows(q); err != nil {
			return err
		}
		w.Events, err = all(q, func(cells *[]any) []any {
			*cells = make([]any, 8)
			return pointers(*cells)
		}, `SELECT time, type, owner, session, call, approval, artifact, thread FROM events WHERE seq > ? ORDER BY seq LIMIT ?`, last, eventsEach)
		if err != nil {
			return err
		}
		return errTriedOut
	})
	if !errors.Is(err, errTriedOut) {
		return e, err
	} else if len(w.Rows)+len(w.Events) == 0 {
		return e, nil
	}
	e.Data, err = cbor.Marshal(w)
	return e, err
}

// write may run work more than once.
func (r *replica) write(in scope, work func(querier) error) error {
	turn := &r.turns[maphash.String(r.seed, in.name)%uint64(len(r.turns))]
	turn.Lock()
	defer turn.Unlock()
	for try := range maxTries {
		e, err := r.tryOut(in, work)
		if err == nil && e.Data != nil {
			if e.Seq, err = r.Ledger.Append(e); err == nil {
				return r.apply(e, false)
			}
		}
		if !errors.Is(err, ErrOvertaken) {
			return err
		}
		time.Sleep(rand.N(time.Duration(try*try+1) * 100 * time.Microsecond))
		if err := r.catchUp(in.name); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: other writers came first %d times", ErrUnreachable, maxTries)
}

func (r *replica) catchUp(name string) error {
	r.mu.Lock()
	after := r.marks[name].whole
	r.mu.Unlock()
	for e, err := range r.Ledger.Read(name, after) {
		if err == nil {
			e.After = after // It differs only where a scope that has ended is being dropped.
			err = r.apply(e, false)
		}
		if err != nil {
			return err
		}
		after = e.Seq
	}
	return nil
}

// apply keeps what the replica lacks of an entry. inOrder says that it comes from Take.
func (r *replica) apply(e Entry, inOrder bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, known := r.marks[e.Scope]
	if r.closed || !known && e.Seq <= r.taken || !inOrder && e.Seq <= m.whole {
		return nil // The scope has ended since, or Take was quicker.
	}
	var w write
	if err := r.decoder.Unmarshal(e.Data, &w); err != nil {
		return fmt.Errorf("the entry %d of the fleet's state is damaged: %w", e.Seq, err)
	}
	next := e.Seq > m.whole && e.After == m.whole
	err := r.db.transact(func(q querier) error {
		err := r.upserts.put(q, w.Rows, func(t table) bool { return t.private && next || !t.private && e.Seq > m.shared })
		// Its parent's entries were dropped, and the scope's last is still to come.
		if err != nil && !errors.Is(err, sqlite3.CONSTRAINT_FOREIGNKEY) {
			return err
		} else if inOrder && r.Whole {
			return r.addEvents(q, e.Seq, w.Events)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if m.shared = max(m.shared, e.Seq); next {
		m.whole = e.Seq
	}
	if r.marks[e.Scope] = m; inOrder {
		if r.taken = e.Seq; e.Kind == Last {
			delete(r.marks, e.Scope)
		}
	}
	return nil
}

func (r *replica) addEvents(q querier, seq int64, events [][]any) error {
	for i, cells := range events {
		if err := exec(q, `INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, append([]any{seq*eventsEach + int64(i)}, cells...)...); err != nil {
			return err
		}
	}
	if r.events += len(events); r.events < keptEvents/10 {
		return nil
	}
	r.events = 0
	return exec(q, `DELETE FROM events WHERE seq <= (SELECT seq FROM events ORDER BY seq DESC LIMIT 1 OFFSET ?)`, keptEvents)
}

// Take gives a replica the ledger's next entry. One that fails must be given again.
func (s *Store) Take(e Entry) error {
	if err := s.replica.apply(e, true); err != nil {
		return err
	}
	s.noteChange()
	return nil
}

// ConfirmPolicy returns once a replica has the newest policy.
func (s *Store) ConfirmPolicy() error { return s.replica.catchUp(ofPolicy.name) }

// Lock is Ledger.Lock. A store that is no replica needs none.
func (s *Store) Lock(name string) (unlock func(), err error) {
	if s.replica == nil {
		return func() {}, nil
	}
	return s.replica.Ledger.Lock(name)
}
