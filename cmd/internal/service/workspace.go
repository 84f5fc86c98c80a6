package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

// inWorkspace is review for work on the files. Its failures come of their state,
// such as a folder that is gone or a session that writes through.
func (s *Service) inWorkspace(ctx context.Context, c Caller, ref string, r right, event string, work func(context.Context, *held) error) error {
	return s.review(ctx, c, ref, r, func(ctx context.Context, h *held) error {
		switch err := work(ctx, h); {
		case errors.Is(err, supervisor.ErrNoCheckpoint):
			return classify(api.NotFound, err)
		case errors.Is(err, fs.ErrInvalid):
			return classify(api.Invalid, err)
		case err != nil:
			return classify(api.Conflict, err)
		case event != "":
			s.logFailure("store an event", s.store.Announce(api.Event{Type: event, Session: h.id}))
			return s.save(ctx, h.id, h.session)
		}
		return nil
	})
}

// Changes lists what differs from the host folder.
func (s *Service) Changes(ctx context.Context, c Caller, ref string) (changes []vfs.Change, err error) {
	err = s.inWorkspace(ctx, c, ref, read, "", func(_ context.Context, h *held) (err error) {
		changes, err = h.session.Changes()
		return err
	})
	return changes, err
}

// Repository says what Changes leaves out.
func (s *Service) Repository(ctx context.Context, c Caller, ref string) (r api.Repository, err error) {
	err = s.inWorkspace(ctx, c, ref, read, "", func(_ context.Context, h *held) (err error) {
		r.Changed, err = h.session.RepositoryChanged()
		return err
	})
	return r, err
}

// Diff returns the changes as a patch, for the caller to close.
func (s *Service) Diff(ctx context.Context, c Caller, ref string) (io.ReadSeekCloser, error) {
	// By way of a file, a failure is known before the first byte, and a slow reader holds nothing up.
	f, err := os.CreateTemp(s.dir, ".diff-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(f.Name()); err == nil {
		err = s.inWorkspace(ctx, c, ref, read, "", func(_ context.Context, h *held) error { return h.session.Diff(f) })
	}
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Apply writes the changes to the host folder.
func (s *Service) Apply(ctx context.Context, c Caller, ref string, a api.ApplyRequest) (done api.Applied, err error) {
	if s.IsFront() {
		return s.applyHere(ctx, c, ref, a)
	} else if a.Reviewed != "" {
		return s.applyReviewed(ctx, c, ref, a)
	}
	err = s.inWorkspace(ctx, c, ref, act, "session.applied", func(_ context.Context, h *held) (err error) {
		done, err = c.apply(h, a)
		return err
	})
	return done, err
}

func (c Caller) mayApply(h *held, a api.ApplyRequest) error {
	if c.Role == api.Admin || shown(h.recipe).Workspace == "" {
		return nil
	}
	return cmp.Or(c.mayAskToApply(a), checkWrites(h.session, h.recipe.Shares, "apply changes"))
}

func (c Caller) mayAskToApply(a api.ApplyRequest) error {
	if c.Role != api.Admin && len(a.Include) > 0 {
		return Refuse(api.Forbidden, "only an admin may apply what would be held back")
	}
	return nil
}

func (c Caller) apply(h *held, a api.ApplyRequest) (api.Applied, error) {
	if err := c.mayApply(h, a); err != nil {
		return api.Applied{}, err
	}
	applied, err := h.session.Apply(vfs.ApplyOptions{Include: a.Include})
	if conflict, ok := errors.AsType[*vfs.ConflictError](err); ok {
		problem := classify(api.Conflict, err)
		problem.Paths = conflict.Paths
		return api.Applied{}, problem
	}
	return api.Applied{Changes: append([]vfs.Change{}, applied.Changes...), Held: applied.Held, Repository: applied.Repository}, err
}

// Checkpoint keeps the workspace as it is now.
func (s *Service) Checkpoint(ctx context.Context, c Caller, ref, name string) (made supervisor.Checkpoint, err error) {
	err = s.inWorkspace(ctx, c, ref, act, "checkpoint.created", func(ctx context.Context, h *held) (err error) {
		made, err = h.session.Checkpoint(ctx, name)
		return err
	})
	return made, err
}

// Checkpoints lists a session's.
func (s *Service) Checkpoints(ctx context.Context, c Caller, ref string) (list []supervisor.Checkpoint, err error) {
	err = s.inWorkspace(ctx, c, ref, read, "", func(_ context.Context, h *held) (err error) {
		list, err = h.session.Checkpoints()
		return err
	})
	return list, err
}

// RemoveCheckpoint takes a checkpoint's id or name.
func (s *Service) RemoveCheckpoint(ctx context.Context, c Caller, ref, checkpoint string) error {
	return s.inWorkspace(ctx, c, ref, act, "checkpoint.removed", func(_ context.Context, h *held) error { return h.session.RemoveCheckpoint(checkpoint) })
}

// Rollback returns the workspace to a checkpoint.
func (s *Service) Rollback(ctx context.Context, c Caller, ref, checkpoint string) error {
	return s.inWorkspace(ctx, c, ref, act, "session.rolled_back", func(ctx context.Context, h *held) error { return h.session.Rollback(ctx, checkpoint) })
}
