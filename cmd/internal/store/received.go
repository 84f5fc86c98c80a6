package store

import (
	"errors"
	"slices"

	"github.com/cordon-run/cordon/supervisor/api"
)

// keptReceived is as many as the artifact store keeps.
const keptReceived = 10_000

// A Received is a file from another server, and the artifact that holds it.
type Received struct {
	api.ReceivedFile
	Artifact string
}

const selectReceived = `SELECT id, artifact, name, size, media_type, sender, time FROM received `

func receivedFields(r *Received) []any {
	return []any{&r.FileUUID, &r.Artifact, &r.FileName, &r.Size, &r.MediaType, &r.From, stamp{&r.ReceivedAt}}
}

// AddReceived notes one, and forgets the oldest.
func (s *Store) AddReceived(r Received) error {
	return s.write(ofReceived, func(q querier) error {
		return errors.Join(
			exec(q, `INSERT INTO received VALUES (?, ?, ?, ?, ?, ?, ?)`, r.FileUUID, r.Artifact, r.FileName, r.Size, r.MediaType, r.From, ms(r.ReceivedAt)),
			exec(q, `DELETE FROM received WHERE rowid <= (SELECT max(rowid) FROM received) - ?`, keptReceived))
	})
}

// Received returns one.
func (s *Store) Received(id string) (Received, error) {
	return one(s.db, receivedFields, selectReceived+`WHERE id = ?`, id)
}

// ReceivedFrom lists the newest 1,000 of a sender's or, with no sender, of all, oldest first.
func (s *Store) ReceivedFrom(sender string) ([]Received, error) {
	list, err := all(s.db, receivedFields, selectReceived+`WHERE ? IN ('', sender) ORDER BY rowid DESC LIMIT 1000`, sender)
	slices.Reverse(list)
	return list, err
}
