package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

// A fleet's session has its files on its worker, and a copy of them, its pack, in the fleet's depot.

// A packer packs one session, one time after another.
type packer struct {
	mu sync.Mutex
	vfs.Packer
}

func (s *Service) packerOf(id string) *packer {
	p, _ := s.fleet.packers.LoadOrStore(id, new(packer))
	return p.(*packer)
}

// fleetLabel tells the folders of this fleet's sessions from the machine's own.
func (s *Service) fleetLabel() string { return "fleet " + versionOf([]byte(s.fleet.Secret())) }

// pack packs a session that this process holds: one that is open, or with nil one that has been suspended.
func (s *Service) pack(ctx context.Context, id string, open *supervisor.Session) (p store.Pack, err error) {
	with := s.packerOf(id)
	with.mu.Lock()
	defer with.mu.Unlock()
	var name string
	if p.At = store.Now(); open != nil {
		name, err = open.Pack(ctx, &with.Packer, s.fleet.Depot())
	} else {
		name, err = s.sup.Pack(ctx, id, &with.Packer, s.fleet.Depot())
	}
	if err != nil {
		return p, fmt.Errorf("copy the session's files to the fleet: %w", err)
	}
	if p.Name = []byte(name); s.IsWorker() {
		p.Machine, p.Ahead = s.fleet.Self.Machine, open != nil
	}
	return p, nil
}

// save is pack for a session that is stored. Outside a fleet it does nothing.
func (s *Service) save(ctx context.Context, id string, open *supervisor.Session) error {
	if s.fleet == nil {
		return nil
	}
	// An older pack must not be stored after a newer one.
	defer s.saving.lock(id)()
	p, err := s.pack(ctx, id, open)
	if err != nil {
		return err
	}
	return s.store.SetPack(id, p)
}

// putAway suspends a session that this process holds, and releases it.
func (s *Service) putAway(id string, session *supervisor.Session, event string) error {
	err := session.Suspend()
	// One whose making failed was never stored.
	if s.fleet != nil {
		if _, missing := s.store.Session(id); missing == nil {
			err = errors.Join(err, s.save(s.fleet.Life(), id, nil))
		}
	}
	if failure := s.store.Release(id, s.presence.id, event); !errors.Is(failure, store.ErrMissing) {
		err = errors.Join(err, failure)
	}
	return err
}

// bringFiles makes sure that this machine has the files of a session that it has claimed.
func (s *Service) bringFiles(ctx context.Context, id string) error {
	if s.fleet == nil {
		return nil
	}
	p, err := s.store.Pack(id)
	if err != nil {
		return err
	}
	if _, missing := s.sup.Label(id); missing != nil || p.Machine != s.fleet.Self.Machine || s.IsFront() {
		var note string
		if p.Ahead {
			note = "The session's worker was lost, so the session goes on from its last checkpoint, of " + p.At.Format(time.RFC3339) +
				". What calls changed after that is gone, although their results are kept."
		}
		with := s.packerOf(id)
		with.mu.Lock()
		err := s.sup.Unpack(ctx, id, string(p.Name), &with.Packer, s.fleet.Depot(), note)
		if with.mu.Unlock(); err != nil {
			return err
		}
		if note != "" {
			s.log.Warn("a session goes on from its last checkpoint", "session", id, "of", p.At)
			if _, err := s.store.AddText(id, api.NoticeEntry, note); err != nil {
				return err
			}
		}
	}
	if s.IsFront() {
		return nil // It changes the pack only once it has applied.
	}
	p.Machine, p.Ahead = s.fleet.Self.Machine, true
	return s.store.SetPack(id, p)
}

// packDue packs the sessions that have had work since their last pack, if that is old enough.
func (s *Service) packDue() (err error) {
	var due []string
	s.mu.Lock()
	for id, h := range s.held {
		if h.worked && h.leaving == nil && (h.used.After(h.packed) || h.users > 0) && time.Since(h.packed) >= s.fleet.PackEvery {
			due, h.packed = append(due, id), time.Now()
		}
	}
	s.mu.Unlock()
	for _, id := range due {
		s.ifOpen(id, func(h *held) {
			if failure := s.save(h.alive, id, h.session); h.alive.Err() == nil {
				err = errors.Join(err, failure)
			}
		})
	}
	return err
}

// dropStale removes the folders of the fleet's sessions that have ended, or have moved to another machine.
func (s *Service) dropStale() error {
	ids, err := s.sup.Kept()
	if err != nil {
		return err
	}
	claimed, err := s.store.Claimed(ids, s.fleet.Self.Machine)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, wanted := slices.BinarySearch(claimed, id); wanted {
			continue
		}
		if label, _ := s.sup.Label(id); label == s.fleetLabel() { // One that cannot be read is left alone.
			err = errors.Join(err, s.dropFolder(id))
		}
	}
	return err
}

func (s *Service) dropFolder(id string) error {
	h := s.seizeUnheld(id)
	if h == nil {
		return nil
	}
	defer s.vacate(h)
	// Another process of this machine may be ahead of this one's replica.
	if err := s.fleet.Sync(s.stopping); err != nil {
		return err
	}
	if claimed, err := s.store.Claimed([]string{id}, s.fleet.Self.Machine); err != nil || len(claimed) > 0 {
		return err
	}
	s.fleet.packers.Delete(id)
	if err := s.sup.Discard(id); !errors.Is(err, supervisor.ErrInUse) && !errors.Is(err, supervisor.ErrNoSession) {
		return err
	}
	return nil
}
