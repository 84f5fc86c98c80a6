package supervisor

import (
	"context"
	"errors"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/pool"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/vfs"
)

// PoolStats say how a Supervisor's pool stands.
type PoolStats struct {
	// Ready counts the sandboxes that wait, and Pending the refills and tear-downs still to do.
	Ready, Pending int
	// Hits and Misses count the starts that the pool did and did not serve.
	Hits, Misses int64
	// Bytes is how much of Config.PoolMemory is taken.
	Bytes int64
}

// PoolStats returns zeros if there is no pool.
func (s *Supervisor) PoolStats() PoolStats {
	if s.pool == nil {
		return PoolStats{}
	}
	return PoolStats(s.pool.Stats())
}

// Warm has the pool keep sandboxes ready for sessions with these options' policy
// and Keep, with or without a workspace. It does not wait for them.
func (s *Supervisor) Warm(o SessionOptions) error {
	if s.pool == nil {
		return nil
	}
	session := s.blankSession(o)
	defer session.end(errClosed)
	if err := session.openPolicy(); err != nil {
		return err
	}
	session.disk = session.layers.Last().Settings.Limits.Disk
	if kind, ok := session.firstKind(); ok {
		s.pool.Pin(kind)
		if kind.Empty = true; o.Workspace == "" && len(o.Mounts) == 0 && o.Cache == "" {
			s.pool.Pin(kind)
		}
	}
	return nil
}

// A spare is a sandbox that waits, and the folder that it was started in.
type spare struct {
	sandbox.Warm
	kind pool.Kind
	dir  *state.Dir
}

// Close removes the folder too.
func (m *spare) Close() error {
	if err := m.Warm.Close(); err != nil {
		m.dir.Release(false) // A sweep needs what is recorded there.
		return err
	}
	return m.dir.Remove()
}

func (s *Supervisor) openPool(budget int64) {
	s.pool = pool.New(pool.Config[*spare]{Budget: budget, Make: s.makeSpare, Cost: func(k pool.Kind) int64 {
		return s.warmer(k.Tier).WarmMemory(s.forecast(k, ""))
	}})
}

// warmer returns nil unless the tier's sandboxes are pooled.
func (s *Supervisor) warmer(tier sandbox.Tier) sandbox.Warmer {
	if s.pool == nil {
		return nil
	}
	backend, _ := s.backend(tier) // Starting reports it.
	warmer, _ := backend.(sandbox.Warmer)
	return warmer
}

// baseSpec is what all sessions have in common.
func (s *Supervisor) baseSpec() sandbox.Spec {
	spec := sandbox.Spec{Images: s.images, Hidden: []string{string(s.home), s.images}}
	if other := state.DefaultHome(); other != "" && other != string(s.home) {
		spec.Hidden = append(spec.Hidden, other)
	}
	return spec
}

// forecast has no Fetch, so that an image which was removed stays so.
func (s *Supervisor) forecast(k pool.Kind, dir string) sandbox.Spec {
	spec := s.baseSpec()
	spec.Dir, spec.Image, spec.Furnished, spec.Limits = dir, k.Image, k.Furnished, k.Limits
	spec.Connect, spec.Wrote = func(c sandbox.Connection) { c.Conn.Close() }, func() {}
	return spec
}

func (s *Supervisor) makeSpare(ctx context.Context, k pool.Kind) (_ *spare, err error) {
	m := &spare{kind: k}
	if m.dir, err = s.newDir(k.Keep); err != nil {
		return nil, err
	}
	spec := s.forecast(k, m.dir.Path)
	if err = m.dir.Uses(string(k.Tier)); err == nil {
		spec.Layers, err = vfs.Prepare(m.dir.Path, k.Empty, k.Keep)
	}
	if err == nil {
		m.Warm, err = s.warmer(k.Tier).Warm(ctx, spec)
	}
	if err != nil {
		return nil, errors.Join(err, m.dir.Remove())
	}
	return m, nil
}

func (s *Supervisor) newDir(keep bool) (*state.Dir, error) {
	if keep {
		return s.home.NewKept()
	}
	return s.home.NewDir()
}

// kindOf gives a tier's default image one name.
func (s *Session) kindOf(tier sandbox.Tier, image string, limits sandbox.Limits) pool.Kind {
	usual := sandbox.HostImage
	if tier == sandbox.MicroVM && !s.options.Furnished {
		usual = "base"
	}
	if image == usual || tier == sandbox.Wasm {
		image = ""
	}
	return pool.Kind{Tier: tier, Image: image, Furnished: s.options.Furnished, Limits: limits, Keep: s.options.Keep}
}
