package supervisor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/brake"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// decide settles what happens to the call: by the brakes, the rules and the hooks.
func (r *run) decide(ctx context.Context) (err error) {
	if r.policy, err = r.session.currentPolicy(ctx); err != nil {
		return err
	}
	r.classify()
	if stop := r.brake(); stop != nil {
		r.braked = true
		r.overrule(policy.Decision{Action: policy.Deny, Rule: stop.Rule, Reason: stop.Reason})
	}
	if r.decision.Action != policy.Deny && len(r.policy.Settings.Hooks) > 0 {
		r.consultHooks(ctx)
	}
	r.result.Decision = &r.decision
	return ctx.Err()
}

func (r *run) classify() {
	r.call = r.task.call
	r.call.Dir, r.call.Roots, r.call.Home = r.dir, r.session.roots, os.Getenv("HOME")
	if r.session.options.Furnished {
		r.call.Home = sandbox.FurnishedHome
	}
	r.decision = r.policy.Decide(r.call)
	r.limits = r.decision.Limits
	r.limits.Disk = r.session.disk
}

// overrule puts a stricter verdict in the place of the rules'.
func (r *run) overrule(by policy.Decision) {
	d := &r.decision
	d.Action, d.Rule, d.Reason, d.File, d.Line, d.Parts = by.Action, by.Rule, by.Reason, by.File, by.Line, nil
	if by.Action == policy.Deny {
		d.Grants = nil
	}
}

// counted says whether the brakes concern a call.
func (r *run) counted() bool { return !r.task.dryRun && !r.unbraked() }

// unbraked reports what always passes: a job must be stoppable, and an upload's message has been counted.
func (r *run) unbraked() bool { return r.task.call.Tool == "JobKill" || r.task.call.Tool == sendFile }

// brake asks the session's own brakes and then its parents', so that a scope is no way round them.
func (r *run) brake() *brake.Stop {
	if r.unbraked() {
		return nil
	}
	now := time.Now()
	for s := r.session; s != nil; s = s.parent {
		ask := s.brakes.Check
		if r.counted() {
			ask = s.brakes.Admit
		}
		if stop := ask(s.layers.Last().Settings.Brakes, now); stop != nil {
			return stop
		}
	}
	return nil
}

// count tells the brakes how the call ended.
func (r *run) count() {
	if r.policy == nil || r.braked || !r.counted() {
		return
	}
	settings, status := r.policy.Settings.Brakes, r.result.Status
	outcome := brake.Outcome{
		Refused: status == Denied || status == NeedsApproval && !r.awaited(),
		Failed:  status == Failed || status == Timeout || status == OutOfMemory,
	}
	if outcome.Failed && settings.Repeats > 0 {
		// Not by its output, in which a time or an address would hide a loop.
		code := 0
		if r.result.ExitCode != nil {
			code = *r.result.ExitCode
		}
		outcome.Digest = sha256.Sum256(fmt.Appendln(nil, r.call, r.dir, r.task.details(), status, code))
	}
	if stop := r.session.brakes.Count(settings, time.Now(), outcome); stop != nil {
		r.note("%s", stop.Reason)
		r.session.recordEvent("paused", stop.Rule)
	}
}

// ReleaseBrakes ends a pause that the brakes began, in the session and its scopes, and
// reports whether there was one.
func (s *Session) ReleaseBrakes() bool {
	paused := s.brakes.Release()
	if paused {
		s.recordEvent("resumed", "")
	}
	for _, child := range s.children() {
		paused = child.ReleaseBrakes() || paused
	}
	return paused
}
