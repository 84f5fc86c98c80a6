package store

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
)

// A Pause is what a paused sandbox keeps. The zero Pause is none.
type Pause string

// With its memory, a sandbox keeps its files too.
const (
	KeepMemory Pause = "memory"
	KeepFiles  Pause = "files"
)

// A Lease makes a session a sandbox as E2B's SDKs know them: one that runs until a
// set time, or is paused, or is a snapshot that others start from.
type Lease struct {
	// Secret is what its access tokens are made from. Due is when it next needs attention, if ever.
	Secret string    `json:"-"`
	Due    time.Time `json:"-"`

	Template string            `json:"template"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// CPUs, Memory and Disk are the limits that it began with.
	CPUs   float64 `json:"cpus,omitempty"`
	Memory int64   `json:"memory"`
	Disk   int64   `json:"disk"`
	// Network holds the client's settings, as it is to be told them.
	Network json.RawMessage `json:"network,omitempty"`

	StartedAt time.Time `json:"started_at"`
	EndAt     time.Time `json:"end_at"`
	// AtEnd is how it is then paused. Without one, it is removed.
	AtEnd Pause `json:"at_end,omitempty"`
	// Wake, if set, is how long it runs when a request finds it paused.
	Wake time.Duration `json:"wake,omitempty"`
	// Retention, if set, is how long it may stay paused.
	Retention time.Duration `json:"retention,omitempty"`
	// Paused is since EndAt, and by its Retention until KeptUntil.
	Paused    Pause     `json:"paused,omitempty"`
	KeptUntil time.Time `json:"kept_until,omitzero"`

	// A Snapshot never runs. Its Alias may stand for its id.
	Snapshot bool   `json:"snapshot,omitempty"`
	Alias    string `json:"alias,omitempty"`
}

// A Leased is a session and its Lease.
type Leased struct {
	Session
	Lease
}

// Answers reports whether a name is a snapshot's id or Alias.
func (l Leased) Answers(name string) bool {
	name = strings.TrimSuffix(name, ":default")
	return name == l.ID || name == l.Alias && name != ""
}

const selectLeased = `SELECT ` + sessionColumns + `, secret, due, lease FROM sessions JOIN leases ON leased = id `

func leasedFields(l *Leased) []any {
	return append(sessionFields(&l.Session), &l.Secret, stamp{&l.Due}, asJSON(&l.Lease))
}

// Leased returns the session with this id, if it has a Lease.
func (s *Store) Leased(id string) (Leased, error) {
	return one(s.db, leasedFields, selectLeased+`WHERE id = ?`, id)
}

// Leases lists an owner's, oldest first.
func (s *Store) Leases(owner string) ([]Leased, error) {
	return all(s.db, leasedFields, selectLeased+`WHERE owner = ? ORDER BY sessions.rowid`, owner)
}

// DueLeases lists the ids of those that need attention by now.
func (s *Store) DueLeases(now time.Time) ([]string, error) {
	return all(s.db, itself[string], `SELECT leased FROM leases WHERE due > 0 AND due <= ?`, ms(now))
}

// A LeaseKey is what lets a client into one sandbox.
type LeaseKey struct {
	ID, Secret string
	// Token is the owner's. It has only the name if there is none.
	Token api.Token
}

const selectKeys = `SELECT id, secret, owner, coalesce(role, ''), coalesce(tokens.created, 0), coalesce(tokens.expires, 0)
	FROM leases JOIN sessions ON leased = id LEFT JOIN tokens ON tokens.name = owner `

func keyFields(k *LeaseKey) []any { return append([]any{&k.ID, &k.Secret}, tokenFields(&k.Token)...) }

// LeaseKey returns a session's.
func (s *Store) LeaseKey(id string) (LeaseKey, error) {
	return one(s.db, keyFields, selectKeys+`WHERE id = ?`, id)
}

// LeaseKeys lists them all.
func (s *Store) LeaseKeys() ([]LeaseKey, error) { return all(s.db, keyFields, selectKeys) }

// SetLease stores the Lease, and the session's Recipe and the bounds of its life.
func (s *Store) SetLease(l Leased) error {
	return s.write(of(l.ID), func(q querier) error {
		err := change(q, `UPDATE leases SET due = ?, lease = ? WHERE leased = ?`, ms(l.Due), asJSON(&l.Lease), l.ID)
		if err == nil {
			err = exec(q, `UPDATE sessions SET recipe = ?, expires = ?, remove = ? WHERE id = ?`, asJSON(&l.Recipe), ms(l.ExpiresAt), ms(l.RemoveAt), l.ID)
		}
		if err != nil {
			return err
		}
		return announce(q, api.Event{Type: "session.changed", Session: l.ID})
	})
}
