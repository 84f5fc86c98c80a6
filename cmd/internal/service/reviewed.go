package service

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"github.com/cordon-run/cordon/supervisor/api"
)

var errApplying = Refuse(api.Conflict, "the session's processes were ended so that its reviewed changes could be applied; send the call again")

// applyReviewed applies only if the patch is the one that a names. A process could
// change a file between the comparison and the copy, so first they all end.
func (s *Service) applyReviewed(ctx context.Context, c Caller, ref string, a api.ApplyRequest) (done api.Applied, err error) {
	var id string
	// What can be refused now costs no processes.
	err = s.inWorkspace(ctx, c, ref, act, "", func(_ context.Context, h *held) error {
		id = h.id
		if err := c.mayApply(h, a); err != nil {
			return err
		}
		return checkReviewed(h, a.Reviewed)
	})
	if err != nil {
		return done, err
	}
	return s.applyAtRest(c, id, a)
}

func (s *Service) applyAtRest(c Caller, id string, a api.ApplyRequest) (done api.Applied, err error) {
	err = s.atRest(id, func(h *held) (err error) {
		if err := c.despite(h.killed, act); err != nil {
			return err
		}
		if err = checkReviewed(h, a.Reviewed); err == nil {
			done, err = c.apply(h, a)
		}
		if err != nil {
			return classify(api.Conflict, err)
		}
		s.logFailure("store an event", s.store.Announce(api.Event{Type: "session.applied", Session: id}))
		return nil
	})
	return done, err
}

func checkReviewed(h *held, digest string) error {
	if digest == "" {
		return nil
	}
	return checkDiff(h.session.Diff, digest)
}

func checkDiff(write func(io.Writer) error, digest string) error {
	sum := sha256.New()
	if err := write(sum); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != strings.Trim(digest, `"`) {
		return Refuse(api.Conflict, "nothing was applied, as the diff is no longer the one that was reviewed; review it again")
	}
	return nil
}

// atRest ends a session's processes, and runs work while other requests wait. It leaves the session suspended.
func (s *Service) atRest(id string, work func(*held) error) error {
	seized := s.seize(id)
	defer s.vacate(seized)
	if session := seized.drain(errApplying); session != nil {
		if err := s.putAway(id, session, "session.suspended"); err != nil {
			return err
		}
	}
	if s.stopping.Err() != nil {
		return errStopping
	}
	h := newHeld(id)
	defer h.end(nil)
	if err := s.reopen(h); err != nil {
		return err
	}
	err := work(h)
	s.logFailure("suspend a session", s.putAway(id, h.session, "session.suspended"))
	return err
}
