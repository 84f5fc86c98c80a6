package supervisor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/cordon-run/cordon/supervisor/internal/layers"
)

// errStale is for a call that was decided by a policy which has changed since.
var errStale = errors.New("the policy changed while the call was being decided, so it did not run; send it again")

// currentPolicy takes up any policy file that was saved. A change is then put
// into effect at once, for what is already running too, in the session's whole family.
func (s *Session) currentPolicy(ctx context.Context) (*layers.State, error) {
	root := s.root()
	if root.readPolicy(); root.unsettled.Swap(false) {
		root.ReleaseBrakes()
		if err := root.conform(context.WithoutCancel(ctx)); err != nil && !errors.Is(err, errClosed) {
			root.tell("The sandbox was stopped, as it could not be brought under the new policy: " + err.Error())
		}
	}
	return s.followParent()
}

func (s *Session) root() *Session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// readPolicy takes up a saved file. It is for a session that is no scope.
func (s *Session) readPolicy() {
	state, changes, _ := s.layers.Refresh() // Only a scope's can fail.
	for _, change := range changes {
		switch {
		case change.Err != nil:
			s.tell(fmt.Sprintf("The policy %s was changed but not taken up, and the last good one stays: %v", change.File, change.Err))
		case change.From == change.To:
			continue
		default:
			s.tell("The policy " + change.File + " was changed, and applies from this call on.")
			if state.Settings.Limits.Disk != s.disk {
				s.tell("The session keeps the disk limit of " + size(s.disk) + " that it began with.")
			}
			s.adopt(state)
			s.withdrawBrief(state)
			s.unsettled.Store(true)
		}
		s.recordChange(change)
	}
}

// followParent returns the session's policy, within what its parents' now are.
func (s *Session) followParent() (*layers.State, error) {
	var err error
	if s.parent != nil {
		if _, err = s.parent.followParent(); err == nil {
			_, _, err = s.layers.Refresh()
		}
	}
	if err = errors.Join(err, s.network.Adopt(s.layers.Last)); err != nil {
		return nil, err
	}
	return s.layers.Last(), nil
}

// conform gives the session and its scopes the sandboxes that their policies
// call for. One that cannot have that is left with none.
func (s *Session) conform(ctx context.Context) error {
	err := s.conformAlone(ctx)
	for _, child := range s.children() {
		if failure := child.conform(ctx); !errors.Is(failure, errClosed) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (s *Session) conformAlone(ctx context.Context) error {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	for err = errStale; errors.Is(err, errStale); {
		var state *layers.State
		if state, err = s.followParent(); err == nil && !s.isDormant() {
			err = s.begin(ctx, state)
		}
	}
	if err != nil {
		s.placing.Lock()
		defer s.placing.Unlock()
		err = errors.Join(err, s.closeSandboxes())
	}
	return err
}

func (s *Session) isDormant() bool {
	s.placing.Lock()
	defer s.placing.Unlock()
	return s.dormant
}

// restrict brings the workspace under a policy's path rules. It needs placing,
// and no sandbox may run if they differ.
func (s *Session) restrict(state *layers.State) error {
	rules := s.pathRules(state)
	if reflect.DeepEqual(rules, s.rules) {
		return nil
	}
	if err := s.checkOnly(state); err != nil {
		return err
	}
	told := len(s.workspace.Notes())
	if err := s.workspace.Restrict(rules); err != nil {
		return fmt.Errorf("apply the policy's path rules: %w", err)
	}
	s.rules = rules
	s.tell(s.workspace.Notes()[told:]...)
	return nil
}

// beforeExport makes sure that changes leave the session under its present
// policy, even if it has stopped.
func (s *Session) beforeExport() error {
	state, err := s.currentPolicy(context.Background())
	if err != nil {
		return err
	}
	s.workspace.Protect(s.obeyed(state)...)
	s.placing.Lock()
	defer s.placing.Unlock()
	if slices.ContainsFunc(s.placements(), func(p *placement) bool { return p.box.Alive() }) {
		return nil
	}
	return s.restrict(state)
}
