package service

import (
	"errors"
	"fmt"

	"github.com/cordon-run/cordon/cmd/internal/store"
)

// handBack follows a worker's last suspension. It copies what its machine alone still
// has, as after a kill or a copy that failed, so that the machine can then be given up.
func (s *Service) handBack() error {
	if err := s.fleet.Sync(s.fleet.Life()); err != nil {
		return err
	}
	ids, err := s.store.Ahead(s.fleet.Self.Machine)
	for _, id := range ids {
		err = errors.Join(err, aboutSession(id, s.catchUp(id)))
	}
	return err
}

func (s *Service) catchUp(id string) error {
	record, err := s.store.Claim(id, s.presence.id)
	switch {
	case errors.Is(err, store.ErrMissing):
		return nil
	case err != nil:
		return err
	case record.Holder != s.presence.id && s.fleet.Alive(record.Holder):
		return nil // It has moved, or is with another worker of this machine.
	case record.Holder != s.presence.id:
		return errors.New("no front has yet taken it from a worker that died; start the worker and drain it again")
	}
	// It may have been elsewhere in between.
	p, err := s.store.Pack(id)
	if err == nil && p.Ahead && p.Machine == s.fleet.Self.Machine {
		err = s.save(s.fleet.Life(), id, nil)
	}
	return errors.Join(err, s.store.Release(id, s.presence.id, ""))
}

func aboutSession(id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the session %s: %w", id, err)
}
