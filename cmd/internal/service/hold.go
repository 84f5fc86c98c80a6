package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// These end the work in a session that is let go.
var (
	errSuspended = Refuse(api.Conflict, "the session was suspended")
	errExpired   = Refuse(api.Gone, "the session's lifetime ended")
	errRemoved   = Refuse(api.NotFound, "the session was removed")
)

var errElsewhere = because(api.Moving, Refuse(api.Busy, "another process of Cordon's is opening or closing the session; try again"))

// A held is a session that this process has open, or is opening or letting go.
type held struct {
	id string
	// ready is closed once session and recipe, or err, are set.
	ready   chan struct{}
	session *supervisor.Session
	recipe  store.Recipe
	err     error
	// killed is as it was when the session was opened. To change it lets the session go.
	killed *api.Killed
	// alive ends when it is let go, and with it the work that using counts.
	alive context.Context
	end   context.CancelCauseFunc
	using sync.WaitGroup
	// firstBrief is how a new session began.
	firstBrief supervisor.Brief
	// resending keeps one file from being uploaded twice.
	resending sync.Mutex
	meter     meter

	// The Service's mu guards the rest.
	users int
	owner string
	// worked says that it is open for more than a review.
	worked        bool
	used, expires time.Time
	// packed is when a worker last began to pack it unasked.
	packed  time.Time
	idle    time.Duration
	flights map[string]*flight
	// leaving is set by whoever lets it go, and closed when that is done.
	leaving chan struct{}
}

func newHeld(id string) *held {
	h := &held{id: id, ready: make(chan struct{}), used: time.Now(), packed: time.Now(), meter: meter{since: time.Now()}, flights: map[string]*flight{}}
	h.alive, h.end = context.WithCancelCause(context.Background())
	return h
}

func (h *held) adopt(d api.Session) {
	h.owner, h.idle, h.expires = d.Owner, millis(d.IdleTimeoutMS), d.ExpiresAt
}

// atHand spares the store a query for a session that is open here, and that c may work in.
// It returns only what employ needs.
func (s *Service) atHand(c Caller, id string) (record store.Session, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.held[id]
	if h == nil || !h.worked || h.leaving != nil || c.may(act) != nil || !c.sees(h.owner) || !time.Now().Add(time.Second).Before(h.expires) {
		return record, false
	}
	record.ID, record.Owner, record.IdleTimeoutMS, record.ExpiresAt = id, h.owner, h.idle.Milliseconds(), h.expires
	return record, true
}

// enter needs mu, and a held that is not leaving.
func (h *held) enter() {
	h.users++
	h.using.Add(1)
}

func (s *Service) leave(h *held) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.users--
	h.using.Done()
}

// within returns a context that also ends when h is let go.
func (h *held) within(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(h.alive, func() { cancel(context.Cause(h.alive)) })
	return ctx, func(cause error) {
		detach()
		cancel(cause)
	}
}

// acquire returns the session, open. leave must follow.
func (s *Service) acquire(record store.Session) (*held, error) {
	if s.IsFront() { // It has changed hands since its request was routed.
		return nil, errElsewhere
	}
	s.mu.Lock()
	h := s.settled(record.ID)
	first := h == nil
	var err error
	if first || s.stopping.Err() != nil {
		err = s.admitSession()
	}
	if err != nil {
		s.mu.Unlock()
		return nil, err
	}
	if first {
		h = newHeld(record.ID)
		h.adopt(record.Session)
		s.held[h.id] = h
	}
	h.enter()
	s.mu.Unlock()

	if first {
		if h.err = s.reopen(h); h.err != nil {
			s.mu.Lock()
			if h.leaving == nil {
				delete(s.held, h.id)
			}
			s.mu.Unlock()
		}
		close(h.ready)
	}
	if <-h.ready; h.err != nil {
		// A suspension that overtook the opening came before this work, which so opens the session again.
		if s.leave(h); errors.Is(h.err, errSuspended) {
			return s.acquire(record)
		}
		return nil, h.err
	}
	return h, nil
}

// settled returns what is held under id, once no one is letting that go. It needs mu, and may drop it meanwhile.
func (s *Service) settled(id string) *held {
	for {
		h := s.held[id]
		if h == nil || h.leaving == nil {
			return h
		}
		s.mu.Unlock()
		<-h.leaving
		s.mu.Lock()
	}
}

func (s *Service) claim(id string) (store.Session, error) {
	record, err := s.store.Claim(id, s.presence.id)
	if err == nil && record.Holder != s.presence.id {
		err = errElsewhere
	}
	return record, unlessRemoved(id, err)
}

func (s *Service) reopen(h *held) error {
	record, err := s.claim(h.id)
	if err != nil {
		return err
	}
	h.killed = record.Killed
	err = s.open(h.alive, h, record.Owner, s.current(record.Recipe),
		func(ctx context.Context, sup *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
			if err := s.bringFiles(ctx, h.id); err != nil {
				return nil, err
			}
			return sup.Reopen(ctx, h.id, o)
		})
	if err != nil {
		return errors.Join(s.explainOpening(h.alive, api.Conflict, err), s.store.Release(h.id, s.presence.id, ""))
	}
	if err := s.store.Opened(h.id, h.recipe); err != nil {
		s.log.Error("note that a session is open", "session", h.id, "error", err)
	}
	return nil
}

// seize gives the caller the sole right to let a session go, held or not. vacate must follow.
func (s *Service) seize(id string) *held {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.take(id, s.settled(id))
}

// seizeUnheld is seize for a session that nothing in this process is at. Otherwise it returns nil.
func (s *Service) seizeUnheld(id string) *held {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[id] != nil {
		return nil
	}
	return s.take(id, nil)
}

// take needs mu.
func (s *Service) take(id string, h *held) *held {
	if h == nil {
		h = newHeld(id)
		close(h.ready)
		s.held[id] = h
	}
	h.leaving = make(chan struct{})
	return h
}

func (s *Service) vacate(h *held) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, h.id)
	close(h.leaving)
}

// drain ends the work of a held that was seized, and returns its session if it has one.
func (h *held) drain(why error) *supervisor.Session {
	h.end(why)
	h.using.Wait()
	return h.session
}

// suspend lets go of a held that was seized.
func (s *Service) suspend(h *held, why *api.Problem) error {
	defer s.vacate(h)
	session := h.drain(why)
	if session == nil {
		return nil
	}
	event := "session.suspended"
	if why == errExpired {
		event = "session.expired"
	}
	s.log.Debug("session let go", "session", h.id, "event", event)
	return s.putAway(h.id, session, event)
}

// review runs work that needs no sandbox, in a session that may have expired.
// One that was suspended is so again afterwards.
func (s *Service) review(ctx context.Context, c Caller, ref string, r right, work func(context.Context, *held) error) error {
	record, err := s.find(c, ref, r)
	if err != nil {
		return err
	}
	h, err := s.acquire(record)
	if err != nil {
		return err
	}
	ctx, cancel := h.within(ctx)
	if err = c.despite(h.killed, r); err == nil {
		err = work(ctx, h)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	s.leave(h)

	s.mu.Lock()
	done := h.users == 0 && !h.worked && h.leaving == nil
	if done {
		h.leaving = make(chan struct{})
	}
	s.mu.Unlock()
	if done {
		s.logFailure("suspend a session", s.suspend(h, errSuspended))
	}
	return err
}

// employ returns the session for work in its sandbox. rest must follow.
func (s *Service) employ(record store.Session) (*held, error) {
	if record.Killed != nil {
		return nil, errKilled(record.Killed)
	}
	if !time.Now().Before(record.ExpiresAt) {
		return nil, Refuse(api.Gone, "the session expired at %s. Until %s its changes can be reviewed and applied, and it can be forked",
			record.ExpiresAt.Format(time.RFC3339), record.RemoveAt.Format(time.RFC3339))
	}
	h, err := s.acquire(record)
	if err == nil && h.killed != nil {
		s.leave(h)
		return nil, errKilled(h.killed)
	}
	if err == nil {
		s.mu.Lock()
		h.worked = true
		s.mu.Unlock()
	}
	return h, err
}

func (s *Service) rest(h *held) {
	s.mu.Lock()
	h.used = time.Now()
	s.mu.Unlock()
	s.leave(h)
}
