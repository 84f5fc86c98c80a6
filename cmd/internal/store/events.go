package store

import "github.com/cordon-run/cordon/supervisor/api"

// keptEvents is how far back a reader that was away can catch up.
const keptEvents = 10_000

// announce stores an event of a session that exists.
func announce(q querier, e api.Event) error {
	return addEvent(q, `INSERT INTO events (time, type, owner, session, call, approval) SELECT ?, ?, owner, id, ?, ? FROM sessions WHERE id = ?`,
		ms(Now()), e.Type, e.Call, e.Approval, e.Session)
}

// announcePublished stores an event of an artifact that exists.
func announcePublished(q querier, e api.Event) error {
	return addEvent(q, `INSERT INTO events SELECT NULL, ?, ?, owner, '', '', '', id, ? FROM published WHERE id = ?`, ms(Now()), e.Type, e.Thread, e.Artifact)
}

func addEvent(q querier, insert string, args ...any) error {
	result, err := run(q, insert, args...)
	if err != nil {
		return err
	}
	seq, err := result.LastInsertId()
	if err != nil || seq%100 != 0 {
		return err
	}
	return exec(q, `DELETE FROM events WHERE seq <= ?`, seq-keptEvents)
}

// Announce stores an event that changes nothing else in the store.
func (s *Store) Announce(e api.Event) error {
	return s.owe(inside(e.Session), func(q querier) error { return announce(q, e) })
}

// LastEvent returns the newest event's Seq.
func (s *Store) LastEvent() (int64, error) {
	return one(s.db, itself[int64], `SELECT coalesce(max(seq), 0) FROM events`)
}

// A Sight picks events. What is zero leaves none out.
type Sight struct {
	Owner, Artifact string
	OnlyPublished   bool
}

// Events lists those between two Seqs, the second included.
func (s *Store) Events(of Sight, after, upTo int64) ([]api.Event, error) {
	fields := func(e *api.Event) []any {
		return []any{&e.Seq, stamp{&e.Time}, &e.Type, &e.Session, &e.Call, &e.Approval, &e.Artifact, &e.Thread}
	}
	return all(s.db, fields, `SELECT seq, time, type, session, call, approval, artifact, thread FROM events
		WHERE seq > ? AND seq <= ? AND ? IN ('', owner) AND ? IN ('', artifact) AND (NOT ? OR artifact != '') ORDER BY seq`,
		after, upTo, of.Owner, of.Artifact, of.OnlyPublished)
}
