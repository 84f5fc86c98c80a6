package service

import (
	"errors"
	"fmt"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// releaseTime is how long a front may take to release the sessions of a worker that has died.
const releaseTime = 5 * choreInterval

// handBack follows a worker's last suspension. It copies what its machine alone still has, as after its
// death or a copy that failed, so that the machine can be given up. Fronts move no such session meanwhile.
func (s *Service) handBack() error {
	for deadline := time.Now().Add(releaseTime); ; time.Sleep(50 * time.Millisecond) {
		if err := s.fleet.Sync(s.fleet.Life()); err != nil {
			return err
		}
		ids, err := s.store.Ahead(s.fleet.Self.Machine)
		var held bool
		for _, id := range ids {
			if failure := s.catchUp(id); errors.Is(failure, errElsewhere) && time.Now().Before(deadline) {
				held = true
			} else if failure != nil {
				err = errors.Join(err, fmt.Errorf("the session %s: %w", id, failure))
			}
		}
		if !held {
			return err
		}
	}
}

func (s *Service) catchUp(id string) error {
	if _, err := s.claim(id); Is(err, api.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	p, err := s.store.Pack(id)
	if err == nil && p.Ahead && p.Machine == s.fleet.Self.Machine {
		if err = s.save(s.fleet.Life(), id, nil); errors.Is(err, supervisor.ErrNoSession) {
			err = nil // Its folder is gone, so the machine has nothing of it.
		}
	}
	return errors.Join(err, s.store.Release(id, s.presence.id, ""))
}
