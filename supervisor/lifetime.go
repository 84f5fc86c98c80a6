package supervisor

import (
	"context"
	"errors"

	"github.com/cordon-run/cordon/sandbox"
)

// Stop ends every call and process, and takes no more calls. The workspace
// stays, at rest, for Diff and Apply.
func (s *Session) Stop() error { return s.stop(s.closeSandboxes) }

func (s *Session) stop(endSandboxes func() error) error {
	s.mu.Lock()
	s.end(errClosed)
	s.mu.Unlock()
	s.placing.Lock()
	err := errors.Join(s.dropSpare(), endSandboxes())
	s.placing.Unlock()
	s.running.Wait()
	if s.network != nil {
		err = errors.Join(err, s.network.Close())
	}
	return err
}

// Close stops the session and discards what was not applied. It may be called
// again. With a pool it returns once the workload is dead, and Supervisor.Close
// waits for the rest.
func (s *Session) Close() error { return s.finish(false) }

// finish frees what the session holds, the first time.
func (s *Session) finish(keep bool) error {
	s.finishing.Do(func() { s.finished = s.teardown(keep) })
	return s.finished
}

func (s *Session) teardown(keep bool) error {
	discard := !keep && s.dir != nil
	endSandboxes := s.closeSandboxes
	if discard {
		endSandboxes = s.stopSandboxes
	}
	stopped := s.stop(endSandboxes)
	err := errors.Join(stopped, s.closeScopes())
	s.leaveParent()
	for _, j := range s.jobs {
		j.discard()
	}
	if keep && s.keeper.dir != "" {
		s.recordEvent("suspended", "")
		err = errors.Join(err, s.saveBookmark(), s.flush())
	}
	if s.workspace != nil {
		err = errors.Join(err, s.workspace.Close())
	}
	if s.keeper.writeTo(""); !discard {
		return errors.Join(err, s.releaseDir(keep, stopped == nil))
	}
	// The next session must find a named cache free.
	if err = errors.Join(err, s.dir.Forget()); s.sup.pool == nil || s.options.Cache != "" {
		return errors.Join(err, s.dismantle())
	}
	return errors.Join(err, s.sup.pool.Later(s.dismantle))
}

// dismantle closes the stopped sandboxes, and removes the session's folder meanwhile.
func (s *Session) dismantle() error {
	s.placing.Lock()
	cleared := func() {}
	// Other tiers keep there what they need to close.
	if p := s.placements(); len(p) == 1 && p[0].tier == sandbox.Namespace {
		cleared = s.dir.Clear()
	}
	err := s.closeSandboxes()
	s.placing.Unlock()
	cleared()
	return errors.Join(err, s.releaseDir(false, err == nil))
}

// releaseDir follows the end of the sandboxes, which clean says left nothing.
func (s *Session) releaseDir(keep, clean bool) (err error) {
	if s.quota != nil {
		err = s.quota.Close()
	}
	if keep {
		s.dir.Release(clean)
	} else if s.dir != nil {
		err = errors.Join(err, s.dir.Remove())
	}
	return errors.Join(err, s.sup.prune())
}

// enter admits a call, unless the session has stopped. leave must follow.
func (s *Session) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	ctx, depart, err := s.stay(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.busy.Add(1)
	return ctx, func() {
		_ = s.saveBookmark() // The next call tries again, and Suspend reports it.
		s.busy.Add(-1)
		depart()
	}, nil
}

// stay is enter for what only waits, and so leaves the session idle.
func (s *Session) stay(ctx context.Context) (_ context.Context, leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil {
		return nil, nil, errClosed
	}
	s.running.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(s.alive, func() { cancel(errClosed) })
	return ctx, func() {
		detach()
		cancel(nil)
		s.running.Done()
	}, nil
}
