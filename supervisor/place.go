package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/guard"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/internal/state"
)

// censusTime bounds asking a sandbox what runs in it.
const censusTime = 5 * time.Second

// A placement is a running sandbox and its guard.
type placement struct {
	tier  sandbox.Tier
	box   sandbox.Sandbox
	guard *guard.Guard
	// borrowed is the folder that a pooled sandbox was started in, unless that is the session's.
	borrowed *state.Dir
	// replaced says why the sandbox was ended for another.
	replaced atomic.Pointer[string]
	// running counts the calls on a sandbox of the wasm tier.
	running atomic.Int32
	// trusted holds the authorities that it was given.
	trusted []sandbox.ImageFile
	// The session's placing guards these, which are what it last met.
	policy       *layers.State
	usual, built build

	mu   sync.Mutex
	told guard.Events // what results have reported
}

// place returns a sandbox that meets a call's needs, in the strongest of the
// session's tier and the needed ones. If the present one does not, or has died,
// a new one takes over the workspace.
func (s *Session) place(ctx context.Context, n needs) (*placement, error) {
	s.placing.Lock()
	defer s.placing.Unlock()
	return s.placeLinux(ctx, n)
}

// placeLinux is place, and needs placing.
func (s *Session) placeLinux(ctx context.Context, n needs) (*placement, error) {
	if n.policy != s.layers.Last() {
		return nil, errStale
	}
	if err := s.network.Adopt(s.layers.Last); err != nil {
		return nil, err
	}
	old, reached := s.placed, s.reached
	tier := cmp.Or(reached, n.tiers[0])
	for _, other := range n.tiers {
		if _, err := s.sup.backend(other); err != nil && other != "" {
			return nil, err
		}
		if tier.Before(other) {
			tier = other
		}
	}
	var why string
	if old != nil && old.tier == tier && old.box.Alive() {
		if why = s.unfit(old, n); why == "" {
			old.policy, old.usual = n.policy, n.usual
			return old, nil
		}
	}
	if s.alive.Err() != nil {
		return nil, errClosed
	}
	backend, err := s.sup.backend(tier)
	switch {
	case err != nil:
	case !n.policy.AllowsImage(n.wanted.image):
		err = fmt.Errorf("the policy does not allow the image %q", cmp.Or(n.wanted.image, "default"))
	case old == nil:
		if reflect.DeepEqual(s.pathRules(n.policy), s.rules) {
			err = s.awaitModules(ctx)
		}
		if err != nil {
			return nil, err
		}
		if err = s.start(ctx, backend, n); err == nil && reached.Before(tier) {
			s.recordEvent("moved", string(tier))
		}
	case old.tier != tier:
		if err = s.replace(ctx, backend, n, fmt.Sprintf("The session moved from %s to %s", old.tier, tier)); err != nil {
			return nil, fmt.Errorf("the call did not run, as the session could not move from %s to %s: %w", old.tier, tier, err)
		}
		s.recordEvent("moved", string(tier))
	case why != "":
		err = s.replace(ctx, backend, n, "The sandbox was started again for "+why)
	default:
		if err = s.start(ctx, backend, n); err == nil {
			s.tell("The sandbox had ended and was started again. Its files are kept, but not its processes.")
		}
	}
	if err != nil {
		return nil, err
	}
	return s.placed, nil
}

// specFor needs placing.
func (s *Session) specFor(b build) sandbox.Spec {
	spec := s.spec
	spec.Image, spec.Limits = cmp.Or(b.image, s.image), b.limits
	spec.Layers, spec.Hidden = s.workspace.Layers(), slices.Concat(spec.Hidden, s.workspace.Concealed())
	return spec
}

// start ends the session's sandbox, if any, and starts another. It needs placing.
func (s *Session) start(ctx context.Context, backend sandbox.Backend, n needs) error {
	// Two sandboxes cannot have one layer.
	if err := s.closeModules("The sandbox was started again"); err != nil {
		return err
	}
	var earlier *guard.Guard
	if s.placed != nil {
		if err := s.placed.close(); err != nil {
			return err
		}
		earlier = s.placed.guard
	}
	if err := s.restrict(n.policy); err != nil {
		return err
	}
	if err := cmp.Or(s.workspace.Mend(), s.dir.Uses(string(backend.Tier()))); err != nil {
		return err
	}
	authority, trustEnv, err := s.network.Trust()
	if err != nil {
		return err
	}
	var watch atomic.Pointer[guard.Guard]
	spec := s.specFor(n.wanted)
	spec.Files, spec.Env = authority, slices.Concat(trustEnv, spec.Env)
	spec.Wrote = func() {
		if g := watch.Load(); g != nil {
			g.Rouse()
		}
	}
	box, borrowed, err := s.startBox(ctx, backend, spec)
	if err != nil {
		return err
	}
	p := &placement{tier: backend.Tier(), box: box, borrowed: borrowed, trusted: authority, policy: n.policy, usual: n.usual, built: n.wanted}
	if err := s.arrive(backend.Tier(), box, spec.Image == ""); err != nil {
		return errors.Join(err, p.close())
	}
	watch.Store(guard.New(box, s.quota, earlier))
	s.placed, p.guard = p, watch.Load()
	s.tellOnce(box.Info().Notes...)
	return nil
}

// arrive settles what follows from a sandbox having started, before anything
// runs in it. It needs placing.
func (s *Session) arrive(tier sandbox.Tier, box sandbox.Sandbox, defaultImage bool) (err error) {
	s.mu.Lock()
	if tier != sandbox.Wasm {
		s.reached = tier
	}
	// In another tier the default would be another, and programs would vanish.
	if defaultImage {
		s.image = box.Info().Image
	}
	s.mu.Unlock()
	if s.dormant = false; !s.hardened {
		s.hardened = true
		s.hardQuota, err = s.quota.Harden()
	}
	return cmp.Or(err, s.saveRecord())
}

// replace is start for a sandbox that may still run, and tells what was lost.
func (s *Session) replace(ctx context.Context, backend sandbox.Backend, n needs, news string) error {
	// What is likeliest to fail does so while the old sandbox still runs.
	if preparer, ok := backend.(sandbox.Preparer); ok {
		if err := preparer.Prepare(ctx, s.specFor(n.wanted)); err != nil {
			return err
		}
	}
	stopped := describeProcesses(ctx, s.placed.box)
	s.placed.replaced.Store(&news)
	if err := s.start(ctx, backend, n); err != nil {
		return err
	}
	if s.worked.Load() {
		s.tell(news + ". Its files are kept, but not /dev/shm or running processes: " + stopped + ".")
	}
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
