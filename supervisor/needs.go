package supervisor

import (
	"context"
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
	tier := state.Settings.Tier
	if tier == sandbox.Wasm {
		tier = sandbox.Namespace // For the calls that need Linux.
	}
	return needs{policy: state, tiers: []sandbox.Tier{tier}, usual: usual, wanted: usual, passive: true}
}

func (r *run) needs() needs {
	n := r.session.usualNeeds(r.policy)
	n.tiers = append(n.tiers, r.decision.Tier)
	if r.task.tier != sandbox.Wasm {
		n.tiers = append(n.tiers, r.task.tier)
	}
	if r.task.runsCommand() {
		n.wanted, n.passive = r.session.buildOf(r.decision.Image, r.limits), false
	}
	return n
}

// inWasm reports whether the call runs a module. RunCode may ask for that, unless its rules want a wall of another kind.
func (r *run) inWasm() bool {
	asked := r.task.call.Tool == "RunCode" && r.task.tier == sandbox.Wasm && r.decision.Tier == sandbox.Namespace
	return asked || r.task.module || r.decision.Tier == sandbox.Wasm && r.task.call.Tool == "RunCode"
}

// place finds the call its sandbox. release must follow.
func (r *run) place(ctx context.Context) (release func(), err error) {
	s := r.session
	// Paging through a module's output is no reason to start Linux.
	if r.inWasm() || r.task.call.Tool == "ReadOutput" && r.policy.Settings.Tier == sandbox.Wasm {
		r.placement, err = s.placeModule(ctx, s.usualNeeds(r.policy), s.buildOf("", r.limits).limits)
		return func() { r.placement.running.Add(-1) }, err
	}
	r.placement, err = s.placeAfterModules(ctx, r.needs())
	return func() {}, err
}

// begin starts the sandbox that the policy's tier calls for, or brings the running ones under it.
func (s *Session) begin(ctx context.Context, state *layers.State) error {
	n := s.usualNeeds(state)
	if state.Settings.Tier != sandbox.Wasm && !state.AllowsImage(n.usual.image) {
		// Each call is then denied, with the reason.
		s.placing.Lock()
		defer s.placing.Unlock()
		return s.closeSandboxes()
	}
	if state.Settings.Tier != sandbox.Wasm {
		_, err := s.placeAfterModules(ctx, n)
		return err
	}
	p, err := s.placeModule(ctx, n, n.usual.limits)
	if err == nil {
		p.running.Add(-1)
	}
	return err
}

// unfit says why a running sandbox of the right tier will not do, or nothing if it will.
func (s *Session) unfit(p *placement, n needs) string {
	switch {
	case p.policy != n.policy && !reflect.DeepEqual(s.pathRules(p.policy), s.pathRules(n.policy)):
		return "a change of mode or of path rules"
	case p.policy != n.policy && s.needsOtherTrust(p):
		return "the policy's new secrets, HTTP rules or roots"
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
