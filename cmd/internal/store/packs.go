package store

import "time"

// A Pack says where the files of a fleet's session are.
type Pack struct {
	// Name is that of their last copy in the fleet's depot, which was made At.
	Name []byte
	At   time.Time
	// Machine has them as they are now, if any does. Ahead says that the session has been open there since the copy.
	Machine string
	Ahead   bool
}

// Pack returns a session's.
func (s *Store) Pack(session string) (Pack, error) {
	return one(s.db, func(p *Pack) []any { return []any{&p.Name, stamp{&p.At}, &p.Machine, &p.Ahead} },
		`SELECT name, time, machine, ahead FROM packs WHERE session = ?`, session)
}

// SetPack is for the session's holder.
func (s *Store) SetPack(session string, p Pack) error {
	return s.write(of(session).asHolder(), func(q querier) error { return setPack(q, session, p) })
}

func setPack(q querier, session string, p Pack) error {
	return exec(q, `INSERT OR REPLACE INTO packs VALUES (?, ?, ?, ?, ?)`, session, p.Name, ms(p.At), p.Machine, p.Ahead)
}

// PackNames lists those of all sessions.
func (s *Store) PackNames() ([][]byte, error) {
	return all(s.db, itself[[]byte], `SELECT DISTINCT name FROM packs`)
}

// Claimed returns, sorted, those of some ids whose session has its files on a machine, or has a holder.
func (s *Store) Claimed(ids []string, machine string) ([]string, error) {
	return all(s.db, itself[string], `SELECT sessions.id FROM json_each(?) j JOIN sessions ON sessions.id = j.value JOIN packs ON session = sessions.id
		WHERE machine = ? OR holder != '' ORDER BY 1`, asJSON(&ids), machine)
}

// Ahead returns the sessions whose files on a machine are newer than their last copy.
func (s *Store) Ahead(machine string) ([]string, error) {
	return all(s.db, itself[string], `SELECT session FROM packs WHERE machine = ? AND ahead ORDER BY 1`, machine)
}
