package store

import (
	"encoding/json"
	"errors"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// KeptResults is how many of a transcript's newest entries keep their result. Older
// calls keep their id, and so still never run again, and a message keeps all.
const KeptResults = 10_000

// A Call is a record, and a digest of what was sent.
type Call struct {
	api.CallRecord
	Digest string
}

const selectCall = `SELECT seq, id, digest, name, state, status, started, result FROM calls WHERE session = ? AND id = ?`

func callFields(c *Call) []any {
	return []any{&c.Seq, &c.ID, &c.Digest, &c.Name, &c.State, &c.Status, stamp{&c.StartedAt}, asJSON(&c.Result)}
}

// Call returns one.
func (s *Store) Call(session, id string) (Call, error) {
	return one(s.db, callFields, selectCall, session, id)
}

// Calls lists a page of a session's calls, without their results.
func (s *Store) Calls(session string, after int64, limit int) ([]api.CallRecord, error) {
	fields := func(c *api.CallRecord) []any {
		return []any{&c.Seq, &c.ID, &c.Name, &c.State, &c.Status, stamp{&c.StartedAt}}
	}
	return all(s.db, fields, `SELECT seq, id, name, state, status, started FROM calls WHERE session = ? AND seq > ? AND id NOT NULL ORDER BY seq LIMIT ?`, session, after, limit)
}

// Running reports whether one of a session's calls is.
func (s *Store) Running(session string) (bool, error) {
	return one(s.db, itself[bool], `SELECT EXISTS (SELECT 1 FROM calls WHERE session = ? AND state = 'running')`, session)
}

// BeginCall records that a call runs. If its id is taken, the error is ErrTaken.
func (s *Store) BeginCall(session, id, name, digest string, input json.RawMessage) error {
	return s.write(inside(session).asHolder(), func(q querier) error {
		if err := exec(q, addEntry, session, id, digest, name, api.Running, ms(Now()), api.CallEntry, string(input)); err != nil {
			return err
		}
		return announce(q, api.Event{Type: "call.started", Session: session, Call: id})
	})
}

// EndCall stores a call's result and artifacts, and the tier that the session has reached.
// A postponed call frees its id.
func (s *Store) EndCall(session string, state api.CallState, r supervisor.Result, tier sandbox.Tier) error {
	text, err := asJSON(&r).Value()
	if err != nil && !errors.Is(err, errTooLarge) { // It is then dropped at once, as an old one is.
		return err
	}
	return s.owe(inside(session).asHolder(), func(q querier) error {
		seq, err := one(q, itself[int64], `UPDATE calls SET state = ?, status = ?, result = ? WHERE session = ? AND id = ? RETURNING seq`,
			state, r.Status, text, session, r.ID)
		switch {
		case err != nil:
			return err
		case state == api.Postponed:
			err = exec(q, `UPDATE calls SET id = NULL WHERE session = ? AND seq = ?`, session, seq)
		case r.Delivery != nil:
			err = exec(q, `UPDATE calls SET delivery = ? WHERE session = ? AND seq = ?`, asJSON(r.Delivery), session, seq)
		}
		return errors.Join(err,
			dropOldResult(q, session, seq),
			addArtifacts(q, session, r),
			markUsed(q, session, tier),
			announce(q, api.Event{Type: "call." + string(state), Session: session, Call: r.ID}))
	})
}

func dropOldResult(q querier, session string, newest int64) error {
	if newest <= KeptResults {
		return nil
	}
	return exec(q, `UPDATE calls SET result = NULL WHERE session = ? AND seq = ?`, session, newest-KeptResults)
}

// interruptCalls leaves the calls with no result.
func interruptCalls(q querier, session string, status supervisor.Status) error {
	ids, err := all(q, itself[string], `UPDATE calls SET state = 'interrupted', status = ? WHERE session = ? AND state = 'running' RETURNING id`, status, session)
	for _, id := range ids {
		err = errors.Join(err, announce(q, api.Event{Type: "call.interrupted", Session: session, Call: id}))
	}
	return err
}
