package service

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"sync"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/api"
)

// sessionLocks put some kind of change to each session in order. Several share a lock.
type sessionLocks [256]sync.Mutex

var lockSeed = maphash.MakeSeed()

func (l *sessionLocks) lock(id string) (unlock func()) {
	mu := &l[maphash.String(lockSeed, id)%uint64(len(l))]
	mu.Lock()
	return mu.Unlock
}

// changeable is Lease for one that this process may change. It needs the lease's lock.
func (s *Service) changeable(c Caller, id string) (store.Leased, error) {
	l, err := s.Lease(c, id)
	switch {
	case err != nil:
	case l.Killed != nil:
		err = errKilled(l.Killed)
	case l.Holder != "" && l.Holder != s.presence.id:
		err = errElsewhere
	}
	return l, err
}

// changeLease stores what change makes of a lease, unless it fails.
func (s *Service) changeLease(c Caller, id string, change func(*store.Leased) error) (store.Leased, error) {
	defer s.leasing.lock(id)()
	l, err := s.changeable(c, id)
	if err == nil {
		err = change(&l)
	}
	if err == nil {
		err = s.saveLease(l)
	}
	return l, err
}

func (s *Service) saveLease(l store.Leased) error {
	switch idle := l.EndAt.Add(s.config.Limits.IdleTimeout); {
	case l.Paused == "":
		l.Due = l.EndAt
	case l.Paused == store.KeepMemory && (l.KeptUntil.IsZero() || idle.Before(l.KeptUntil)):
		l.Due = idle
	default:
		l.Due = l.KeptUntil
	}
	if err := s.store.SetLease(l); err != nil {
		return unlessRemoved(l.ID, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.held[l.ID]; h != nil {
		h.adopt(l.Session.Session)
	}
	return nil
}

// errPaused is for what only a sandbox that runs can do.
func errPaused(id string) error {
	return Refuse(api.Conflict, "the sandbox %s is paused; connect to it first", id)
}

// SetTimeout has a sandbox end so long from now.
func (s *Service) SetTimeout(c Caller, id string, timeout time.Duration) error {
	_, err := s.changeLease(c, id, func(l *store.Leased) error {
		if l.Paused != "" {
			return errPaused(id)
		}
		return s.runFor(c, l, timeout, false)
	})
	return err
}

// runFor with extend only ever lengthens.
func (s *Service) runFor(c Caller, l *store.Leased, timeout time.Duration, extend bool) error {
	end, most := store.Now().Add(timeout), s.limitsFor(c).Lifetime
	if end.After(l.StartedAt.Add(most + time.Second)) {
		return errTooLong(most)
	}
	if !extend || end.After(l.EndAt) {
		l.EndAt = end
	}
	return nil
}

// Resume has a sandbox run for at least the timeout, and reports whether it was
// paused. With reboot, that one loses its processes.
func (s *Service) Resume(c Caller, id string, timeout time.Duration, reboot bool) (_ store.Leased, resumed bool, err error) {
	l, err := s.changeLease(c, id, func(l *store.Leased) error {
		if resumed = l.Paused != ""; !resumed {
			return s.runFor(c, l, timeout, true)
		}
		// It may run as long again as a fork of it could.
		limits := s.limitsFor(c)
		l.Paused, l.StartedAt = "", store.Now()
		l.ExpiresAt = l.StartedAt.Add(limits.Lifetime)
		l.RemoveAt = l.ExpiresAt.Add(limits.KeepExpired)
		if err := s.runFor(c, l, timeout, false); err != nil {
			return err
		} else if reboot {
			return s.suspend(s.seize(id), errSuspended)
		}
		s.signal(id, syscall.SIGCONT)
		return nil
	})
	return l, resumed, err
}

// Pause stops a sandbox's processes, or ends them, until Resume.
func (s *Service) Pause(c Caller, id string, keep store.Pause) error {
	defer s.leasing.lock(id)()
	l, err := s.changeable(c, id)
	if err != nil {
		return err
	} else if l.Paused != "" {
		return Refuse(api.Conflict, "the sandbox %s is paused already", id)
	}
	return s.pause(l, keep)
}

// SetRetention says how long a sandbox may stay paused, from now if it is. Zero leaves that to the server.
func (s *Service) SetRetention(c Caller, id string, retention time.Duration) error {
	_, err := s.changeLease(c, id, func(l *store.Leased) error {
		l.Retention = retention
		retain(l)
		return checkRetention(retention, s.limitsFor(c))
	})
	return err
}

func retain(l *store.Leased) {
	if l.KeptUntil = (time.Time{}); l.Retention > 0 {
		l.KeptUntil = store.Now().Add(l.Retention)
	}
}

// pause stores the state first: a call that does not see it is in the session by then, and is stopped with the rest.
func (s *Service) pause(l store.Leased, keep store.Pause) error {
	retain(&l)
	l.Paused, l.EndAt = keep, store.Now()
	if err := s.saveLease(l); err != nil {
		return err
	}
	if keep == store.KeepMemory {
		s.signal(l.ID, syscall.SIGSTOP)
		return nil
	}
	return s.suspend(s.seize(l.ID), errSuspended)
}

// ifOpen runs work in a session that this process has open, and does nothing otherwise.
func (s *Service) ifOpen(id string, work func(*held)) {
	s.mu.Lock()
	h := s.settled(id)
	if h != nil {
		h.enter()
	}
	if s.mu.Unlock(); h == nil {
		return
	}
	defer s.leave(h)
	if <-h.ready; h.session != nil {
		work(h)
	}
}

func (s *Service) signal(id string, sig syscall.Signal) {
	s.ifOpen(id, func(h *held) { h.session.Signal(sig) })
}

// SetEgress replaces what a sandbox's client has narrowed its network to.
func (s *Service) SetEgress(ctx context.Context, c Caller, id string, e *netpolicy.Policy, network json.RawMessage) error {
	defer s.leasing.lock(id)()
	l, err := s.Lease(c, id)
	if err == nil && l.Killed != nil {
		err = errKilled(l.Killed)
	}
	if err != nil {
		return err
	}
	// Stored first, for whoever opens it next.
	l.Recipe.Egress, l.Network = e, network
	if err := s.saveLease(l); err != nil {
		return err
	}
	return s.review(ctx, c, id, act, func(ctx context.Context, h *held) error { return h.session.SetEgress(ctx, e) })
}

// EndLease removes a sandbox.
func (s *Service) EndLease(c Caller, id string) error {
	if _, err := s.Lease(c, id); err != nil {
		return err
	}
	return s.Remove(c, id)
}

// attendLeases ends or pauses those whose time has come.
func (s *Service) attendLeases() error {
	ids, err := s.store.DueLeases(time.Now())
	for _, id := range ids {
		// Another process may hold it, or be at it too.
		if failure := unlessRemoved(id, s.attendLease(id)); failure != nil && ProblemOf(failure).Status == 500 {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (s *Service) attendLease(id string) error {
	defer s.leasing.lock(id)()
	l, err := s.store.Leased(id)
	switch {
	case err != nil || s.stopping.Err() != nil || l.Due.IsZero() || time.Now().Before(l.Due):
		return err
	case s.fleet != nil && l.Holder != s.presence.id && (l.Holder != "" || s.IsWorker()):
		return nil // Its holder sees to it, or else a front.
	case l.Holder != "" && l.Holder != s.presence.id:
		return s.suspendAt(l.Holder, id) // The next round finds it free.
	case l.Killed != nil: // The evidence stays.
		l.Paused, l.KeptUntil = store.KeepFiles, time.Time{}
	case l.Paused == "" && l.AtEnd != "":
		return s.pause(l, l.AtEnd)
	case l.Paused == "" || !l.KeptUntil.IsZero() && !time.Now().Before(l.KeptUntil):
		return s.remove(id)
	default: // Its memory has been kept for as long as an idle session's is.
		l.Paused, err = store.KeepFiles, s.suspend(s.seize(id), errSuspended)
	}
	if err != nil {
		return err
	}
	return s.saveLease(l)
}
