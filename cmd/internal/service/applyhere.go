package service

import (
	"context"
	"io"

	"github.com/cordon-run/cordon/supervisor/api"
)

// applyHere is for a front, which has the host folder that its workers have not. The session's processes end.
func (s *Service) applyHere(ctx context.Context, c Caller, ref string, a api.ApplyRequest) (done api.Applied, err error) {
	record, err := s.find(c, ref, act)
	if err != nil {
		return done, err
	}
	asked := shown(record.Recipe)
	if asked.Workspace == "" {
		done, _, err = afar(ctx, s, c, record.ID, Opened, func(worker *api.Client) (api.Applied, error) { return worker.Apply(ctx, record.ID, a) })
		return done, err
	}
	// What can be refused now costs no processes.
	if err := c.mayAskToApply(a); err != nil {
		return done, err
	}
	if c.Role != api.Admin && !isWithin(sharedPaths(s.current(record.Recipe).Shares, true), asked.Workspace) {
		return done, errNotWritable("apply changes")
	}
	pack, err := s.store.Pack(record.ID)
	if err == nil && (record.Holder != "" || pack.Ahead) {
		_, _, err = afar(ctx, s, c, record.ID, Opened, func(worker *api.Client) (api.Session, error) {
			// This opens it too, on the machine that has its newest files if that is there.
			if err := checkReviewedAt(ctx, worker, record.ID, a.Reviewed); err != nil {
				return api.Session{}, err
			}
			return worker.Suspend(ctx, record.ID)
		})
	}
	if err != nil {
		return done, err
	}
	return s.applyAtRest(c, record.ID, a)
}

func checkReviewedAt(ctx context.Context, worker *api.Client, id, digest string) error {
	if digest == "" {
		_, err := worker.Checkpoints(ctx, id)
		return err
	}
	return checkDiff(func(w io.Writer) error { return worker.Diff(ctx, id, w) }, digest)
}
