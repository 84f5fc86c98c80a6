package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/supervisor/published"
)

const (
	// loopReplies within loopSpan open a thread's breaker, and maxDenials in a row pause it.
	loopReplies = 3
	loopSpan    = 30 * time.Second
	maxDenials  = 3
)

// check is the first three gates, which are passed again at every stage.
func (t *turn) check(ctx context.Context) error {
	if t.armed.Err() != nil {
		return t.disarmed()
	}
	if killed, err := t.renew(ctx); err != nil {
		return err
	} else if killed {
		return &halt{stage: "armed", outcome: "killed", reason: "An admin has killed the watch's session. This waits until it is revived.", wait: retry}
	}
	mode, err := t.Client.Mode(ctx, t.session)
	if err != nil {
		return err
	}
	if fresh := t.state.once("plan", mode.Plan); mode.Plan {
		return &halt{stage: "plan mode", outcome: "held", reason: "The watch is in plan mode, and writes nothing until that ends.", wait: retry, quiet: !fresh}
	}
	return t.recheck(ctx)
}

// disarmed keeps a task that has begun, and one whose scan a later arming has overtaken.
func (t *turn) disarmed() error {
	h := &halt{stage: "armed", outcome: "notified", reason: "Automatic replies are off, so the watch has only notified.", quiet: true}
	if t.Begun || t.arming().Err() == nil {
		h.outcome, h.reason, h.wait, h.quiet = "held", "The watch was disarmed. It goes on with this once it is armed.", poll, false
	}
	return h
}

// recheck reads the thread again, and halts unless the hand-over is still the watch's to answer.
func (t *turn) recheck(ctx context.Context) error {
	thread, err := t.Client.Thread(ctx, t.Artifact, t.thread.ID)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(thread.Comments, func(c published.Comment) bool { return c.ID == t.Comment && c.HandOver != nil })
	if thread.ID != t.thread.ID || i < 0 {
		return fmt.Errorf("the thread %s came without the comment %s", t.thread.ID, t.Comment)
	}
	t.thread, t.now = thread, *thread.Comments[i].HandOver
	switch {
	case t.now.ID != t.ID || t.now.State == published.Superseded:
		return overtaken(published.SummonedAnew)
	case t.now.State == published.Withdrawn:
		return overtaken(published.TakenBack)
	case t.now.Claim != "" && t.now.Claim != t.name+"/"+t.state.Key:
		return overtaken(published.Duplicate)
	}
	return nil
}

// overtaken returns the halt for a hand-over that is no longer to be answered, or nil for any other reason.
func overtaken(why published.Reason) error {
	switch why {
	case published.SummonedAnew:
		return &halt{stage: "recheck", outcome: "summoned anew", reason: "A later hand-over has taken this one's place."}
	case published.TakenBack:
		return &halt{stage: "recheck", outcome: "withdrawn", reason: "The hand-over was withdrawn."}
	case published.Duplicate:
		return &halt{stage: "recheck", outcome: "answered by another", reason: "Another agent has taken it up."}
	}
	return nil
}

// conflict is overtaken for a write that was refused. A duplicate may be of the watch's own, which a kill had left on its way.
func (t *turn) conflict(ctx context.Context, why published.Reason) error {
	if why != published.Duplicate {
		return overtaken(why)
	}
	return cmp.Or(t.recheck(ctx), errors.New("an earlier write has arrived meanwhile"))
}

// passGates is the gates after check's. The turn counts once it is through.
func (t *turn) passGates(ctx context.Context) error {
	switch {
	case t.known.Looping:
		return &halt{stage: "breaker", outcome: "reply loop", wait: poll,
			reason: fmt.Sprintf("The thread has had %d automatic replies within %v. It gets no more until a person writes in it.", loopReplies, loopSpan)}
	case t.known.Denials.Reached(maxDenials):
		return &halt{stage: "breaker", outcome: "paused", wait: retry,
			reason: fmt.Sprintf("The policy has denied %d replies in a row. The thread is paused until a reply elsewhere on the artifact succeeds.", maxDenials)}
	}
	counts := t.Reply == nil && t.now.Version == 0 && t.Failures < maxFailures // Otherwise only posting is left of a turn that has counted.
	if counts {
		wait := t.state.Turns.Wait(t.Clock.Now(), time.Hour, t.Turns)
		if fresh := t.state.once("quota", wait > 0 || t.state.Told["quota"] && t.Held == "quota held"); wait > 0 {
			return &halt{stage: "quota", outcome: "held", wait: wait, quiet: !fresh,
				reason: fmt.Sprintf("The watch has taken its %d turns for the hour. The next is in %v.", t.Turns, wait.Round(time.Second))}
		}
	}
	if err := t.probe(ctx); err != nil || !counts {
		return err
	}
	t.Begun, t.Held = true, ""
	t.state.Turns.Add(t.Clock.Now())
	return t.state.save()
}

// probe asks what would become of an empty reply.
func (t *turn) probe(ctx context.Context) error {
	call := toolCall("Artifact", t.inThread("reply"))
	call.DryRun = true
	result, err := t.do(ctx, t.session, call)
	switch {
	case err != nil:
		return err
	case refusedByPolicy(result):
		return t.refused("probe", result)
	case result.Status != supervisor.OK || result.Decision == nil || result.Decision.Action != policy.Allow:
		return fmt.Errorf("the probe failed: %s", result.Content)
	}
	t.step("probe", "allow", "Every gate is open, and the policy allows a reply.", result.Decision.Rule)
	return nil
}

// refused ends a task whose reply the policy does not allow.
func (t *turn) refused(stage string, result supervisor.Result) error {
	if result.Status == supervisor.NeedsApproval {
		return &halt{stage: stage, outcome: "ask", reason: "The policy asks before a reply, so the watch has only notified.", detail: result.Decision.Reason}
	}
	switch result.Decision.Rule {
	case "mode":
		return fmt.Errorf("plan mode has begun: %s", result.Content)
	case "brakes.calls_per_hour", "brakes.denials", "brakes.repeats":
		return &halt{stage: stage, outcome: "braked", reason: "The policy's brakes hold the watch's session for now.", detail: result.Decision.Reason, wait: poll}
	}
	t.known.Denials.Count(true)
	return &halt{stage: stage, outcome: "deny", reason: "The policy denies a reply.", detail: result.Decision.Reason}
}
