package store

import (
	"bytes"
	"errors"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
)

// keptPolicies is how many versions of a file are kept.
const keptPolicies = 200

// A PolicyText is a version of a policy file, with what the file held.
type PolicyText struct {
	api.PolicyVersion
	Text []byte
}

// NoticePolicy stores what read finds in a file, unless that is its newest version. No other
// process stores one meanwhile, so read must not use the Store.
func (s *Store) NoticePolicy(file string, read func() (PolicyText, error)) error {
	return s.write(ofPolicy, func(q querier) error {
		found, err := read()
		if err != nil {
			return err
		}
		return noticePolicy(q, file, found)
	})
}

func noticePolicy(q querier, file string, found PolicyText) error {
	newest, err := one(q, itself[[]byte], `SELECT text FROM policies WHERE file = ? ORDER BY seq DESC LIMIT 1`, file)
	switch {
	case errors.Is(err, ErrMissing):
		found.Via = api.ViaFound
	case err != nil || bytes.Equal(newest, found.Text):
		return err
	default:
		found.Via = api.ViaOutside
	}
	return addPolicy(q, file, found)
}

// AddPolicy stores an edit that began at some time and turned was into now. If another
// process has noticed it since, that version gets its author.
func (s *Store) AddPolicy(file string, began time.Time, was, now PolicyText) error {
	err := s.write(ofPolicy, func(q querier) error {
		err := change(q, `UPDATE policies SET via = ?, author = ?, detail = ? WHERE file = ? AND version = ? AND author = '' AND time >= ?`,
			now.Via, now.Author, now.Detail, file, now.Version, ms(began))
		if err == nil {
			return announcePolicy(q)
		} else if !errors.Is(err, ErrMissing) {
			return err
		}
		return errors.Join(noticePolicy(q, file, was), addPolicy(q, file, now))
	})
	if err != nil {
		return err
	}
	return s.flush()
}

func addPolicy(q querier, file string, p PolicyText) error {
	err := errors.Join(
		exec(q, `INSERT INTO policies VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)`, file, ms(Now()), p.Via, p.Author, p.Detail, p.Version, append([]byte{}, p.Text...)),
		exec(q, `DELETE FROM policies WHERE seq IN (SELECT seq FROM policies WHERE file = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)`, file, keptPolicies))
	if err != nil || p.Via == api.ViaFound {
		return err
	}
	return announcePolicy(q)
}

// announcePolicy stores an event with no owner, which no agent sees.
func announcePolicy(q querier) error {
	return exec(q, `INSERT INTO events (time, type, owner, session, call, approval) VALUES (?, 'policy.changed', '', '', '', '')`, ms(Now()))
}

// Policies lists a file's versions, newest first.
func (s *Store) Policies(file string) ([]api.PolicyVersion, error) {
	fields := func(v *api.PolicyVersion) []any {
		return []any{&v.Seq, stamp{&v.Time}, &v.Via, &v.Author, &v.Detail, &v.Version}
	}
	return all(s.db, fields, `SELECT seq, time, via, author, detail, version FROM policies WHERE file = ? ORDER BY seq DESC`, file)
}

// NewestPolicy returns the Seq of a file's last version.
func (s *Store) NewestPolicy(file string) (int64, error) {
	return one(s.db, itself[int64], `SELECT seq FROM policies WHERE file = ? ORDER BY seq DESC LIMIT 1`, file)
}

// PolicyAt returns the text of one.
func (s *Store) PolicyAt(file string, seq int64) ([]byte, error) {
	return one(s.db, itself[[]byte], `SELECT text FROM policies WHERE file = ? AND seq = ?`, file, seq)
}
