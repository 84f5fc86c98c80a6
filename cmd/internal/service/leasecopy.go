package service

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// copyLease starts a session with the files of from.
func (s *Service) copyLease(ctx context.Context, c Caller, from store.Leased, r store.Recipe, l store.Lease, timeout time.Duration) (made store.Leased, err error) {
	err = s.review(ctx, c, from.ID, act, func(ctx context.Context, parent *held) (err error) {
		if parent.killed != nil {
			return errKilled(parent.killed)
		}
		made, err = s.lease(ctx, c, store.Session{Session: api.Session{Parent: from.ID}, Recipe: s.current(r)}, l, timeout,
			func(ctx context.Context, _ *supervisor.Supervisor, o supervisor.SessionOptions) (*supervisor.Session, error) {
				return parent.session.Fork(ctx, "", o)
			})
		return err
	})
	return made, err
}

// running is Lease for a sandbox that must not be paused.
func (s *Service) running(c Caller, id string) (store.Leased, error) {
	l, err := s.Lease(c, id)
	if err == nil && l.Paused != "" {
		err = errPaused(id)
	}
	return l, err
}

// ForkLease starts a sandbox with the files and settings of another, and none of its processes.
func (s *Service) ForkLease(ctx context.Context, c Caller, id string, timeout time.Duration) (store.Leased, error) {
	from, err := s.running(c, id)
	if err != nil {
		return from, err
	}
	return s.copyLease(ctx, c, from, from.Recipe, from.Lease, timeout)
}

// Snapshot keeps a copy of a sandbox's files. It takes the place of the caller's earlier one with that alias.
func (s *Service) Snapshot(ctx context.Context, c Caller, id, alias string) (store.Leased, error) {
	from, err := s.running(c, id)
	if err != nil {
		return from, err
	}
	if alias = strings.TrimSuffix(alias, ":default"); alias != "" {
		if err := s.checkAlias(alias); err != nil {
			return store.Leased{}, err
		}
	}
	l := store.Lease{Template: from.Template, CPUs: from.CPUs, Memory: from.Memory, Disk: from.Disk, Snapshot: true, Alias: alias}
	made, err := s.copyLease(ctx, c, from, from.Recipe, l, 0)
	if err != nil {
		return made, err
	}
	if err := s.suspend(s.seize(made.ID), errSuspended); err != nil || alias == "" {
		return made, err
	}
	all, err := s.Leases(c, true)
	for _, older := range all[:max(slices.IndexFunc(all, func(l store.Leased) bool { return l.ID == made.ID }), 0)] {
		if older.Alias == alias {
			if failure := s.Remove(c, older.ID); !Is(failure, api.NotFound) {
				err = errors.Join(err, failure)
			}
		}
	}
	return made, err
}

func (s *Service) checkAlias(alias string) error {
	templates, err := s.Templates()
	if slices.Contains(templates, alias) {
		return Refuse(api.Conflict, "%s is one of the server's templates; choose another name for the snapshot", alias)
	} else if err != nil {
		return err
	}
	name, tag, tagged := strings.Cut(alias, ":")
	if err := checkName(name); err != nil || !tagged {
		return err
	}
	return checkName(tag)
}

// snapshotNamed returns the caller's newest with this id or alias.
func (s *Service) snapshotNamed(c Caller, name string) (store.Leased, error) {
	all, err := s.Leases(c, true)
	for _, l := range slices.Backward(all) {
		if l.Answers(name) {
			return l, nil
		}
	}
	if err == nil {
		err = Refuse(api.NotFound, "snapshot %.100q not found", name)
	}
	return store.Leased{}, err
}

// RemoveSnapshot takes an id or an alias. The sandboxes that started from it stay.
func (s *Service) RemoveSnapshot(c Caller, name string) error {
	l, err := s.snapshotNamed(c, name)
	if err != nil {
		return err
	}
	return s.Remove(c, l.ID)
}

// restore is NewLease from a snapshot, whose variables it adds to.
func (s *Service) restore(ctx context.Context, c Caller, snapshot store.Leased, n NewLease) (store.Leased, error) {
	if n.Limits != (spec.Limits{}) {
		return store.Leased{}, Refuse(api.Invalid, "a sandbox from a snapshot has the snapshot's processors and memory; ask for no others")
	}
	r, env := snapshot.Recipe, map[string]string{}
	maps.Copy(env, r.Asked.Env)
	maps.Copy(env, n.Env)
	r.Asked.Env, r.Egress = env, n.Egress
	n.CPUs, n.Memory, n.Disk = snapshot.CPUs, snapshot.Memory, snapshot.Disk
	return s.copyLease(ctx, c, snapshot, r, n.Lease, n.Timeout)
}
