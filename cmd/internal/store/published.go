package store

import (
	"errors"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

const selectPublished = `SELECT id, name, owner, editable, created, newest, comments, open, waiting, revision FROM published `

func publishedFields(a *published.Artifact) []any {
	return []any{&a.ID, &a.Name, &a.Owner, &a.Editable, stamp{&a.CreatedAt}, asJSON(&a.Newest), &a.Comments, &a.OpenThreads, &a.Waiting, &a.Revision}
}

func versionFields(v *published.Version) []any { return []any{asJSON(v)} }

// Published returns one.
func (s *Store) Published(id string) (published.Artifact, error) {
	return one(s.db, publishedFields, selectPublished+`WHERE id = ?`, id)
}

// AllPublished lists an owner's or, with no owner, all, the last changed first.
func (s *Store) AllPublished(owner string) ([]published.Artifact, error) {
	return all(s.db, publishedFields, selectPublished+`WHERE ? IN ('', owner) ORDER BY changed DESC, rowid DESC`, owner)
}

// A Use is how much an agent has published.
type Use struct{ Artifacts, Bytes int64 }

// UseOf counts the artifacts that an agent's token owns, and the bytes of the versions that it wrote.
func (s *Store) UseOf(agent string) (Use, error) {
	return one(s.db, func(u *Use) []any { return []any{&u.Artifacts, &u.Bytes} },
		`SELECT (SELECT count(*) FROM published WHERE owner = ?1), (SELECT coalesce(sum(size), 0) FROM versions WHERE author = ?1)`, agent)
}

// An Edit is a transaction on one artifact. What people write is safe from a power cut once it has ended.
type Edit struct {
	q querier
	// Artifact is stored again at the end.
	Artifact published.Artifact
	// thread is the one that was saved, if any.
	thread string
}

// AddPublished stores a new artifact, to which work gives its first version.
func (s *Store) AddPublished(a published.Artifact, work func(*Edit) error) (published.Artifact, error) {
	return s.edit(a.ID, "published.created", work, func(q querier) error {
		return exec(q, `INSERT INTO published VALUES (?, ?, ?, ?, ?, 0, NULL, 0, 0, 0, 0, 0)`, a.ID, a.Name, a.Owner, a.Editable, ms(a.CreatedAt))
	})
}

// EditPublished stores all that work does and announces it, or nothing.
func (s *Store) EditPublished(id, event string, work func(*Edit) error) (published.Artifact, error) {
	return s.edit(id, event, work, func(querier) error { return nil })
}

func (s *Store) edit(id, event string, work func(*Edit) error, first func(querier) error) (published.Artifact, error) {
	var e Edit
	err := s.write(of(id), func(q querier) (err error) {
		if e, err = (Edit{q: q}), first(q); err != nil {
			return err
		}
		if e.Artifact, err = one(q, publishedFields, selectPublished+`WHERE id = ?`, id); err != nil {
			return err
		}
		if err := work(&e); err != nil {
			return err
		}
		a := &e.Artifact
		return errors.Join(
			exec(q, `UPDATE published SET editable = ?, changed = ?, newest = ?, comments = ?, open = ?, waiting = ?, revision = ? WHERE id = ?`,
				a.Editable, ms(Now()), asJSON(&a.Newest), a.Comments, a.OpenThreads, a.Waiting, a.Revision, id),
			announcePublished(q, api.Event{Type: event, Artifact: id, Thread: e.thread}))
	})
	if err != nil {
		return published.Artifact{}, err
	}
	return e.Artifact, s.flush()
}

// AddVersion makes it the newest.
func (e *Edit) AddVersion(v published.Version, content []byte) error {
	e.Artifact.Newest = v
	return exec(e.q, `INSERT INTO versions VALUES (?, ?, ?, ?, ?, coalesce(?, x''))`, e.Artifact.ID, v.Number, v.Author.Name, v.Size, asJSON(&v), content)
}

// RemovePublished removes one, with all that belongs to it.
func (s *Store) RemovePublished(id string) error {
	return s.write(endOf(id), func(q querier) error {
		return errors.Join(announcePublished(q, api.Event{Type: "published.removed", Artifact: id}), change(q, `DELETE FROM published WHERE id = ?`, id))
	})
}

// Versions lists an artifact's, oldest first.
func (s *Store) Versions(id string) ([]published.Version, error) {
	return all(s.db, versionFields, `SELECT body FROM versions WHERE artifact = ? ORDER BY number`, id)
}

// A Content is a version with its bytes.
type Content struct {
	published.Version
	Bytes []byte
}

// Content returns one.
func (s *Store) Content(id string, version int) (Content, error) {
	return one(s.db, func(c *Content) []any { return []any{asJSON(&c.Version), &c.Bytes} },
		`SELECT body, content FROM versions WHERE artifact = ? AND number = ?`, id, version)
}
