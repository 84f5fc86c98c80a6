package supervisor

import (
	"reflect"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A build is what is fixed when a sandbox starts.
type build struct {
	// image is empty for the session's default.
	image  string
	limits sandbox.Limits
}

// needs are what a call asks of the session's sandbox.
type needs struct {
	policy *layers.State
	// tiers are those that it must at least be in. Empty ones ask nothing.
	tiers []sandbox.Tier
	// usual is the policy's own build, and wanted that of the call's rules.
	usual, wanted build
	// passive calls start no workload, so any build will do.
	passive bool
}

func (s *Session) buildOf(image string, l policy.Limits) build {
	return build{image, sandbox.Limits{Memory: l.Memory, CPUs: l.CPUs, Pids: l.Pids, FileSize: s.disk}}
}

func (s *Session) usualNeeds(state *layers.State) needs {
	usual := s.buildOf(state.Settings.Image, state.Settings.Limits)
	return needs{policy: state, tiers: []sandbox.Tier{state.Settings.Tier}, usual: usual, wanted: usual, passive: true}
}

func (r *run) needs() needs {
	n := r.session.usualNeeds(r.policy)
	n.tiers = append(n.tiers, r.decision.Tier, r.task.tier)
	if r.task.runsCommand() {
		n.wanted, n.passive = r.session.buildOf(r.decision.Image, r.limits), false
	}
	return n
}

// unfit says why a running sandbox of the right tier will not do, or nothing if it will.
func (s *Session) unfit(p *placement, n needs) string {
	switch {
	case p.policy != n.policy && !reflect.DeepEqual(s.pathRules(p.policy), s.pathRules(n.policy)):
		return "a change of mode or of path rules"
	case p.usual != n.usual && p.built != n.wanted:
		return "the policy's new image or limits"
	case p.built == n.wanted || n.passive:
		return ""
	case n.wanted != n.usual:
		return "the image or limits of the call's rule"
	case p.box.Busy():
		return "" // What an earlier rule's call left running is not stopped for a plain call.
	}
	return "the policy's own image and limits"
}
