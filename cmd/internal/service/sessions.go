package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// find returns a session that c may use so. Another agent's is not found.
func (s *Service) find(c Caller, ref string, r right) (record store.Session, err error) {
	if err := c.may(r); err != nil {
		return record, err
	}
	if record, err = s.store.Session(ref); errors.Is(err, store.ErrMissing) || err == nil && !c.sees(record.Owner) {
		record, err = s.findNamed(c, ref)
	}
	if err == nil {
		err = c.despite(record.Killed, r)
	}
	if err != nil || record.Holder == "" || record.Holder == s.presence.id || s.alive(record.Holder) {
		return record, err
	}
	err = s.store.Abandon(record.Holder)
	record.Holder = ""
	return record, err
}

// findNamed prefers c's own session to another's.
func (s *Service) findNamed(c Caller, name string) (store.Session, error) {
	named, err := s.store.Named(name)
	if err != nil {
		return store.Session{}, err
	}
	if i := slices.IndexFunc(named, func(n store.Session) bool { return n.Owner == c.Name }); i >= 0 {
		return named[i], nil
	}
	switch {
	case len(named) == 0 || c.Role == api.Agent:
		return store.Session{}, noSession(name)
	case len(named) > 1:
		return store.Session{}, Refuse(api.Conflict, "%d owners have a session named %s; use its id", len(named), name)
	}
	return named[0], nil
}

func describe(record store.Session) api.Session {
	d, asked := record.Session, shown(record.Recipe)
	if d.Workspace = asked.Workspace; d.Workspace != "" {
		d.Mode = cmp.Or(asked.Mode, spec.Live)
	}
	switch {
	case d.Killed != nil:
		d.State = api.Halted
	case !time.Now().Before(d.ExpiresAt):
		d.State = api.Expired
	case record.Holder == "":
		d.State = api.Suspended
	default:
		d.State = api.Open
	}
	return d
}

// Session describes one.
func (s *Service) Session(c Caller, ref string) (api.Session, error) {
	record, err := s.find(c, ref, read)
	return describe(record), err
}

// Spec returns what a session was made from: its flags, or what its client asked for.
func (s *Service) Spec(c Caller, ref string) (spec.Session, error) {
	record, err := s.find(c, ref, govern)
	return *shown(record.Recipe), err
}

// Sessions lists those that c sees, oldest first.
func (s *Service) Sessions(c Caller) ([]api.Session, error) {
	if err := c.may(read); err != nil {
		return nil, err
	}
	records, err := s.store.Sessions(c.sight())
	list := make([]api.Session, len(records))
	for i, record := range records {
		list[i] = describe(record)
	}
	return list, err
}

// agree lays the terms that are set over a session's.
func (s *Service) agree(c Caller, d *api.Session, t api.Terms) error {
	limits, now, kept := s.limitsFor(c), store.Now(), d.RemoveAt.Sub(d.ExpiresAt)
	if t.Name != "" {
		if err := checkName(t.Name); err != nil {
			return err
		}
		d.Name = t.Name
	}
	if t.IdleTimeoutMS > 0 {
		d.IdleTimeoutMS = millis(t.IdleTimeoutMS).Milliseconds()
	}
	if t.LifetimeMS > 0 {
		d.ExpiresAt = now.Add(millis(t.LifetimeMS))
	}
	d.RemoveAt = d.ExpiresAt.Add(kept)
	switch latest := d.CreatedAt.Add(limits.Lifetime); {
	case c.Role == api.Admin:
	case millis(t.IdleTimeoutMS) > limits.IdleTimeout:
		return Refuse(api.Forbidden, "an agent's idle_timeout_ms is at most %d on this server", limits.IdleTimeout.Milliseconds())
	case t.LifetimeMS > 0 && d.ExpiresAt.After(latest.Add(time.Second)):
		return Refuse(api.Forbidden, "an agent's session lasts at most %v from its start on this server, so lifetime_ms is at most %d",
			limits.Lifetime, max(latest.Sub(now).Milliseconds(), 0))
	}
	return nil
}

func nameTaken(name string) error {
	return Refuse(api.Conflict, "there is a session named %s already; use it, remove it, or choose another name", name)
}

// SetTerms changes the terms that are set.
func (s *Service) SetTerms(c Caller, ref string, t api.Terms) (api.Session, error) {
	if d, done, err := afar(s.stopping, s, c, ref, IfHeld, func(worker *api.Client) (api.Session, error) { return worker.SetTerms(s.stopping, ref, t) }); done {
		return d, err
	}
	record, err := s.find(c, ref, act)
	if err == nil && record.Killed != nil {
		err = errKilled(record.Killed)
	}
	if err == nil {
		err = s.agree(c, &record.Session, t)
	}
	if err == nil {
		err = s.store.SetTerms(record.Session)
	}
	if errors.Is(err, store.ErrTaken) {
		return api.Session{}, nameTaken(t.Name)
	} else if err != nil {
		return api.Session{}, unlessRemoved(ref, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.held[record.ID]; h != nil {
		h.adopt(record.Session)
	}
	return describe(record), nil
}

// unlessRemoved is for an error of the store about a session that was there a moment ago.
func unlessRemoved(ref string, err error) error {
	if errors.Is(err, store.ErrMissing) {
		return noSession(ref)
	}
	return err
}

// Suspend ends a session's calls and processes, and keeps its files.
func (s *Service) Suspend(c Caller, ref string) (api.Session, error) {
	record, err := s.find(c, ref, act)
	if err != nil {
		return api.Session{}, err
	}
	if record.Holder != "" && record.Holder != s.presence.id {
		return api.Session{}, errElsewhere
	}
	if err := s.suspend(s.seize(record.ID), errSuspended); err != nil {
		return api.Session{}, err
	}
	return s.Session(c, record.ID)
}

// Remove ends a session, and discards all that is kept of it but its audit records.
func (s *Service) Remove(c Caller, ref string) error {
	if _, done, err := afar(s.stopping, s, c, ref, IfHeld, func(worker *api.Client) (bool, error) { return true, worker.RemoveSession(s.stopping, ref) }); done {
		return err
	}
	record, err := s.find(c, ref, act)
	if err != nil {
		return err
	}
	return unlessRemoved(ref, s.remove(record.ID))
}

func (s *Service) remove(id string) (err error) {
	h := s.seize(id)
	defer s.vacate(h)
	if session := h.drain(errRemoved); session != nil {
		err = session.Close()
	} else if _, err = s.claim(id); err != nil && !store.IsFull(err) { // Removing is how a full disk is freed.
		return err
	} else if err = s.sup.Discard(id); errors.Is(err, supervisor.ErrNoSession) {
		err = nil
	} else if errors.Is(err, supervisor.ErrInUse) {
		err = errElsewhere
	}
	if err != nil {
		return errors.Join(err, s.store.Release(id, s.presence.id, ""))
	}
	if s.fleet != nil {
		s.fleet.packers.Delete(id)
	}
	s.log.Info("session removed", "session", id)
	return s.store.RemoveSession(id)
}

// ReleaseBrakes ends a pause that the policy's brakes began.
func (s *Service) ReleaseBrakes(ctx context.Context, c Caller, ref string) error {
	return s.review(ctx, c, ref, govern, func(_ context.Context, h *held) error {
		h.session.ReleaseBrakes()
		return nil
	})
}

// Mode says whether a session's next call would meet plan mode.
func (s *Service) Mode(ctx context.Context, c Caller, ref string) (m api.Mode, err error) {
	err = s.review(ctx, c, ref, read, func(ctx context.Context, h *held) error {
		mode, err := h.session.Mode(ctx)
		m.Plan = mode == policy.Plan
		return err
	})
	return m, err
}
