package supervisor

import (
	"context"
	"errors"
	"fmt"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// Scope opens a session that can do no more than this one, now or after this
// one's policy changes, and no more than narrow allows. Fields of narrow that
// are zero impose nothing.
//
// It has a sandbox of its own, and starts with a copy of this session's changes.
// What it writes is its own, to diff or apply. It ends when this session does.
func (s *Session) Scope(ctx context.Context, narrow policy.Policy) (*Session, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	if _, err := s.currentPolicy(ctx); err != nil {
		return nil, err
	}
	var reached policy.Policy
	child := s.sup.blankSession(s.options)
	if s.handDown(child); child.reached != sandbox.Namespace {
		reached.Tier = child.reached
	}
	child.parent, child.options.Narrow, child.options.Cache, child.options.Keep = s, []policy.Policy{reached, narrow}, "", false
	child.options.BriefChanged, child.options.Egress = nil, nil
	_, err = child.launch(ctx, func(o vfs.Options) (*vfs.Workspace, error) {
		o.From = s.workspace
		return vfs.Open(o)
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.scopes[child] = true
	s.mu.Unlock()
	// The policy may have changed meanwhile.
	if err := child.conform(ctx); err != nil {
		return nil, errors.Join(err, child.Close())
	}
	return child, nil
}

func (s *Session) closeScopes() (err error) {
	for _, child := range s.children() {
		err = errors.Join(err, child.Close())
	}
	return err
}

func (s *Session) children() (list []*Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for child := range s.scopes {
		list = append(list, child)
	}
	return list
}

func (s *Session) leaveParent() {
	if s.parent != nil {
		s.parent.mu.Lock()
		defer s.parent.mu.Unlock()
		delete(s.parent.scopes, s)
	}
}

// Mode returns the one that the next call would meet.
func (s *Session) Mode(ctx context.Context) (policy.Mode, error) {
	state, err := s.currentPolicy(ctx)
	if err != nil {
		return "", err
	}
	return state.Settings.Mode, nil
}

// SetMode enters policy.Plan or, given the zero Mode, leaves it. Either restarts
// the sandbox, and those of its scopes, at once. A mode that the policy sets cannot be left.
func (s *Session) SetMode(ctx context.Context, mode policy.Mode) error {
	if mode != "" && mode != policy.Plan {
		return fmt.Errorf("there is no mode %q", mode)
	}
	state, err := s.layers.SetPlan(mode == policy.Plan)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.planning = mode == policy.Plan
	s.mu.Unlock()
	if state.Settings.Mode != mode {
		return errors.New("the session stays in plan mode, which its policy sets")
	}
	s.recordEvent("mode", string(mode))
	return errors.Join(s.saveRecord(), s.conform(ctx))
}
