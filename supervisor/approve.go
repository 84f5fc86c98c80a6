package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// An ApprovalRequest is a call that the policy wants a person to approve.
type ApprovalRequest struct {
	CallID string
	// Call and Input are what would run, after any hook has rewritten it.
	Call     policy.Call
	Input    json.RawMessage
	Decision policy.Decision
	// Digest is the same only for the same tool, input and current folder.
	Digest string
}

// An Outcome is how far an approval has come. Any but Granted keeps a call from running.
type Outcome string

// Expired means that no one answered in time, and not that anyone objects.
const (
	Pending Outcome = "pending"
	Granted Outcome = "granted"
	Refused Outcome = "denied"
	Expired Outcome = "expired"
)

// An ApprovalScope is what a grant covers.
type ApprovalScope string

// A grant holds for one call, for the same call all through the session, or by a new rule in the policy.
const (
	Once       ApprovalScope = "once"
	ForSession ApprovalScope = "session"
	ByRule     ApprovalScope = "rule"
)

// An Approval answers an ApprovalRequest.
type Approval struct {
	// ID names a stored approval.
	ID      string        `json:"id,omitempty"`
	Outcome Outcome       `json:"outcome"`
	Scope   ApprovalScope `json:"scope,omitempty"`
	// By names who answered, and Reason is in their words.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// step is how the audit log has it.
func (a Approval) step() audit.Approval {
	step := audit.Approval{ID: a.ID, Outcome: string(a.Outcome), Scope: string(a.Scope), By: a.By, Reason: a.Reason}
	if a.Outcome == Pending || a.Outcome == "" {
		step.Outcome = "requested"
	}
	return step
}

// A grant lasts through the attempts at one call.
type grant struct {
	digest   string
	approval Approval
}

// mayRun reports whether a call runs. It asks about one that the policy asks about.
func (r *run) mayRun(ctx context.Context) (bool, error) {
	if r.task.dryRun {
		return false, nil
	}
	ask := r.session.options.Approve
	if r.decision.Action != policy.Ask || ask == nil {
		return r.decision.Action == policy.Allow, nil
	}
	request := ApprovalRequest{CallID: r.task.id, Call: r.call, Input: r.task.input(), Decision: r.decision}
	if r.task.pin != nil {
		var err error
		if request.Input, err = r.task.pin(ctx, r); err != nil {
			return false, fmt.Errorf("the call did not run, as no one could be asked about it: %w", err)
		}
	}
	request.Digest = digest(request.Call, request.Input)
	if r.grant.digest != request.Digest {
		approval, err := ask(ctx, request)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return false, fmt.Errorf("the call did not run, as its approval failed: %w", err)
		}
		r.grant = grant{request.Digest, approval}
	}
	a := r.grant.approval
	r.result.Approval = &a
	if err := r.record(audit.Record{Approval: new(a.step())}); err != nil {
		return false, fmt.Errorf("the call did not run, as its approval could not be recorded: %w", err)
	}
	if a.Outcome != Granted {
		return false, nil
	}
	// A rule that was saved while the person thought it over holds.
	now, err := r.session.currentPolicy(ctx)
	if err == nil && now != r.policy {
		err = errStale
	}
	return true, err
}

// awaited reports a call that a person may yet allow, and so is right to be sent again.
func (r *run) awaited() bool {
	a := r.result.Approval
	return a != nil && a.Outcome == Pending && a.ID != ""
}

// digest leaves out a description, which changes nothing that a call does.
func digest(call policy.Call, input json.RawMessage) string {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.UseNumber()
	if decoder.Decode(&fields) == nil {
		if call.Tool == "Bash" || call.Tool == "RunCode" || call.Tool == "Wasm" {
			delete(fields, "description")
		}
		input, _ = json.Marshal(fields) // What was decoded encodes.
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v %q", call, input))
	return hex.EncodeToString(sum[:])
}

// unapproved says what became of a call that was asked about and does not run.
func unapproved(a *Approval) (Status, string) {
	switch {
	case a == nil:
		return NeedsApproval, "There is no one to ask, so the call did not run."
	case a.Outcome == Refused:
		reason := strings.TrimSuffix(": "+strings.TrimSuffix(a.Reason, "."), ": ")
		return Denied, "A person denied it" + reason + ". The call did not run."
	case a.Outcome == Expired:
		return NeedsApproval, "No one answered in time, so the call did not run. It was not denied: send it again to ask again."
	case a.ID == "":
		return NeedsApproval, "No one answered, so the call did not run."
	}
	return NeedsApproval, "The call did not run. Once a person has granted the approval " + a.ID + ", send the same call again."
}
