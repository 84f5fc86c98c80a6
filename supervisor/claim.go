package supervisor

import (
	"cmp"
	"context"
	"errors"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/pool"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/vfs"
)

// StartKind says how a session came by a sandbox.
type StartKind string

const (
	// Cold is from nothing.
	Cold StartKind = "cold"
	// Restored is from a machine's snapshot.
	Restored StartKind = "restored"
	// Pooled is from the pool, however it came there.
	Pooled StartKind = "pooled"
)

// StartKind says how the session came by its latest sandbox. It is empty until there has been one.
func (s *Session) StartKind() StartKind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.started
}

// firstKind says what a new session will start, if that is pooled.
func (s *Session) firstKind() (kind pool.Kind, ok bool) {
	current := s.layers.Last()
	tier, usual := s.Tier(), s.usualNeeds(current).usual
	kind = s.kindOf(tier, cmp.Or(usual.image, s.image), usual.limits)
	return kind, s.sup.warmer(tier) != nil && (tier == sandbox.Wasm || current.AllowsImage(usual.image))
}

// takeDir gives a new session its folder: that of a waiting sandbox, if one will do.
func (s *Session) takeDir() (err error) {
	if kind, ok := s.firstKind(); ok && !s.dormant {
		kind.Empty = s.isPlainlyEmpty()
		s.asked = true
		s.spare, _ = s.sup.pool.Take(kind, func(m *spare) bool {
			return m.kind == kind || m.Fits(s.sup.forecast(kind, m.dir.Path))
		})
	}
	if s.spare != nil {
		s.dir = s.spare.dir
		return nil
	}
	s.dir, err = s.sup.newDir(s.options.Keep)
	return err
}

// isPlainlyEmpty reports a session that is likely to add nothing to its sandbox's files.
func (s *Session) isPlainlyEmpty() bool {
	o := s.options
	if o.Mode != vfs.Empty || len(o.Mounts) > 0 || o.Cache != "" || s.parent != nil || s.rules.Frozen {
		return false
	}
	files, _, err := s.network.Trust()
	return files == nil && err == nil
}

// startBox is Backend.Start, from the pool if it can. A folder that it returns is
// to be removed after the sandbox. It needs placing.
func (s *Session) startBox(ctx context.Context, backend sandbox.Backend, spec sandbox.Spec) (box sandbox.Sandbox, borrowed *state.Dir, err error) {
	how := Pooled
	if s.sup.warmer(backend.Tier()) != nil {
		if box, borrowed, err = s.claim(ctx, backend.Tier(), spec); err != nil {
			return nil, nil, err
		}
		s.sup.pool.Count(box != nil)
	}
	if box == nil {
		if err = s.dropSpare(); err == nil {
			box, err = backend.Start(ctx, spec)
		}
		if err != nil {
			return nil, nil, err
		}
		if how = Cold; box.Info().Restored {
			how = Restored
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = how
	return box, borrowed, nil
}

// claim returns no sandbox for a miss. A claim that fails is one too: if the
// Spec is at fault, a cold start will say so.
func (s *Session) claim(ctx context.Context, tier sandbox.Tier, spec sandbox.Spec) (sandbox.Sandbox, *state.Dir, error) {
	kind := s.kindOf(tier, spec.Image, spec.Limits)
	spec.Image = kind.Image
	missed := s.asked && s.spare == nil
	if s.asked = false; missed {
		return nil, nil, nil
	}
	if m := s.spare; m != nil && m.kind.Tier == tier && m.kind.Image == kind.Image && m.Fits(spec) {
		s.spare = nil
		box, _ := m.Claim(ctx, spec)
		return box, nil, nil
	}
	if err := s.dropSpare(); err != nil {
		return nil, nil, err
	}
	m, ok := s.sup.pool.Take(kind, func(m *spare) bool { return m.Fits(spec) })
	if !ok {
		return nil, nil, nil
	}
	box, err := m.Claim(ctx, spec)
	if err != nil {
		return nil, nil, s.sup.pool.Later(m.dir.Remove)
	}
	return box, m.dir, nil
}

// dropSpare ends the sandbox that came with the session's folder, if it was not claimed.
func (s *Session) dropSpare() error {
	m := s.spare
	if s.spare = nil; m == nil {
		return nil
	}
	return m.Warm.Close()
}

// close ends the sandbox. It needs placing.
func (p *placement) close() error {
	err := p.box.Close()
	if dir := p.borrowed; dir != nil {
		if p.borrowed = nil; err != nil {
			dir.Release(false) // A sweep needs what is recorded there.
			return err
		}
		return dir.Remove()
	}
	return err
}

// stopSandboxes ends every workload, and may leave the rest to closeSandboxes. It needs placing.
func (s *Session) stopSandboxes() (err error) {
	for _, p := range s.placements() {
		if stopper, ok := p.box.(sandbox.Stopper); ok {
			stopper.Stop()
		} else {
			err = errors.Join(err, p.box.Close())
		}
	}
	return err
}
