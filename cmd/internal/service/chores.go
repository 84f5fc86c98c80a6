package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// choreInterval is how late a timeout may be noticed.
const choreInterval = time.Second

func (s *Service) keepHouse() {
	tick := time.NewTicker(choreInterval)
	defer tick.Stop()
	// Each of these may be slow, and runs once at a time.
	var removing, attending, sampling, sharing, mirroring, sweeping sync.Mutex
	swept := time.Now()
	aside := func(turn *sync.Mutex, chore func()) {
		if turn.TryLock() {
			s.chores.Go(func() {
				defer turn.Unlock()
				chore()
			})
		}
	}
	for {
		select {
		case <-s.stopping.Done():
			return
		case <-tick.C:
		}
		s.logFailure("store what the disk had refused", s.store.Settle())
		s.dropRevoked()
		s.suspendDue()
		s.logFailure("expire approvals", s.store.ExpireApprovals())
		if s.fleet == nil {
			s.logFailure("notice an edit of the policy", s.noticePolicy())
		} else {
			aside(&mirroring, func() { s.logFailure("give the fleet an edit of the policy", s.keepMirror()) })
			aside(&sharing, func() { s.logFailure("keep up with the fleet", s.keepFleet()) })
		}
		if s.IsFront() && time.Since(swept) > sweepInterval {
			swept = time.Now()
			aside(&sweeping, func() { s.logFailure("sweep the fleet's state", s.sweepFleet()) })
		}
		s.logFailure("release the sessions of a dead process", s.buryDead())
		if !s.IsWorker() {
			aside(&removing, func() { s.logFailure("remove old sessions", s.removeOverdue()) })
		}
		if s.config.Serving != nil {
			aside(&attending, func() { s.logFailure("end or pause sandboxes", s.attendLeases()) })
			aside(&sampling, s.sampleBusy)
		}
	}
}

func (s *Service) logFailure(what string, err error) {
	if err != nil && (s.fleet == nil || s.fleet.Life().Err() == nil) && (s.stopping.Err() == nil || !errors.Is(err, context.Canceled)) {
		s.log.Error(what, "error", err)
	}
}

// suspendDue lets go of the sessions that have expired or been idle for too long.
func (s *Service) suspendDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, h := range s.held {
		why := errSuspended
		switch {
		case h.leaving != nil || h.users > 0 && !h.worked:
			continue
		case h.worked && !now.Before(h.expires):
			why = errExpired
		case h.users > 0 || h.session == nil:
			continue
		case s.stopping.Err() != nil:
			why = errStopping
		case h.session.Busy():
			h.used = now
			continue
		case h.worked && now.Sub(h.used) < h.idle:
			continue
		}
		h.leaving = make(chan struct{})
		s.chores.Go(func() { s.logFailure("suspend a session", s.suspend(h, why)) })
	}
}

func (s *Service) removeOverdue() error {
	ids, err := s.store.Overdue(time.Now())
	for _, id := range ids {
		if s.stopping.Err() != nil {
			break
		}
		// Another process may be at it too.
		if failure := unlessRemoved(id, s.remove(id)); failure != nil && ProblemOf(failure).Status >= 500 {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// working reports whether a request is using a session.
func (s *Service) working() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.held {
		if h.users > 0 {
			return true
		}
	}
	return s.opening > 0
}

// Holding reports whether this process has a session open.
func (s *Service) Holding() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)+s.opening > 0
}

// suspendAll is for a Service that is stopping, and so opens no more.
func (s *Service) suspendAll() (err error) {
	for s.Holding() {
		s.mu.Lock()
		all := slices.Collect(maps.Values(s.held))
		s.mu.Unlock()
		failures := make([]error, len(all))
		var suspending sync.WaitGroup
		room := make(chan struct{}, 16)
		for i, h := range all {
			h.end(errStopping)
			suspending.Go(func() {
				room <- struct{}{}
				defer func() { <-room }()
				failures[i] = s.suspend(s.seize(h.id), errStopping)
			})
		}
		suspending.Wait()
		if err = errors.Join(err, errors.Join(failures...)); len(all) == 0 {
			time.Sleep(time.Millisecond) // One is still being made.
		}
	}
	return err
}
