package store

import (
	"errors"
	"slices"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// maxPending approvals may wait in one session.
	maxPending = 100
	// maxApprovalBytes bounds all of a session's together.
	maxApprovalBytes = 32 << 20
)

// ErrTooMany is for one more.
var ErrTooMany = errors.New("too many approvals are pending")

const (
	listedApprovals = 1000
	// keptApprovals is how many of a session's spent approvals stay.
	keptApprovals = 1000
)

func approvalFields(a *api.ApprovalRecord) []any { return []any{asJSON(a)} }

// IsOpen reports whether an approval still has something to say to a call.
func IsOpen(a api.ApprovalRecord) bool {
	return !a.Used || a.State == supervisor.Granted && a.Scope == supervisor.ForSession
}

func saveApproval(q querier, a api.ApprovalRecord) error {
	return exec(q, `UPDATE approvals SET state = ?, expires = ?, open = ?, body = ? WHERE id = ?`, a.State, expiry(a), IsOpen(a), asJSON(&a), a.ID)
}

func announceApproval(q querier, a api.ApprovalRecord) error {
	return announce(q, api.Event{Type: "approval." + string(a.State), Session: a.Session, Call: a.CallID, Approval: a.ID})
}

// expiry is zero but for a question that waits, and a single grant that is unused.
func expiry(a api.ApprovalRecord) int64 {
	if a.State == supervisor.Pending || a.State == supervisor.Granted && a.Scope == supervisor.Once && !a.Used {
		return ms(a.ExpiresAt)
	}
	return 0
}

// lapse expires an approval whose time has come.
func lapse(q querier, a *api.ApprovalRecord) error {
	if due := expiry(*a); due == 0 || ms(Now()) < due {
		return nil
	}
	a.State = supervisor.Expired
	return errors.Join(saveApproval(q, *a), announceApproval(q, *a))
}

// Ask returns where the question with this digest stands, and stores it if it is
// new. An answer is thereby used up, unless it is a grant for the session.
func (s *Store) Ask(digest string, question api.ApprovalRecord) (a api.ApprovalRecord, err error) {
	err = s.write(of(question.Session).asHolder(), func(q querier) error {
		a, err = one(q, approvalFields, `SELECT body FROM approvals WHERE session = ? AND digest = ? AND open`, question.Session, digest)
		if errors.Is(err, ErrMissing) {
			a = question
			return addApproval(q, digest, a)
		}
		if err = errors.Join(err, lapse(q, &a)); err != nil || a.State == supervisor.Pending || a.Used {
			return err
		}
		a.Used = true
		return saveApproval(q, a)
	})
	if err == nil && a.State == supervisor.Granted && a.Scope == supervisor.Once {
		err = s.flush()
	}
	return a, err
}

func addApproval(q querier, digest string, a api.ApprovalRecord) error {
	type load struct{ pending, live, all int }
	held, err := one(q, func(l *load) []any { return []any{&l.pending, &l.live, &l.all} }, `SELECT count(*) FILTER (WHERE state = 'pending'),
		coalesce(sum(octet_length(body)) FILTER (WHERE open AND state != 'expired'), 0), coalesce(sum(octet_length(body)), 0) FROM approvals WHERE session = ?`, a.Session)
	if err != nil {
		return err
	}
	kept := keptApprovals
	if held.pending >= maxPending || held.live >= maxApprovalBytes {
		return ErrTooMany
	} else if held.all >= maxApprovalBytes {
		kept = 0
	}
	return errors.Join(
		exec(q, `DELETE FROM approvals WHERE rowid IN (SELECT rowid FROM approvals
			WHERE session = ? AND (NOT open OR state = 'expired') ORDER BY rowid DESC LIMIT -1 OFFSET ?)`, a.Session, kept),
		exec(q, `INSERT INTO approvals VALUES (?, ?, ?, ?, ?, 1, ?)`, a.ID, a.Session, digest, a.State, expiry(a), asJSON(&a)),
		announceApproval(q, a))
}

// Answer lets decide change an approval, with no other writer in between. It must not use the Store.
func (s *Store) Answer(id string, decide func(*api.ApprovalRecord) error) (a api.ApprovalRecord, err error) {
	if a, err = one(s.db, approvalFields, `SELECT body FROM approvals WHERE id = ?`, id); err != nil {
		return a, err
	}
	err = s.write(of(a.Session), func(q querier) error {
		if a, err = one(q, approvalFields, `SELECT body FROM approvals WHERE id = ?`, id); err != nil {
			return err
		}
		if err := lapse(q, &a); err != nil {
			return err
		}
		if err := decide(&a); err != nil {
			return err
		}
		return errors.Join(saveApproval(q, a), announceApproval(q, a))
	})
	if err == nil {
		err = s.flush()
	}
	return a, err
}

// ExpireApprovals expires those whose time has come.
func (s *Store) ExpireApprovals() error {
	var holder string
	if r := s.replica; r != nil && !r.Whole {
		holder = r.Holder // A front sees to the rest.
	}
	due, err := all(s.db, itself[string], `SELECT DISTINCT session FROM approvals a JOIN sessions s ON s.id = session
		WHERE a.expires > 0 AND a.expires <= ? AND ? IN ('', holder)`, ms(Now()), holder)
	for _, session := range due {
		err = errors.Join(err, s.write(of(session), func(q querier) error {
			list, err := all(q, approvalFields, `SELECT body FROM approvals WHERE session = ? AND expires BETWEEN 1 AND ?`, session, ms(Now()))
			for _, a := range list {
				err = errors.Join(err, lapse(q, &a))
			}
			return err
		}))
	}
	return err
}

// Approval returns one.
func (s *Store) Approval(id string) (api.ApprovalRecord, error) {
	if err := s.ExpireApprovals(); err != nil {
		return api.ApprovalRecord{}, err
	}
	return one(s.db, approvalFields, `SELECT body FROM approvals WHERE id = ?`, id)
}

// Approvals lists the newest, oldest first, without inputs that are long. What is empty matches all.
func (s *Store) Approvals(owner, session string, state supervisor.Outcome) ([]api.ApprovalRecord, error) {
	if err := s.ExpireApprovals(); err != nil {
		return nil, err
	}
	list, err := all(s.db, approvalFields, `SELECT iif(octet_length(a.body) > 16384, json_remove(a.body, '$.input', '$.call'), a.body)
		FROM approvals a JOIN sessions s ON s.id = a.session
		WHERE ?1 IN ('', s.owner) AND ?2 IN ('', a.session) AND ?3 IN ('', a.state) ORDER BY a.rowid DESC LIMIT ?4`, owner, session, state, listedApprovals)
	slices.Reverse(list)
	return list, err
}
