package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/permit"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// answerInterval is how often a call that waits looks for an answer, which may come from any process.
const answerInterval = 100 * time.Millisecond

func (s *Service) approveCall(ctx context.Context, h *held, r supervisor.ApprovalRequest) (supervisor.Approval, error) {
	input, fits := reviewable(r)
	if !fits {
		s.note(h, r.CallID, fmt.Sprintf("No one was asked, since a command or input of over %d KiB cannot be reviewed. Split it, or put it in a file.", maxReviewed>>10))
		return supervisor.Approval{Outcome: supervisor.Pending}, nil
	}
	a, err := s.ask(ctx, h, r.Digest, api.ApprovalRecord{
		Summary: shorten(r.Call.String()), CallID: r.CallID, Call: &r.Call, Input: input, Decision: &r.Decision,
	})
	return answerOf(a), err
}

func answerOf(a api.ApprovalRecord) supervisor.Approval {
	return supervisor.Approval{ID: a.ID, Outcome: a.State, Scope: a.Scope, By: a.By, Reason: a.Reason}
}

func (s *Service) approveHost(ctx context.Context, h *held, r supervisor.HostRequest) supervisor.Approval {
	endpoint := net.JoinHostPort(r.Host, strconv.Itoa(r.Port))
	a, err := s.ask(ctx, h, endpoint, api.ApprovalRecord{Summary: endpoint, CallID: r.CallID, Host: r.Host, Port: r.Port})
	switch {
	case err != nil:
		if ctx.Err() == nil {
			s.logFailure("ask about a host", err)
		}
		return supervisor.Approval{}
	case a.State == supervisor.Pending && a.ID != "":
		s.note(h, r.CallID, "Once a person has granted the approval "+a.ID+", connect to "+endpoint+" again.")
	case a.State == supervisor.Refused:
		s.note(h, r.CallID, fmt.Sprintf("A person denied the connection to %s. %s", endpoint, a.Reason))
	}
	return answerOf(a)
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.1000s", text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// note adds to the result of a call that runs.
func (s *Service) note(h *held, callID, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := h.flights[callID]; f != nil && len(f.notes) < 20 && !slices.Contains(f.notes, text) {
		f.notes = append(f.notes, text)
	}
}

// ask stores a question unless it is stored, and waits for its answer as long as its call wants to.
func (s *Service) ask(ctx context.Context, h *held, digest string, question api.ApprovalRecord) (api.ApprovalRecord, error) {
	deadline := time.Now()
	var asked func(id string)
	s.mu.Lock()
	timeout := s.config.Limits.ApprovalTimeout
	if f := h.flights[question.CallID]; f != nil {
		if timeout = f.limits.ApprovalTimeout; f.wait > 0 {
			deadline, asked = deadline.Add(f.wait), f.asked
		}
	}
	s.mu.Unlock()
	question.Session, question.State = h.id, supervisor.Pending
	for {
		question.ID, question.CreatedAt = "ap_"+NewID(), store.Now()
		question.ExpiresAt = question.CreatedAt.Add(timeout)
		a, err := s.store.Ask(digest, question)
		if errors.Is(err, store.ErrTooMany) {
			s.note(h, question.CallID, "No one was asked, since too many approvals are pending in this session.")
			return api.ApprovalRecord{State: supervisor.Pending}, nil
		}
		if err != nil || a.State != supervisor.Pending {
			return a, err
		}
		if a.ID == question.ID {
			s.log.Info("approval pending", "approval", a.ID, "session", h.id)
		}
		if asked != nil {
			asked(a.ID)
		}
		// Any other answer is for Ask to hand out, to one call.
		if a, err = s.await(ctx, a, deadline); err != nil || a.State == supervisor.Pending || a.Scope == supervisor.ByRule {
			return a, err
		}
	}
}

// await gives up when the Service stops, since the call can as well be sent to the next.
func (s *Service) await(ctx context.Context, a api.ApprovalRecord, deadline time.Time) (_ api.ApprovalRecord, err error) {
	for err == nil && a.State == supervisor.Pending && time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return a, ctx.Err()
		case <-s.stopping.Done():
			return a, nil
		case <-time.After(min(answerInterval, time.Until(deadline))):
		}
		a, err = s.store.Approval(a.ID)
	}
	return a, err
}

// Approvals lists those that c sees. A ref or a state that is empty means any.
func (s *Service) Approvals(c Caller, ref string, state supervisor.Outcome) (_ []api.ApprovalRecord, err error) {
	var record store.Session
	if err = c.may(read); ref != "" {
		record, err = s.find(c, ref, read)
	}
	if err != nil {
		return nil, err
	}
	return s.store.Approvals(c.sight(), record.ID, state)
}

// Approval returns one.
func (s *Service) Approval(c Caller, id string) (api.ApprovalRecord, error) {
	a, _, err := s.findApproval(c, id, read)
	return a, err
}

func (s *Service) findApproval(c Caller, id string, r right) (a api.ApprovalRecord, session store.Session, err error) {
	if err := c.may(r); err != nil {
		return a, session, err
	}
	if a, err = s.store.Approval(id); err == nil {
		session, err = s.store.Session(a.Session)
	}
	if errors.Is(err, store.ErrMissing) || err == nil && !c.sees(session.Owner) {
		return api.ApprovalRecord{}, store.Session{}, Refuse(api.NotFound, "there is no approval %.100q", id)
	}
	return a, session, err
}

// Allow grants a pending approval.
func (s *Service) Allow(c Caller, id string, g api.Grant) (granted api.ApprovalRecord, err error) {
	g.Scope = cmp.Or(g.Scope, supervisor.Once)
	if !slices.Contains([]supervisor.ApprovalScope{supervisor.Once, supervisor.ForSession, supervisor.ByRule}, g.Scope) {
		return api.ApprovalRecord{}, Refuse(api.Invalid, "there is no scope %.100q; choose once, session or rule", g.Scope)
	}
	var revision policy.Revision
	grant := func(a *api.ApprovalRecord, session store.Session) (err error) {
		if a.State != supervisor.Pending {
			return settled(*a)
		}
		if g.Scope == supervisor.ByRule {
			if a.Rule, revision, err = addRule(*a, s.current(session.Recipe)); err != nil {
				return classify(api.Conflict, err)
			}
			a.Used = true // It must not outlast the rule.
		}
		a.State, a.Scope, a.Reason = supervisor.Granted, g.Scope, g.Reason
		a.ExpiresAt = store.Now().Add(s.config.Limits.ApprovalTimeout)
		return nil
	}
	if g.Scope != supervisor.ByRule {
		return s.answer(c, id, grant)
	}
	err = s.editPolicy(c, api.ViaApproval, func() (_ string, _ policy.Revision, err error) {
		granted, err = s.answer(c, id, grant)
		return granted.Rule, revision, err
	})
	return granted, err
}

// Deny refuses a pending approval, or takes back a grant that is not used up.
func (s *Service) Deny(c Caller, id string, d api.Denial) (api.ApprovalRecord, error) {
	return s.answer(c, id, func(a *api.ApprovalRecord, _ store.Session) error {
		if a.State != supervisor.Pending && (a.State != supervisor.Granted || !store.IsOpen(*a)) {
			return settled(*a)
		}
		a.State, a.Scope, a.Reason, a.Used = supervisor.Refused, "", d.Reason, false
		return nil
	})
}

func (s *Service) answer(c Caller, id string, decide func(*api.ApprovalRecord, store.Session) error) (api.ApprovalRecord, error) {
	_, session, err := s.findApproval(c, id, govern)
	if err != nil {
		return api.ApprovalRecord{}, err
	}
	a, err := s.store.Answer(id, func(a *api.ApprovalRecord) error {
		a.By = c.Name
		return decide(a, session)
	})
	if err != nil {
		return api.ApprovalRecord{}, unlessRemoved(session.ID, err)
	}
	s.log.Info("approval answered", "approval", id, "session", a.Session, "state", a.State, "scope", a.Scope, "by", c.Name)
	return a, nil
}

func settled(a api.ApprovalRecord) error {
	if a.State == supervisor.Expired {
		return Refuse(api.Conflict, "the approval %s has expired; the call asks anew when it is sent again", a.ID)
	}
	return Refuse(api.Conflict, "the approval %s has been %s already", a.ID, a.State)
}

func addRule(a api.ApprovalRecord, r store.Recipe) (rule string, revision policy.Revision, err error) {
	o, err := options(r)
	switch {
	case err != nil:
	case a.Call != nil:
		rule, revision, err = permit.Add(o.PolicyFile, *a.Call, o.Narrow...)
	default:
		rule, revision, err = permit.AddHost(o.PolicyFile, a.Host, a.Port, o.Narrow...)
	}
	return rule, revision, err
}

// RuleFor returns what a grant by rule would add to the policy, or why there can be none.
func (s *Service) RuleFor(c Caller, id string) (string, error) {
	a, session, err := s.findApproval(c, id, govern)
	if err != nil {
		return "", err
	}
	o, err := options(s.current(session.Recipe))
	switch {
	case err != nil:
		return "", err
	case a.Call != nil:
		return permit.Rule(o.PolicyFile, *a.Call, o.Narrow...)
	}
	return permit.HostRule(o.PolicyFile, a.Host, a.Port, o.Narrow...)
}
