package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/api"
)

// headStart is how many sessions more a worker may have, and still be chosen for its image or its cache.
const headStart = 8

// wishes are what a session would like of its worker.
type wishes struct {
	tier sandbox.Tier
	// machine has its files.
	machine, image, cache string
}

// placements count the sessions that this front has sent to each worker since that last said how many it has.
type placements struct {
	mu    sync.Mutex
	sent  map[string]int
	since time.Time
}

// place chooses a worker: the one that has the session's files, or else the one with the most room.
// count says that the session will be sent there.
func (s *Service) place(ctx context.Context, record store.Session, count bool) (id string, err error) {
	pack, _ := s.store.Pack(record.ID) // A new session has none.
	base, asked := baseOf(s.current(record.Recipe)), shown(record.Recipe)
	w := wishes{tier: record.Tier, machine: pack.Machine, cache: cmp.Or(asked.Cache, base.Cache)}
	if server, err := governing(base); err == nil {
		w.image = cmp.Or(asked.Image, server.Effective().Image)
	}
	// The machine that has its newest files may just have come back.
	if pack.Ahead {
		if err := s.fleet.SyncMembers(ctx); err != nil {
			return "", err
		}
		if err := s.checkKeeper(w); err != nil {
			return "", err
		}
	}
	if id, err = s.choose(w, count); err != nil && s.fleet.SyncMembers(ctx) == nil {
		id, err = s.choose(w, count)
	}
	return id, err
}

// checkKeeper is for a session whose newest files only one machine has. While that has a worker, the
// session waits for it, as it would otherwise go on from an older copy.
func (s *Service) checkKeeper(w wishes) (err error) {
	for _, m := range s.fleet.Members() {
		switch {
		case !m.Worker || m.Machine != w.machine || w.tier != "" && !slices.Contains(m.Tiers, w.tier):
		case m.Draining || m.Silent:
			err = errElsewhere
		case m.Trouble != "" || m.Sessions >= m.MaxSessions:
			return s.busy("sessions", "only the worker %s has the session's newest files, and it cannot open it now: %s", m.Name, cmp.Or(m.Trouble, "it is full"))
		default:
			return nil
		}
	}
	return err
}

func (s *Service) choose(w wishes, count bool) (string, error) {
	able := slices.DeleteFunc(s.fleet.Members(), func(m Member) bool { return !m.Worker || m.Draining || m.Silent })
	if len(able) == 0 {
		return "", s.busy("workers", "the fleet has no worker; start one with cordon worker")
	}
	if able = slices.DeleteFunc(able, func(m Member) bool { return w.tier != "" && !slices.Contains(m.Tiers, w.tier) }); len(able) == 0 {
		return "", Refuse(api.Conflict, "no worker of the fleet offers the %s tier; start one with cordon worker --tier %[1]s", w.tier)
	}
	trouble := able[0].Trouble
	if able = slices.DeleteFunc(able, func(m Member) bool { return m.Trouble != "" }); len(able) == 0 {
		return "", s.busy("workers", "no worker that could run the session takes calls: %s", trouble)
	}
	workers := len(able)
	if able = slices.DeleteFunc(able, func(m Member) bool { return m.Sessions >= m.MaxSessions }); len(able) == 0 {
		return "", s.full(workers)
	}
	p := &s.fleet.places
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.since) > time.Second {
		p.since, p.sent = time.Now(), map[string]int{}
	}
	canonical, _ := sandbox.CanonicalImage(w.image) // One that is built has no other name.
	// Every front finds the same machine for a cache.
	draw := func(m Member) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(w.cache+m.Machine))) }
	cached := slices.MinFunc(able, func(a, b Member) int { return cmp.Compare(draw(a), draw(b)) })
	rank := func(m Member) float64 {
		sessions := m.Sessions + p.sent[m.ID]
		switch {
		case m.Machine == w.machine:
			return math.Inf(-1)
		case sessions >= m.MaxSessions:
			return 1
		}
		if slices.Contains(m.Images, w.image) || slices.Contains(m.Images, canonical) {
			sessions -= headStart
		}
		if w.cache != "" && m.ID == cached.ID {
			sessions -= headStart
		}
		return float64(sessions) / float64(m.MaxSessions)
	}
	best := slices.MinFunc(able, func(a, b Member) int { return cmp.Compare(rank(a), rank(b)) })
	if count {
		p.sent[best.ID]++
	}
	return best.ID, nil
}

func (s *Service) full(workers int) error {
	return s.busy("sessions", "the fleet is full: its %d workers for this tier have all the sessions open that they take (--max-sessions); "+
		"suspend or remove one, or add a worker", workers)
}
