package service

import (
	"errors"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
)

func errKilled(k *api.Killed) *api.Problem {
	var why string
	if k.Reason != "" {
		why = " (" + k.Reason + ")"
	}
	return Refuse(api.Forbidden, "the session was killed by %s at %s%s. Stop working: it takes nothing until an admin revives it", k.By, k.At.Format(time.RFC3339), why)
}

// despite refuses an agent any change to a session that was killed. The evidence stays as it is.
func (c Caller) despite(k *api.Killed, r right) error {
	if k != nil && r == act && c.Role != api.Admin {
		return errKilled(k)
	}
	return nil
}

// Kill ends a session's calls and processes. Until Revive it takes no calls, forks or new terms from anyone.
func (s *Service) Kill(c Caller, ref string, k api.Kill) (api.Session, error) {
	record, err := s.find(c, ref, govern)
	if err != nil {
		return api.Session{}, err
	}
	killed := &api.Killed{By: c.Name, At: store.Now(), Reason: k.Reason}
	// Whatever else fails, the processes end.
	if err := errors.Join(s.noteKill(record.ID, killed, "killed", strings.TrimSpace("by "+c.Name+". "+k.Reason)), s.letGo(c, record.ID, errKilled(killed))); err != nil {
		return api.Session{}, err
	}
	return s.Session(c, record.ID)
}

// Revive lifts a Kill.
func (s *Service) Revive(c Caller, ref string) (api.Session, error) {
	record, err := s.find(c, ref, govern)
	if err == nil && record.Killed != nil {
		err = errors.Join(s.noteKill(record.ID, nil, "revived", "by "+c.Name+"."), s.letGo(c, record.ID, errSuspended))
	}
	if err != nil {
		return api.Session{}, err
	}
	return s.Session(c, record.ID)
}

func (s *Service) noteKill(id string, k *api.Killed, event, detail string) error {
	changed, err := s.store.SetKilled(id, k, "The session was "+event+" "+detail)
	if err != nil || !changed {
		return err
	}
	s.log.Info("session "+event, "session", id)
	return s.sup.Record(audit.Record{Session: id, SessionEvent: &audit.Session{Event: event, Detail: detail}})
}

// letGo suspends a session in whichever process holds it. Who opens it next sees what was stored before.
func (s *Service) letGo(c Caller, id string, why *api.Problem) error {
	if err := s.suspend(s.seize(id), why); err != nil {
		return err
	}
	record, err := s.find(c, id, govern)
	if err != nil || record.Holder == "" || record.Holder == s.presence.id {
		return err
	}
	return s.suspendAt(record.Holder, id)
}
