package service

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/phase"
)

// maxSessionCalls may run at once in one session, so that it cannot take the server's whole share.
const maxSessionCalls = 128

// An order is a call on its way to a session.
type order struct {
	// id is the client's. With one, the call outlives its request and runs only once.
	id, name, digest string
	// input is for the transcript, and tail, if set, for those who watch.
	input json.RawMessage
	tail  *tail
	// limits are those of the server that let its caller in.
	limits Limits
	// wait is for an approval, of which asked is told if it is set.
	wait  time.Duration
	asked func(id string)
	do    func(ctx context.Context, session *supervisor.Session, id string) supervisor.Result
	// expect, if set, lets the session get ready while the call is being recorded.
	expect func(*supervisor.Session)
}

// A flight is an order that runs.
type flight struct {
	order
	cancel context.CancelCauseFunc
	// done is closed once result or err is set.
	done   chan struct{}
	result supervisor.Result
	err    error
	// notes are for the result. The Service's mu guards them.
	notes []string
}

// perform runs an order, or joins the run that has its id, or returns what that run recorded.
func (s *Service) perform(ctx context.Context, c Caller, ref string, o order) (supervisor.Result, error) {
	phase.End("http")
	if err := s.confirmPolicy(confirmTime); err != nil {
		return supervisor.Result{}, err
	}
	lasting := o.id != ""
	o.limits = s.limitsFor(c)
	if !lasting {
		o.id = "call_" + NewID()
	}
	record, here := s.atHand(c, ref)
	if !here {
		var err error
		if record, err = s.find(c, ref, act); err != nil {
			return supervisor.Result{}, err
		}
		// For this, the session need not be opened, and may have expired.
		if earlier, err := s.store.Call(record.ID, o.id); err == nil && earlier.State != api.Running {
			return replay(earlier, o.digest)
		}
	}
	h, err := s.employ(record)
	if err != nil {
		return supervisor.Result{}, err
	}
	f, err := s.board(ctx, h, o)
	if s.rest(h); err != nil {
		return supervisor.Result{}, err
	}
	select {
	case <-f.done:
	case <-ctx.Done():
		if lasting {
			return supervisor.Result{}, context.Cause(ctx)
		}
		f.cancel(context.Cause(ctx))
		<-f.done
	}
	return f.result, f.err
}

// board returns the order's flight, which it starts if there is none.
func (s *Service) board(ctx context.Context, h *held, o order) (*flight, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch f := h.flights[o.id]; {
	case f != nil && f.digest != o.digest:
		return nil, idTaken(o.id)
	case f != nil:
		return f, nil
	case h.leaving != nil:
		return nil, errElsewhere
	case s.calls >= s.config.Limits.Calls:
		return nil, s.busy("calls", "%d calls are running, which is the most that this server takes (--max-calls); try again", s.calls)
	case len(h.flights) >= maxSessionCalls:
		return nil, s.busy("session_calls", "%d calls are running in this session, which is the most that one takes; try again", maxSessionCalls)
	}
	f := &flight{order: o, done: make(chan struct{})}
	ctx, f.cancel = h.within(context.WithoutCancel(ctx))
	h.flights[o.id] = f
	s.calls++
	h.enter()
	go func() {
		f.result, f.err = s.fly(ctx, h, f)
		f.cancel(nil)
		s.mu.Lock()
		delete(h.flights, o.id)
		s.calls--
		s.mu.Unlock()
		s.rest(h)
		close(f.done)
	}()
	return f, nil
}

// flying returns the flight of a call that runs here, or nil.
func (s *Service) flying(session, id string) *flight {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.held[session]; h != nil {
		return h.flights[id]
	}
	return nil
}

// fly records a call before it runs, so that a crash cannot make it run twice.
func (s *Service) fly(ctx context.Context, h *held, f *flight) (result supervisor.Result, err error) {
	if f.expect != nil {
		f.expect(h.session)
	}
	if err := s.store.BeginCall(h.id, f.id, f.name, f.digest, f.input); errors.Is(err, store.ErrTaken) {
		earlier, err := s.store.Call(h.id, f.id)
		if err != nil {
			return result, err
		}
		return replay(earlier, f.digest)
	} else if err != nil {
		return result, err
	}
	phase.End("store")
	ctx, span := tracer().Start(ctx, "call")
	defer span.End()
	start := time.Now()
	result = f.do(ctx, h.session, f.id)
	result.ID = f.id
	s.metrics.countCall(f.name, result, time.Since(start))
	span.SetAttributes(attribute.String("cordon.session", h.id), attribute.String("cordon.call", f.id), attribute.String("cordon.tool", f.name),
		attribute.String("cordon.status", string(result.Status)), attribute.String("cordon.tier", string(result.Tier)))

	s.mu.Lock()
	addNotes(&result, f.notes...)
	s.mu.Unlock()
	state := api.Finished
	if why := context.Cause(h.alive); why != nil && result.Status == supervisor.Cancelled {
		if errors.Is(why, errStopping) {
			state = api.Interrupted
			addNotes(&result, interruption)
		} else {
			addNotes(&result, "It was stopped because "+why.Error()+".")
		}
	}
	if result.Status == supervisor.NeedsApproval {
		state = api.Postponed
	}
	if state == api.Interrupted && s.fleet != nil {
		result.Status = supervisor.Error
	}
	if err = s.endCall(h, state, &result); err != nil && s.fleet != nil {
		// Another worker may have the session by now, and the call an outcome that its client has been told.
		return supervisor.Result{}, Refuse(api.Unavailable, "the call has run, and its result is not stored yet: %v", err)
	} else if err != nil {
		s.log.Error("store a result", "session", h.id, "call", f.id, "error", err)
		addNotes(&result, "The result is not stored yet, and is lost if Cordon stops first: "+err.Error()+".")
	}
	phase.End("store")
	return result, nil
}

const interruption = "The call was interrupted: Cordon stopped while it ran. It may have done part of its work. " +
	"To run it again, send it with another id."

func addNotes(r *supervisor.Result, notes ...string) {
	for _, note := range notes {
		r.Notes = append(r.Notes, note)
		r.Content = strings.TrimSuffix(r.Content, "\n") + "\n[" + note + "]"
	}
}

func idTaken(id string) error {
	return Refuse(api.Conflict, "the id %q is that of another call in this session; a retry must be the same call, and a new call needs a new id", id)
}

// replay returns what a call recorded. No flight has its id.
func replay(earlier store.Call, digest string) (supervisor.Result, error) {
	if earlier.Digest != digest {
		return supervisor.Result{}, idTaken(earlier.ID)
	}
	if earlier.State == api.Running { // Its result could not be stored.
		earlier.State = api.Interrupted
	}
	if result := recorded(earlier).Result; result != nil {
		return *result, nil
	}
	return supervisor.Result{}, Refuse(api.Gone, "the call %q has run, with the status %s; a session keeps the results among the last %d entries of its transcript, unless one is over 24 MiB", earlier.ID, earlier.Status, store.KeptResults)
}

// recorded gives a result to a call whose process died.
func recorded(call store.Call) api.CallRecord {
	if call.State == api.Interrupted && call.Result == nil {
		status, text := supervisor.Cancelled, interruption
		if call.Status == supervisor.Error {
			status, text = supervisor.Error, loss
		}
		call.Result = &supervisor.Result{ID: call.ID, Status: status, IsError: true, Content: text, Notes: []string{text}}
	}
	return call.CallRecord
}
