package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/internal/hook"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// hookRule is the Rule of a decision that a hook made.
const hookRule = "hook"

// consultHooks shows a call that the rules have not denied to each hook, the
// outermost policy's last, so that they see what will run.
func (r *run) consultHooks(ctx context.Context) {
	var objection *policy.Decision
	for _, layer := range slices.Backward(r.policy.Layers()) {
		for _, h := range layer.Hooks {
			if len(h.Tools) > 0 && !slices.Contains(h.Tools, r.task.call.Kind()) {
				continue
			}
			name := fmt.Sprintf("The hook %q", strings.Join(h.Command, " "))
			action, reason := r.consult(ctx, h, hookDir(layer), name)
			if action == policy.Deny || action == policy.Ask && objection == nil {
				objection = &policy.Decision{Action: action, Rule: hookRule, Reason: reason, File: layer.File, Line: h.Line}
			}
			if action == policy.Deny {
				r.overrule(*objection)
			}
			if r.decision.Action == policy.Deny {
				return
			}
		}
	}
	if objection != nil && r.decision.Action == policy.Allow {
		r.overrule(*objection)
	}
}

func (r *run) consult(ctx context.Context, h policy.Hook, dir, name string) (policy.Action, string) {
	mode := "default"
	if r.policy.Settings.Mode == policy.Plan {
		mode = string(policy.Plan)
	}
	answer, err := hook.Ask(ctx, h, dir, r.session.hookSearchPath(), hook.Event{
		Session: r.session.ID(), Dir: r.dir, Mode: mode, Tool: r.task.call.Tool, Input: r.task.input(), CallID: r.task.id, DryRun: r.task.dryRun,
	})
	if err != nil {
		return policy.Deny, fmt.Sprintf("%s failed, which denies the call: %v. Tell the policy's admin.", name, err)
	}
	if answer.Context != "" {
		r.note("%s adds: %s", name, answer.Context)
	}
	reason := strings.TrimSuffix(": "+strings.TrimSuffix(answer.Reason, "."), ": ") + "."
	if answer.Action == policy.Deny {
		return policy.Deny, name + " denies the call" + reason
	}
	if answer.Input != nil {
		rewritten := r.task.rewrite(answer.Input)
		if rewritten.invalid != nil {
			return policy.Deny, fmt.Sprintf("%s failed, which denies the call: what it rewrote it to is not valid: %v", name, rewritten.invalid)
		}
		if r.original == nil {
			r.original = new(r.call)
		}
		r.task = rewritten
		r.classify()
		r.note("%s rewrote the call to %.500s.", name, r.call)
	}
	return answer.Action, name + " asks before the call" + reason
}
