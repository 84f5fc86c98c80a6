package store

import (
	"errors"
	"strconv"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// keptSteps are the newest of a comment's trace.
const keptSteps = 200

func threadFields(t *published.Thread) []any { return []any{asJSON(t)} }

func threadOf(q querier, artifact, id string) (published.Thread, error) {
	return one(q, threadFields, `SELECT body FROM threads WHERE artifact = ? AND id = ?`, artifact, id)
}

// Thread returns one.
func (s *Store) Thread(artifact, id string) (published.Thread, error) {
	return threadOf(s.db, artifact, id)
}

// Discussion reads an artifact and its threads at one moment.
func (s *Store) Discussion(id string) (d published.Discussion, err error) {
	err = s.db.transact(func(q querier) (err error) {
		if d.Artifact, err = one(q, publishedFields, selectPublished+`WHERE id = ?`, id); err == nil {
			d.Threads, err = all(q, threadFields, `SELECT body FROM threads WHERE artifact = ? ORDER BY rowid`, id)
		}
		return err
	})
	return d, err
}

// Said counts the bytes of all of the artifact's comments.
func (e *Edit) Said() (int64, error) {
	return one(e.q, itself[int64], `SELECT said FROM published WHERE id = ?`, e.Artifact.ID)
}

// A threadCount is what one thread adds to its artifact's counts.
type threadCount struct{ comments, open, waiting, said int }

func countOf(t published.Thread) (n threadCount) {
	if n.comments = len(t.Comments); n.comments > 0 && t.Resolved == nil {
		n.open = 1
	}
	if t.Waiting() != nil {
		n.waiting = 1
	}
	for _, c := range t.Comments {
		n.said += len(c.Text)
	}
	return n
}

// ChangeThread stores what change makes of a thread or, with no id, of a new one.
func (e *Edit) ChangeThread(id string, change func(*published.Thread) error) (t published.Thread, err error) {
	a := &e.Artifact
	if id != "" {
		t, err = threadOf(e.q, a.ID, id)
	} else {
		var n int
		n, err = one(e.q, itself[int], `SELECT count(*) FROM threads WHERE artifact = ?`, a.ID)
		t.ID = "t" + strconv.Itoa(n+1)
	}
	if err != nil {
		return t, err
	}
	was := countOf(t)
	if err := change(&t); err != nil {
		return t, err
	}
	now := countOf(t)
	a.Comments, a.OpenThreads, a.Waiting = a.Comments+now.comments-was.comments, a.OpenThreads+now.open-was.open, a.Waiting+now.waiting-was.waiting
	a.Revision++
	e.thread = t.ID
	return t, errors.Join(
		exec(e.q, `INSERT INTO threads VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body`, a.ID, t.ID, asJSON(&t)),
		exec(e.q, `UPDATE published SET said = said + ? WHERE id = ?`, now.said-was.said, a.ID))
}

// AddStep adds to the trace of a comment in a thread.
func (s *Store) AddStep(artifact, thread, comment string, step published.Step) error {
	return s.write(of(artifact), func(q querier) error {
		return errors.Join(
			exec(q, `INSERT INTO steps SELECT ?1, ?2, ?3, coalesce(max(number), 0) + 1 FROM steps WHERE artifact = ?1 AND comment = ?2`, artifact, comment, asJSON(&step)),
			exec(q, `DELETE FROM steps WHERE rowid IN (SELECT rowid FROM steps WHERE artifact = ? AND comment = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)`, artifact, comment, keptSteps),
			announcePublished(q, api.Event{Type: "published.traced", Artifact: artifact, Thread: thread}))
	})
}

// Trace lists a comment's steps, oldest first.
func (s *Store) Trace(artifact, comment string) ([]published.Step, error) {
	return all(s.db, func(s *published.Step) []any { return []any{asJSON(s)} }, `SELECT body FROM steps WHERE artifact = ? AND comment = ? ORDER BY rowid`, artifact, comment)
}
