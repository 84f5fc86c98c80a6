package supervisor

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/guard"
)

// censusTime bounds asking a sandbox what runs in it.
const censusTime = 5 * time.Second

// A placement is a running sandbox and its guard.
type placement struct {
	tier  sandbox.Tier
	box   sandbox.Sandbox
	guard *guard.Guard
	// left says that the sandbox was ended by a move.
	left atomic.Bool

	mu   sync.Mutex
	told guard.Events // what results have reported
}

// place returns the session's sandbox, in the strongest of its own tier and the
// wanted ones. If that is another, or the sandbox has died, a new one takes over
// the workspace.
func (s *Session) place(ctx context.Context, wanted ...sandbox.Tier) (*placement, error) {
	s.placing.Lock()
	defer s.placing.Unlock()
	old, tier := s.placed, wanted[0]
	if old != nil {
		tier = old.tier
	}
	for _, other := range wanted {
		if _, err := s.sup.backend(other); err != nil && other != "" {
			return nil, err
		}
		if tier.Before(other) {
			tier = other
		}
	}
	if old != nil && old.tier == tier && old.box.Alive() {
		return old, nil
	}
	if s.alive.Err() != nil {
		return nil, errClosed
	}
	backend, err := s.sup.backend(tier)
	switch {
	case err != nil:
	case old == nil:
		if err = s.start(ctx, backend); err == nil {
			s.tell(s.placed.box.Info().Notes...)
		}
	case old.tier == tier:
		if err = s.start(ctx, backend); err == nil {
			s.tell("The sandbox had ended and was started again. Its files are kept, but not its processes.")
		}
	default:
		if err = s.move(ctx, backend); err != nil {
			err = fmt.Errorf("the call did not run, as the session could not move from %s to %s: %w", old.tier, tier, err)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.placed, nil
}

// start replaces the session's sandbox. It needs placing.
func (s *Session) start(ctx context.Context, backend sandbox.Backend) error {
	var earlier *guard.Guard
	if s.placed != nil {
		// Two sandboxes cannot have one layer.
		if err := s.placed.box.Close(); err != nil {
			return err
		}
		earlier = s.placed.guard
	}
	var watch atomic.Pointer[guard.Guard]
	spec := s.spec
	spec.Wrote = func() {
		if g := watch.Load(); g != nil {
			g.Rouse()
		}
	}
	box, err := backend.Start(ctx, spec)
	if err != nil {
		return err
	}
	watch.Store(guard.New(box, s.quota, earlier))
	s.placed = &placement{tier: backend.Tier(), box: box, guard: watch.Load()}
	// In another tier the default would be another, and programs would vanish.
	s.spec.Image = box.Info().Image
	return nil
}

// move takes the session to a stronger tier. It needs placing.
func (s *Session) move(ctx context.Context, backend sandbox.Backend) error {
	// What is likeliest to fail does so while the old sandbox still runs.
	if preparer, ok := backend.(sandbox.Preparer); ok {
		if err := preparer.Prepare(ctx, s.spec); err != nil {
			return err
		}
	}
	old := s.placed
	stopped := describeProcesses(ctx, old.box)
	old.left.Store(true)
	if err := s.start(ctx, backend); err != nil {
		return err
	}
	s.tell(fmt.Sprintf("The session moved from %s to %s, with its workspace, HOME and /tmp. "+
		"Running processes and /dev/shm did not move: %s.", old.tier, backend.Tier(), stopped))
	return nil
}

func describeProcesses(ctx context.Context, box sandbox.Sandbox) string {
	ctx, cancel := context.WithTimeout(ctx, censusTime)
	defer cancel()
	count, names, err := box.Processes(ctx)
	switch {
	case err != nil || ctx.Err() != nil:
		return "any that ran were stopped"
	case count == 0:
		return "none was running"
	}
	return "these were stopped: " + listProcesses(count, names)
}

func listProcesses(count int, names []string) string {
	list := strings.Join(names, ", ")
	if count > len(names) {
		list += ", …"
	}
	return list
}
