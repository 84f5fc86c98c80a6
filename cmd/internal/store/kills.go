package store

import (
	"errors"

	"github.com/cordon-run/cordon/supervisor/api"
)

// SetKilled stores that a session was killed or, with nil, that this was lifted.
// It reports whether that is a change, of which the transcript then has the notice.
func (s *Store) SetKilled(session string, k *api.Killed, notice string) (changed bool, err error) {
	err = s.write(of(session), func(q querier) (err error) {
		event := "session.killed"
		changed = false
		if k != nil {
			err = change(q, `INSERT OR IGNORE INTO kills VALUES (?, ?)`, session, asJSON(k))
		} else {
			event, err = "session.revived", change(q, `DELETE FROM kills WHERE session = ?`, session)
		}
		if errors.Is(err, ErrMissing) {
			return nil
		} else if err != nil {
			return err
		}
		changed = true
		_, err = addText(q, session, api.NoticeEntry, notice)
		return errors.Join(err, announce(q, api.Event{Type: event, Session: session}))
	})
	if err != nil {
		return false, err
	}
	return changed, s.flush()
}
