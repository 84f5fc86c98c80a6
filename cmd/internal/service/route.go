package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
)

// moveTime is how long a request waits for its session to pass from one member to another.
const moveTime = 45 * time.Second

// A Need says whether a request is for a session's holder even if it has none yet.
type Need bool

const (
	// IfHeld is for what the store can do alone while a session is suspended.
	IfHeld Need = false
	// Opened is for what needs its files or its sandbox.
	Opened Need = true
)

// Route returns the process that is to answer a request about a session, or nil for this one.
func (s *Service) Route(ctx context.Context, c Caller, ref string, need Need) (*Peer, error) {
	if s.fleet == nil {
		if holder, elsewhere := s.holderOf(c, ref); elsewhere {
			return s.peer(holder, &c), nil
		}
	}
	for deadline := time.Now().Add(moveTime); s.IsFront(); {
		record, err := s.find(c, ref, read)
		if err != nil {
			return nil, err
		}
		now := s.current(record.Recipe)
		outdated := need == Opened && c.MayAct() == nil && !sameRecipe(now, s.localized(record.Recipe))
		if outdated {
			if err := checkShared(now); err != nil {
				return nil, err
			}
		}
		switch {
		case record.Holder != "" && !s.staysWith(record):
		case outdated && (record.Holder == "" || s.frontsAgree()):
			if err := s.renew(record, now); err != nil {
				return nil, err
			}
		case record.Holder != "":
			return s.peer(record.Holder, &c), nil
		case need == IfHeld:
			return nil, nil
		default:
			if worker, err := s.place(ctx, record, true); !errors.Is(err, errElsewhere) {
				return s.peer(worker, &c), err
			}
		}
		if time.Now().After(deadline) {
			return nil, errElsewhere
		}
		if err := s.wait(ctx); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// renew puts a session within this front's flags and shares, as a server on one machine does.
func (s *Service) renew(record store.Session, now store.Recipe) error {
	if record.Holder != "" {
		s.logFailure("take a session back", s.suspendAt(record.Holder, record.ID))
	}
	return s.store.SetRecipe(record.ID, now)
}

// frontsAgree is false while fronts are restarted with new flags, one after another. Each would take open sessions back from the others.
func (s *Service) frontsAgree() bool {
	return !slices.ContainsFunc(s.fleet.Members(), func(m Member) bool { return !m.Worker && !m.Silent && m.Flags != s.fleet.Self.Flags })
}

// staysWith is false for a holder that is about to let go, or may have died.
func (s *Service) staysWith(record store.Session) bool {
	members := s.fleet.Members()
	i := slices.IndexFunc(members, func(m Member) bool { return m.ID == record.Holder })
	if i < 0 || !members[i].Worker || members[i].Silent {
		return false
	}
	running, _ := s.store.Running(record.ID) // The request meets the same fault.
	return !members[i].Draining || running
}

// wait waits a moment for the fleet's state to change.
func (s *Service) wait(ctx context.Context) error {
	select {
	case <-time.After(50 * time.Millisecond):
		return s.Sync(ctx)
	case <-s.stopping.Done():
		return errStopping
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
