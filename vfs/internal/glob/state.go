package glob

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
)

// A Set holds patterns, and the states that they have been seen in. The zero
// value is ready. Neither it nor its states are safe for concurrent use.
type Set struct {
	steps  []step
	states map[string]*State
}

// A step is a pattern's next segment, or its end.
type step struct {
	segment
	end bool
}

// A State is what remains to be matched below some path. Equal states are one
// pointer, and nil is the state in which nothing can match.
type State struct {
	set   *Set
	at    []int // in set.steps
	plain map[string][]int
	wild  []int
	loops []int
	rest  *State // after a name that only ** takes
}

// Add gives the state in which any of patterns may begin.
func (s *Set) Add(patterns ...Pattern) *State {
	var starts []int
	for _, p := range patterns {
		starts = append(starts, len(s.steps))
		for _, seg := range p {
			s.steps = append(s.steps, step{segment: seg})
		}
		s.steps = append(s.steps, step{end: true})
	}
	return s.state(starts)
}

// everything is the state of a match.
var everything = new(State)

// state takes over at.
func (s *Set) state(at []int) *State {
	if len(at) == 0 {
		return nil
	}
	for i := 0; i < len(at); i++ {
		if step := s.steps[at[i]]; step.end {
			return everything
		} else if step.kind == anyDepth {
			at = append(at, at[i]+1)
		}
	}
	slices.Sort(at)
	at = slices.Compact(at)
	var key []byte
	for _, i := range at {
		key = binary.AppendUvarint(key, uint64(i))
	}
	if known := s.states[string(key)]; known != nil {
		return known
	}
	st := &State{set: s, at: at, plain: map[string][]int{}}
	for _, i := range at {
		switch step := s.steps[i]; step.kind {
		case literal:
			st.plain[step.text] = append(st.plain[step.text], i+1)
		case anyDepth:
			st.loops = append(st.loops, i)
		default:
			st.wild = append(st.wild, i)
		}
	}
	if s.states == nil {
		s.states = map[string]*State{}
	}
	s.states[string(key)] = st
	st.rest = s.state(slices.Clone(st.loops))
	return st
}

// Matched reports whether the path, or a folder above it, is a match.
func (s *State) Matched() bool { return s == everything }

// Names lists the only names that can lead to a match, if there is such a list.
func (s *State) Names() (names []string, listed bool) {
	if s == nil {
		return nil, true
	}
	if s.Matched() || len(s.wild)+len(s.loops) > 0 {
		return nil, false
	}
	return slices.Collect(maps.Keys(s.plain)), true
}

// Step gives the state of an entry of the folder.
func (s *State) Step(name string) *State {
	if s == nil || s.Matched() {
		return s
	}
	if next := s.advance(name); next != nil {
		return s.set.state(append(next, s.loops...))
	}
	return s.rest
}

// Via is Step for only those patterns that spell the name out, as ** does not.
func (s *State) Via(name string) *State {
	if s == nil || s.Matched() {
		return s
	}
	return s.set.state(s.advance(name))
}

func (s *State) advance(name string) []int {
	next := slices.Clone(s.plain[name])
	for _, i := range s.wild {
		if s.set.steps[i].matches(name) {
			next = append(next, i+1)
		}
	}
	return next
}

// Walk takes a Step for each name in path.
func (s *State) Walk(path string) *State {
	for name := range strings.SplitSeq(path, "/") {
		if s == nil || s.Matched() {
			break
		}
		if name != "" {
			s = s.Step(name)
		}
	}
	return s
}

// Or gives the state that matches what either does. Both are of one Set.
func (s *State) Or(t *State) *State {
	switch {
	case t == nil || s.Matched():
		return s
	case s == nil || t.Matched():
		return t
	}
	return s.set.state(slices.Concat(s.at, t.at))
}
