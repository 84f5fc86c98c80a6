package store

import (
	"errors"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// A Session is stored without its State, Workspace and Mode, which follow from the rest.
type Session struct {
	api.Session
	// Holder is the process that has it open, if any.
	Holder string
	Recipe Recipe
	// NewLease and NewPack are for AddSession. Leased and Pack read them back.
	NewLease *Lease
	NewPack  *Pack
}

// A Recipe is all that it takes to open a session again.
type Recipe struct {
	// Base is what the operator wrote: the session's flags, or its server's.
	Base spec.Session `json:"base"`
	// Asked is what a server's client asked for, within Base.
	Asked *spec.Session `json:"asked,omitempty"`
	// Confined says that the client may use only Shares.
	Confined bool        `json:"confined,omitempty"`
	Shares   []api.Share `json:"shares,omitempty"`
	// Scopes are the texts of the policies that forks were narrowed by.
	Scopes []string `json:"scopes,omitempty"`
	// Template holds the image and limits that the operator's template lays over Base.
	Template  *spec.Session `json:"template,omitempty"`
	Furnished bool          `json:"furnished,omitempty"`
	// Egress is what the client has narrowed the hosts to.
	Egress *netpolicy.Policy `json:"egress,omitempty"`
}

const (
	sessionColumns = `id, owner, name, parent, tier, holder, recipe, idle, created, used, expires, remove,
	EXISTS (SELECT 1 FROM brief WHERE session = id AND enabled), (SELECT body FROM kills WHERE session = id)`
	selectSessions = `SELECT ` + sessionColumns + ` FROM sessions `
)

func sessionFields(s *Session) []any {
	return []any{
		&s.ID, &s.Owner, &s.Name, &s.Parent, &s.Tier, &s.Holder, asJSON(&s.Recipe), &s.IdleTimeoutMS,
		stamp{&s.CreatedAt}, stamp{&s.UsedAt}, stamp{&s.ExpiresAt}, stamp{&s.RemoveAt}, &s.Brief, asJSON(&s.Killed),
	}
}

// AddSession stores a new session.
func (s *Store) AddSession(n Session) error {
	return s.writeNamed(n.Session, func(q querier) error {
		err := exec(q, `INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			n.ID, n.Owner, n.Name, n.Parent, n.Tier, n.Holder, asJSON(&n.Recipe), n.IdleTimeoutMS,
			ms(n.CreatedAt), ms(n.UsedAt), ms(n.ExpiresAt), ms(n.RemoveAt))
		if l := n.NewLease; err == nil && l != nil {
			err = exec(q, `INSERT INTO leases VALUES (?, ?, ?, ?)`, n.ID, l.Secret, ms(l.Due), asJSON(l))
		}
		if err == nil && n.NewPack != nil {
			err = setPack(q, n.ID, *n.NewPack)
		}
		if err != nil {
			return err
		}
		return announce(q, api.Event{Type: "session.created", Session: n.ID})
	})
}

// writeNamed is for a write that may give a session its name. Replicas have no index that could keep that unique.
func (s *Store) writeNamed(n api.Session, work func(querier) error) error {
	if s.replica == nil || n.Name == "" {
		return s.write(of(n.ID), work)
	}
	unlock, err := s.Lock("name " + n.Owner + " " + n.Name)
	if err != nil {
		return err
	}
	defer unlock()
	return s.write(of(n.ID), func(q querier) error {
		if _, err := one(q, itself[string], `SELECT id FROM sessions WHERE owner = ? AND name = ? AND name != '' AND id != ?`, n.Owner, n.Name, n.ID); err == nil {
			return ErrTaken
		} else if !errors.Is(err, ErrMissing) {
			return err
		}
		return work(q)
	})
}

// Session returns the one with this id.
func (s *Store) Session(id string) (Session, error) {
	return one(s.db, sessionFields, selectSessions+`WHERE id = ?`, id)
}

// Named returns every owner's session of this name.
func (s *Store) Named(name string) ([]Session, error) {
	return all(s.db, sessionFields, selectSessions+`WHERE name = ? AND name != ''`, name)
}

// Sessions lists an owner's sessions, or with no owner all, oldest first.
func (s *Store) Sessions(owner string) ([]Session, error) {
	return all(s.db, sessionFields, selectSessions+`WHERE ?1 IN ('', owner) ORDER BY rowid`, owner)
}

// Unknown returns those of some ids that no session has.
func (s *Store) Unknown(ids []string) ([]string, error) {
	return all(s.db, itself[string], `SELECT value FROM json_each(?) WHERE type = 'text' AND value NOT IN (SELECT id FROM sessions)`, asJSON(&ids))
}

// CountSessions counts an owner's.
func (s *Store) CountSessions(owner string) (int, error) {
	return one(s.db, itself[int], `SELECT count(*) FROM sessions WHERE owner = ?`, owner)
}

// Overdue lists the ids of the sessions that are to be removed by now.
func (s *Store) Overdue(now time.Time) ([]string, error) {
	return all(s.db, itself[string], `SELECT id FROM sessions WHERE remove <= ? AND holder = ''`, ms(now))
}

// SetTerms stores a session's name and the bounds of its life.
func (s *Store) SetTerms(n api.Session) error {
	return s.writeNamed(n, func(q querier) error {
		err := change(q, `UPDATE sessions SET name = ?, idle = ?, expires = ?, remove = ? WHERE id = ?`,
			n.Name, n.IdleTimeoutMS, ms(n.ExpiresAt), ms(n.RemoveAt), n.ID)
		if err != nil {
			return err
		}
		return announce(q, api.Event{Type: "session.changed", Session: n.ID})
	})
}

// Claim makes a process the session's holder if it has none, and returns the session as it then is.
func (s *Store) Claim(id, holder string) (claimed Session, err error) {
	err = s.write(of(id), func(q querier) error {
		if claimed, err = one(q, sessionFields, selectSessions+`WHERE id = ?`, id); err != nil || claimed.Holder != "" {
			return err
		}
		claimed.Holder = holder
		return exec(q, `UPDATE sessions SET holder = ? WHERE id = ?`, holder, id)
	})
	return claimed, err
}

// SetRecipe changes that of a session that has no holder.
func (s *Store) SetRecipe(id string, r Recipe) error {
	return s.write(of(id), func(q querier) error {
		return exec(q, `UPDATE sessions SET recipe = ? WHERE id = ? AND holder = ''`, asJSON(&r), id)
	})
}

// Opened notes that a session's holder has opened it by this recipe.
func (s *Store) Opened(id string, r Recipe) error {
	return s.write(of(id).asHolder(), func(q querier) error {
		if err := exec(q, `UPDATE sessions SET recipe = ? WHERE id = ?`, asJSON(&r), id); err != nil {
			return err
		}
		return announce(q, api.Event{Type: "session.opened", Session: id})
	})
}

// Release undoes Claim. If there is an event, it says why.
func (s *Store) Release(id, holder, event string) error {
	return s.owe(of(id), func(q querier) error { return s.release(q, id, holder, event) })
}

func (s *Store) release(q querier, id, holder, event string) error {
	if err := change(q, `UPDATE sessions SET holder = '' WHERE id = ? AND holder = ?`, id, holder); err != nil {
		return err
	}
	status := supervisor.Cancelled
	if s.replica != nil {
		status = supervisor.Error // No one has stopped the server that its client knows.
	}
	if err := interruptCalls(q, id, status); err != nil || event == "" {
		return err
	}
	return announce(q, api.Event{Type: event, Session: id})
}

// Holders lists the processes that hold a session.
func (s *Store) Holders() ([]string, error) {
	return all(s.db, itself[string], `SELECT DISTINCT holder FROM sessions WHERE holder > ''`)
}

// HeldBy lists the ids of a process's sessions.
func (s *Store) HeldBy(holder string) ([]string, error) {
	return all(s.db, itself[string], `SELECT id FROM sessions WHERE holder = ?`, holder)
}

// Abandon releases the sessions of a process that has died, and marks their calls as interrupted.
func (s *Store) Abandon(holder string) error {
	ids, err := s.HeldBy(holder)
	for _, id := range ids {
		// Another process may be at it too.
		if err := s.write(of(id), func(q querier) error { return s.release(q, id, holder, "session.suspended") }); err != nil && !errors.Is(err, ErrMissing) {
			return err
		}
	}
	return err
}

// RemoveSession removes a session with its calls and approvals.
func (s *Store) RemoveSession(id string) error {
	return s.owe(endOf(id), func(q querier) error {
		if err := announce(q, api.Event{Type: "session.removed", Session: id}); err != nil {
			return err
		}
		return change(q, `DELETE FROM sessions WHERE id = ?`, id)
	})
}

// markUsed is exact to a second, which spares most calls a page.
func markUsed(q querier, id string, tier sandbox.Tier) error {
	return exec(q, `UPDATE sessions SET used = ?1, tier = ?2 WHERE id = ?3 AND (used < ?1 - 1000 OR tier != ?2)`, ms(Now()), tier, id)
}
