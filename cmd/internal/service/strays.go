package service

import (
	"encoding/json"
	"errors"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
)

// An origin is the label of a session's folder. It tells the folder from those of
// programs that embed a supervisor, and has what it takes to open it without the store.
type origin struct {
	Maker  string       `json:"cordon_service"`
	Recipe store.Recipe `json:"recipe"`
}

// adoptStrays stores the sessions that have only a folder: the store was lost, or their
// maker was killed first. They have expired, and are the admin's to review until they are removed.
func (s *Service) adoptStrays() error {
	ids, err := s.sup.Kept()
	if err == nil {
		ids, err = s.store.Unknown(ids)
	}
	for _, id := range ids {
		var from origin
		label, unreadable := s.sup.Label(id)
		if unreadable != nil && !errors.Is(unreadable, supervisor.ErrNoSession) {
			s.log.Warn("found a session's folder that cannot be read; take what you need from it, and delete it", "error", unreadable)
		}
		if unreadable != nil || json.Unmarshal([]byte(label), &from) != nil || from.Maker == "" || s.presence.alive(from.Maker) {
			continue
		}
		record, now := store.Session{Recipe: from.Recipe}, store.Now()
		record.ID, record.Owner, record.IdleTimeoutMS = id, adminName, s.config.Limits.IdleTimeout.Milliseconds()
		record.CreatedAt, record.UsedAt, record.ExpiresAt, record.RemoveAt = now, now, now, now.Add(s.config.Limits.KeepExpired)
		if failure := s.store.AddSession(record); failure == nil {
			s.log.Warn("found a session that the store lacks; its changes can be reviewed", "session", id, "until", record.RemoveAt)
		} else if !errors.Is(failure, store.ErrTaken) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
