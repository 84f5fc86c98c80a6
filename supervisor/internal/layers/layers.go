// Package layers keeps a session's policy current: the system's ceiling, then a
// file, then flags and whatever else narrows it.
package layers

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// Options say where a session's policy comes from.
type Options struct {
	// Parent, if set, takes the place of the next four.
	Parent *Stack
	// Ceiling is the path of the system's policy, which need not exist.
	Ceiling string
	// Fixed is used in place of a file. File is by default the user's own, which need not exist.
	Fixed *policy.Policy
	File  string
	// Adjust changes that policy each time that it is read.
	Adjust func(*policy.Policy)

	// Narrow are further layers within it.
	Narrow []policy.Policy
	// Egress is one more, which SetEgress replaces.
	Egress *netpolicy.Policy
	// Vet may refuse the whole. Trusted reports whether a file may be read again.
	Vet     func(*State) error
	Trusted func(file string) bool
}

// A State is the policy at one time. It never changes.
type State struct {
	*policy.Classifier
	// Settings is Effective, and Digest is Hash.
	Settings policy.Policy
	Digest   string
	// Unscoped is without Narrow, Egress and SetPlan.
	Unscoped *policy.Classifier
	// Wasm holds the modules of Unscoped.
	Wasm policy.Wasm
	// Own is the policy as the file and the flags would have it.
	Own policy.Policy
}

// A Change is a file that was saved, and taken up unless Err is set.
type Change struct {
	File     string
	From, To string // digests
	Err      error
}

// A Stack is safe for concurrent use.
type Stack struct {
	Options

	mu           sync.Mutex
	ceiling, own source
	outer        *State // of Parent
	plan         bool
	state        *State
}

// Open reads the files. A bad one is an error here, and later only a Change.
func Open(o Options) (*Stack, error) {
	s := &Stack{Options: o}
	var err error
	switch {
	case o.Parent != nil:
		s.outer = o.Parent.Last()
	case o.Fixed != nil:
		s.own.policy = o.Fixed
		err = s.ceiling.open(o.Ceiling, true, policy.LoadCeiling)
	default:
		s.own.policy = new(policy.Default())
		err = errors.Join(s.ceiling.open(o.Ceiling, true, policy.LoadCeiling), s.own.open(cmp.Or(o.File, policy.UserFile()), o.File == "", policy.Load))
	}
	if err == nil {
		s.state, err = s.build()
	}
	return s, err
}

// Files lists the paths that policy is, or could come to be, read from.
func (s *Stack) Files() []string {
	if s.Parent != nil {
		return s.Parent.Files()
	}
	return slices.DeleteFunc([]string{s.ceiling.path, s.own.path}, func(path string) bool { return path == "" })
}

// Last returns the state without looking at the files.
func (s *Stack) Last() *State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Refresh takes up the files that were saved since it last looked. A parent's
// are for that parent to refresh.
func (s *Stack) Refresh() (*State, []Change, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Parent != nil {
		if outer := s.Parent.Last(); outer != s.outer {
			was := s.outer
			s.outer = outer
			if err := s.rebuild(func() { s.outer = was }); err != nil {
				return nil, nil, err
			}
		}
		return s.state, nil, nil
	}
	var changes []Change
	for _, file := range []*source{&s.ceiling, &s.own} {
		if !file.saved() {
			continue
		}
		change, was := Change{File: file.path, From: s.state.Digest}, file.policy
		if s.Trusted != nil && !s.Trusted(file.path) {
			change.Err = errors.New("the sandbox can write to its folder, so it is read only when a session starts")
		} else if change.Err = file.load(); change.Err == nil {
			change.Err = s.rebuild(func() { file.policy = was })
		}
		change.To = s.state.Digest
		changes = append(changes, change)
	}
	return s.state, changes, nil
}

// SetPlan adds or removes a layer that holds only plan mode.
func (s *Stack) SetPlan(on bool) (*State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.plan
	s.plan = on
	err := s.rebuild(func() { s.plan = was })
	return s.state, err
}

// SetEgress takes nil for no narrowing.
func (s *Stack) SetEgress(e *netpolicy.Policy) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.Egress
	s.Egress = e
	return s.rebuild(func() { s.Egress = was })
}

func (s *Stack) rebuild(undo func()) error {
	state, err := s.build()
	if err != nil {
		undo()
		return err
	}
	s.state = state
	return nil
}

func (s *Stack) build() (*State, error) {
	state := new(State)
	var policies []policy.Policy
	if s.outer != nil {
		state.Classifier, state.Unscoped, state.Own = s.outer.Classifier, s.outer.Unscoped, s.outer.Own
	} else {
		if s.ceiling.policy != nil {
			policies = append(policies, asCeiling(*s.ceiling.policy))
		}
		if state.Own = *s.own.policy; s.Adjust != nil {
			s.Adjust(&state.Own)
		}
		if err := state.Own.Validate(); err != nil {
			return nil, err
		}
		policies = append(policies, state.Own)
	}
	files := len(policies)
	for _, p := range s.Narrow {
		policies = append(policies, asScope(p))
	}
	if s.Egress != nil {
		policies = append(policies, asScope(policy.Policy{Egress: s.Egress}))
		policies[len(policies)-1].Egress.Source = "the sandbox's own network settings"
	}
	if s.plan {
		policies = append(policies, policy.Policy{Mode: policy.Plan})
	}
	for i, p := range policies {
		inner, err := policy.NewClassifier(p)
		if err != nil {
			return nil, err
		}
		if state.Classifier = inner.Within(state.Classifier); i < files {
			state.Unscoped = state.Classifier
		}
	}
	state.Settings, state.Digest, state.Wasm = state.Effective(), state.Hash(), state.Unscoped.Effective().Wasm
	if s.Vet != nil {
		return state, s.Vet(state)
	}
	return state, nil
}

func asCeiling(p policy.Policy) policy.Policy {
	if p.Egress != nil {
		p.Egress = new(*p.Egress)
		p.Egress.Source = "the system's policy, " + p.File
	}
	return p
}

// asScope drops its roots, with which it could have a secret sent to an impostor.
func asScope(p policy.Policy) policy.Policy {
	if p.Egress != nil {
		p.Egress = new(*p.Egress)
		p.Egress.Source, p.Egress.Roots = strings.TrimSpace("the session's scope "+p.File), nil
	}
	return p
}
