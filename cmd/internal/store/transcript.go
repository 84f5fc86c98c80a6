package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// The table of calls is the transcript, so that a call costs no second row. What is no call has no id.

const (
	// maxShownResult is the largest that an entry carries. The call's own record has any.
	maxShownResult = 1 << 20
	// maxPageBytes may be passed by a page's last entry.
	maxPageBytes = 4 << 20
)

// addEntry takes the session, the id, the digest, the name, the state, the time, the kind and the text.
const addEntry = `INSERT INTO calls (session, seq, id, digest, name, state, status, started, kind, text, shown)
	VALUES (?1, (SELECT coalesce(max(seq), 0) + 1 FROM calls WHERE session = ?1), ?2, ?3, ?4, ?5, '', ?6, ?7, ?8,
	?7 != 'notice' AND NOT EXISTS (SELECT 1 FROM brief WHERE session = ?1 AND enabled))`

// Saying that it is no call lets a query use the index of the others.
const (
	isMessage = `kind != 'call' AND kind = 'message'`
	isNotice  = `kind != 'call' AND kind = 'notice'`
)

// views give the condition on an entry, and a query that counts those which fail it.
var views = map[api.View]struct{ shows, hidden string }{
	api.BriefView: {isMessage, `SELECT (SELECT coalesce(max(seq), 0) FROM calls WHERE session = ?1) - count(*) FROM calls WHERE session = ?1 AND ` + isMessage},

	api.OrdinaryView:   {`kind != 'notice'`, `SELECT count(*) FROM calls WHERE session = ? AND ` + isNotice},
	api.TranscriptView: {`true`, ``},
}

// AddText appends an entry that is only text, and returns its Seq.
func (s *Store) AddText(session string, kind api.EntryKind, text string) (seq int64, err error) {
	err = s.write(inside(session), func(q querier) (err error) {
		seq, err = addText(q, session, kind, text)
		return err
	})
	return seq, err
}

func addText(q querier, session string, kind api.EntryKind, text string) (int64, error) {
	seq, err := one(q, itself[int64], addEntry+` RETURNING seq`, session, nil, "", "", "", ms(Now()), kind, text)
	if err != nil {
		return 0, err
	}
	return seq, errors.Join(dropOldResult(q, session, seq), announce(q, api.Event{Type: "transcript.changed", Session: session}))
}

// SetBrief notes a change of brief mode, with a notice.
func (s *Store) SetBrief(session string, c supervisor.BriefChoice, notice string) error {
	return s.write(inside(session), func(q querier) error {
		if err := exec(q, `INSERT OR REPLACE INTO brief VALUES (?, ?, ?)`, session, c.On, c.Source); err != nil {
			return err
		}
		_, err := addText(q, session, api.NoticeEntry, notice)
		return errors.Join(err, announce(q, api.Event{Type: "session.brief", Session: session}))
	})
}

// Brief returns what SetBrief last noted.
func (s *Store) Brief(session string) (supervisor.BriefChoice, error) {
	c, err := one(s.db, func(c *supervisor.BriefChoice) []any { return []any{&c.On, &c.Source} }, `SELECT enabled, source FROM brief WHERE session = ?`, session)
	if errors.Is(err, ErrMissing) {
		err = nil
	}
	return c, err
}

// ShowMessage makes a running call's entry a message, and lets its readers fetch the files.
func (s *Store) ShowMessage(session, id string, d supervisor.Delivery) error {
	return s.write(inside(session).asHolder(), func(q querier) error {
		err := change(q, `UPDATE calls SET kind = 'message', shown = true, delivery = ? WHERE session = ? AND id = ?`, asJSON(&d), session, id)
		for _, a := range d.Attachments {
			if err == nil && a.Artifact != "" {
				err = addArtifact(q, session, "", supervisor.Artifact{ID: a.Artifact, Path: a.Path, Size: a.Size, MediaType: a.MediaType})
			}
		}
		return errors.Join(err, announce(q, api.Event{Type: "message." + d.Status, Session: session, Call: id}))
	})
}

// SetDelivery replaces what is known of a message's files.
func (s *Store) SetDelivery(session string, seq int64, d supervisor.Delivery) error {
	return s.write(inside(session).asHolder(), func(q querier) error {
		return errors.Join(
			change(q, `UPDATE calls SET delivery = ? WHERE session = ? AND seq = ?`, asJSON(&d), session, seq),
			announce(q, api.Event{Type: "transcript.changed", Session: session}))
	})
}

// MarkSeen keeps only a person's first opening.
func (s *Store) MarkSeen(session string, seq int64, seen api.Seen) error {
	return s.write(inside(session), func(q querier) error {
		err := change(q, `INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?, ?)`, session, seq, seen.Attachment, seen.By, ms(seen.At))
		if errors.Is(err, ErrMissing) {
			return nil
		}
		return errors.Join(err, announce(q, api.Event{Type: "transcript.changed", Session: session}))
	})
}

// Entry returns one.
func (s *Store) Entry(session string, seq int64) (api.Entry, error) {
	entries, err := s.entries(session, api.TranscriptView, seq, seq)
	if len(entries) == 0 {
		return api.Entry{}, cmp.Or(err, ErrMissing)
	}
	return entries[0], err
}

// Transcript returns a page, at a cost that does not grow with the calls outside it. p needs a View and a Limit.
func (s *Store) Transcript(session string, p api.TranscriptQuery) (t api.Transcript, err error) {
	view := views[p.View]
	in := ` FROM calls WHERE session = ?1 AND ` + view.shows
	after, before, order := int64(0), cmp.Or(p.Before, math.MaxInt64), "DESC"
	if p.After != nil {
		after, order = *p.After, "ASC"
	}
	type weighed struct{ seq, bytes int64 }
	found, err := all(s.db, func(w *weighed) []any { return []any{&w.seq, &w.bytes} },
		`SELECT seq, octet_length(text) + min(coalesce(octet_length(result), 0), ?5) + coalesce(octet_length(delivery), 0)`+in+
			` AND seq > ?2 AND seq < ?3 ORDER BY seq `+order+` LIMIT ?4`, session, after, before, p.Limit, maxShownResult)
	if err != nil {
		return t, err
	}
	t.Entries = []api.Entry{}
	if len(found) > 0 {
		n := 0
		for total := int64(0); n < len(found) && total < maxPageBytes; n++ {
			total += found[n].bytes
		}
		first, last := min(found[0].seq, found[n-1].seq), max(found[0].seq, found[n-1].seq)
		if t.Entries, err = s.entries(session, p.View, first, last); err != nil {
			return t, err
		}
		after, before = first-1, last+1
	}
	t, err = one(s.db, func(to *api.Transcript) []any { *to = t; return []any{&to.Earlier, &to.Later} },
		`SELECT EXISTS (SELECT 1`+in+` AND seq <= ?2), EXISTS (SELECT 1`+in+` AND seq >= ?3)`, session, after, before)
	if err == nil && view.hidden != "" {
		t.Hidden, err = one(s.db, itself[int64], view.hidden, session)
	}
	return t, err
}

func (s *Store) entries(session string, view api.View, first, last int64) ([]api.Entry, error) {
	type row struct {
		api.Entry
		call api.EntryCall
	}
	rows, err := all(s.db, func(r *row) []any {
		c := &r.call
		return []any{&r.Seq, stamp{&r.Time}, &r.Kind, &r.Text, &r.Shown, asJSON(&r.Delivery), &c.ID, &c.Name, &c.State, &c.Status, asJSON(&c.Result)}
	}, `SELECT seq, started, kind, text, shown, delivery, coalesce(id, ''), name, state, status, iif(octet_length(result) <= ?, result, NULL)
		FROM calls WHERE session = ? AND seq BETWEEN ? AND ? AND `+views[view].shows+` ORDER BY seq`, maxShownResult, session, first, last)
	if err != nil {
		return nil, err
	}
	entries := make([]api.Entry, len(rows))
	for i, r := range rows {
		if r.Kind == api.CallEntry || r.Kind == api.MessageEntry {
			if r.call.Input, r.Text, r.Call = json.RawMessage(r.Text), "", &r.call; r.call.Result != nil {
				r.call.ID = r.call.Result.ID
			}
		}
		r.Keep = r.Kind == api.MessageEntry
		entries[i] = r.Entry
	}
	return entries, s.addSeen(session, entries, first, last)
}

func (s *Store) addSeen(session string, entries []api.Entry, first, last int64) error {
	type opening struct {
		seq int64
		api.Seen
	}
	openings, err := all(s.db, func(o *opening) []any { return []any{&o.seq, &o.Attachment, &o.By, stamp{&o.At}} },
		`SELECT seq, attachment, who, time FROM seen WHERE session = ? AND seq BETWEEN ? AND ? ORDER BY rowid`, session, first, last)
	for _, o := range openings {
		if i, ok := slices.BinarySearchFunc(entries, o.seq, func(e api.Entry, seq int64) int { return cmp.Compare(e.Seq, seq) }); ok {
			entries[i].Seen = append(entries[i].Seen, o.Seen)
		}
	}
	return err
}
