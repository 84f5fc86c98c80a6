package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// What a front has its workers do, beside the requests that it passes on as they are.

// WakePath and a session's id are the route by which a front has a worker open one and start its sandbox.
const WakePath = "/fleet/wake/"

const loss = "The call's worker stopped or was cut off while it ran. The call may have done part of its work, and was not run again. " +
	"To run it again, send it with another id."

// afar runs work with the session's worker, if this is a front and there is one.
func afar[T any](ctx context.Context, s *Service, c Caller, ref string, need Need, work func(*api.Client) (T, error)) (answer T, done bool, err error) {
	if !s.IsFront() {
		return answer, false, nil
	}
	peer, err := s.Route(ctx, c, ref, need)
	if err != nil || peer == nil {
		return answer, err != nil, err
	}
	answer, err = work(peer.Client())
	return answer, true, cmp.Or(unanswered(err), s.Sync(ctx))
}

// unanswered gives a code to the failure of a request to another member, unless that has refused it.
func unanswered(err error) error {
	if _, refused := errors.AsType[*api.Problem](err); refused || err == nil {
		return err
	}
	return Refuse(api.Unavailable, "the session's worker did not answer, and may or may not have done what was asked: %v", err)
}

// doAfar sends a call until it has an outcome. Its id keeps it from running twice, so each has one.
func (s *Service) doAfar(ctx context.Context, c Caller, ref string, call supervisor.Call, wait time.Duration) (result supervisor.Result, err error) {
	record, err := s.find(c, ref, act)
	if err != nil {
		return result, err
	}
	lasting := call.ID != ""
	if !lasting && !call.DryRun {
		call.ID = "call_" + NewID()
	}
	digest, err := digestOf(call)
	if err != nil {
		return result, Refuse(api.Invalid, "the call's input is not JSON: %v", err)
	}
	// sent says that a worker may have had it.
	var sent bool
	for deadline := time.Now().Add(moveTime); ; {
		peer, err := s.Route(ctx, c, record.ID, Opened)
		if earlier, missing := s.store.Call(record.ID, call.ID); missing == nil && earlier.State != api.Running && !call.DryRun {
			return replay(earlier, digest)
		}
		if err == nil {
			result, err = s.doAt(ctx, peer, record.ID, call, wait, lasting)
			if sent = sent || Is(err, api.Unavailable); Is(err, api.Unavailable) || Is(err, api.Stopping) || HasReason(err, api.Moving) {
				// The time that it ran for is not spent on waiting.
				if _, missing := s.store.Call(record.ID, call.ID); missing == nil {
					deadline = time.Now().Add(moveTime)
				}
				if stopped := s.wait(ctx); time.Now().Before(deadline) && (stopped == nil || errors.Is(stopped, store.ErrUnreachable)) {
					continue
				}
			}
		}
		// A client would send it again on these.
		if sent && (Is(err, api.Busy) || Is(err, api.Stopping)) {
			err = Refuse(api.Unavailable, "the call %s has no result yet, and may have run: %v", call.ID, err)
		}
		return result, err
	}
}

func (s *Service) doAt(ctx context.Context, worker *Peer, session string, call supervisor.Call, wait time.Duration, lasting bool) (supervisor.Result, error) {
	result, err := worker.Client().Do(ctx, session, call, api.CallOptions{Wait: wait})
	if err != nil && ctx.Err() != nil {
		if !lasting {
			s.cancelAt(worker, session, call.ID)
		}
		return result, context.Cause(ctx)
	}
	if err == nil {
		_ = s.Sync(ctx) // The caller may look its approvals or artifacts up, and would then meet the same fault.
	}
	return result, unanswered(err)
}

// cancelAt tries for a while, since the call may still be on its way.
func (s *Service) cancelAt(worker *Peer, session, id string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for range 10 {
		if _, err := worker.Client().Cancel(ctx, session, id); !Is(err, api.NotFound) {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Wake opens a session here and starts its sandbox.
func (s *Service) Wake(ctx context.Context, c Caller, id string) (d api.Session, err error) {
	record, err := s.find(c, id, act)
	if err != nil {
		return d, err
	}
	h, err := s.employ(record)
	if err != nil {
		return d, err
	}
	defer s.rest(h)
	ctx, cancel := h.within(ctx)
	defer cancel(nil)
	if err := h.session.Wake(ctx); err != nil {
		return d, s.explainOpening(ctx, api.Invalid, err)
	}
	d, err = s.Session(c, id)
	d.Start = h.session.StartKind()
	return d, err
}

// wakeAfar has some worker Wake a session. What a worker says of its room is a moment old, so it may refuse.
func (s *Service) wakeAfar(ctx context.Context, c Caller, id string) (d api.Session, err error) {
	for range 1 + len(s.fleet.Members()) {
		var peer *Peer
		if peer, err = s.Route(ctx, c, id, Opened); err != nil {
			break
		}
		d, err = wakeAt(ctx, peer, id)
		if !slices.ContainsFunc([]api.Code{api.Busy, api.Stopping, api.Unavailable}, func(code api.Code) bool { return Is(err, code) }) {
			break
		}
		if failure := s.wait(ctx); failure != nil {
			return d, failure
		}
	}
	return d, cmp.Or(err, s.Sync(ctx))
}

func wakeAt(ctx context.Context, worker *Peer, id string) (d api.Session, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, WakePath+id, nil)
	if err != nil {
		return d, err
	}
	response, err := worker.RoundTrip(request)
	if err != nil {
		return d, unanswered(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		err = json.NewDecoder(response.Body).Decode(&d)
		return d, unanswered(err)
	}
	problem := new(api.Problem)
	if err := json.NewDecoder(response.Body).Decode(problem); err != nil {
		return d, unanswered(err)
	}
	return d, problem
}
