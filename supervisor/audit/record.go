package audit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/audit/internal/mask"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// Placeholder stands where a secret was.
const Placeholder = mask.Placeholder

// A Kind names the body that a Record has.
type Kind string

// The kinds of record.
const (
	KindCall       Kind = "call"
	KindResult     Kind = "result"
	KindApproval   Kind = "approval"
	KindConnection Kind = "connection"
	KindApply      Kind = "apply"
	KindPolicy     Kind = "policy"
	KindSession    Kind = "session"
)

// A Ref ties together the records of one call. A call's id cannot, since the
// caller may leave it out or repeat it.
type Ref string

// NewRef returns a Ref for one call. It is no secret.
func NewRef() Ref { return Ref(fmt.Sprintf("%016x", rand.Uint64())) }

// A Record is one event. It has exactly one body.
type Record struct {
	// Append sets Seq and Kind, and Time if it is zero.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`

	Session string `json:"session,omitempty" audit:"verbatim"`
	// Policy is the hash of the policy in force.
	Policy string `json:"policy,omitempty" audit:"verbatim"`
	CallID string `json:"call_id,omitempty"`
	// Ref is required with a Call or a Result.
	Ref Ref `json:"ref,omitempty"`

	Call         *Call         `json:"call,omitempty"`
	Result       *Result       `json:"result,omitempty"`
	Approval     *Approval     `json:"approval,omitempty"`
	Connection   *Connection   `json:"connection,omitempty"`
	Apply        *Apply        `json:"apply,omitempty"`
	PolicyChange *PolicyChange `json:"policy_change,omitempty"`
	SessionEvent *Session      `json:"session_event,omitempty"`

	// Append lists here the fields that it altered, such as "call.input.script":
	// those that held a secret, were too long, or were not UTF-8.
	Masked  []string `json:"masked,omitempty"`
	Cut     []string `json:"cut,omitempty"`
	NotUTF8 []string `json:"not_utf8,omitempty"`
}

// A Call is recorded before it runs.
type Call struct {
	// Input is what was classified.
	Input policy.Call `json:"input"`
	// Original is what was asked for, if a hook rewrote it.
	Original *policy.Call    `json:"original,omitempty"`
	Decision policy.Decision `json:"decision"`
	// By names what decided, if the policy's rules did not: "brake", "hook" or "scope".
	By string `json:"by,omitempty"`
	// Probe says that the call was only asked about.
	Probe bool `json:"probe,omitempty"`
}

// A Result is recorded before it is returned. A malformed call has only this,
// and an interrupted one lacks it.
type Result struct {
	Tool      string       `json:"tool"`
	Status    string       `json:"status" audit:"verbatim"`
	ExitCode  *int         `json:"exit_code,omitempty"`
	Tier      sandbox.Tier `json:"tier,omitempty"`
	WallMS    int64        `json:"wall_ms"`
	Artifacts int          `json:"artifacts,omitempty"`
	// Error is Cordon's own account of a fault, and never the call's output.
	Error string `json:"error,omitempty"`
}

// An Approval is a step in answering an "ask".
type Approval struct {
	ID string `json:"id,omitempty"`
	// Outcome is "requested", "granted", "denied" or "expired".
	Outcome string `json:"outcome" audit:"verbatim"`
	// Scope is "once", "session" or "rule".
	Scope  string `json:"scope,omitempty"`
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// A Connection is an attempt to reach a host. Its Record has the Ref of the
// call that made it, if that is known. One that is let through has a second
// record when it is Closed.
type Connection struct {
	Host   string        `json:"host"`
	Port   int           `json:"port"`
	Action policy.Action `json:"action"`
	Rule   string        `json:"rule,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// Count is how often the same refusal came in a moment, if more than once.
	Count int `json:"count,omitempty"`
	// Request is the method and path of one that was refused or failed.
	Request string `json:"request,omitempty"`
	Closed  bool   `json:"closed,omitempty"`
	// Address is what was dialled, and Failure why that came to nothing.
	Address  string `json:"address,omitempty"`
	Failure  string `json:"failure,omitempty"`
	Sent     int64  `json:"sent,omitempty"`
	Received int64  `json:"received,omitempty"`
}

// An Apply is a write of a session's changes to the host.
type Apply struct {
	Workspace string `json:"workspace"`
	Added     int    `json:"added"`
	Modified  int    `json:"modified"`
	Deleted   int    `json:"deleted"`
	// Paths were written, and Held were kept back. Append keeps the first of each.
	Paths []string `json:"paths,omitempty"`
	Held  []string `json:"held,omitempty"`
	Error string   `json:"error,omitempty"`
	// Recovered says that its process was killed, and a later one finished it. It has no counts and no session.
	Recovered bool `json:"recovered,omitempty"`
}

// A PolicyChange is an edit or a reload of a policy.
type PolicyChange struct {
	File    string `json:"file"`
	Summary string `json:"summary,omitempty"`
	Old     string `json:"old,omitempty" audit:"verbatim"`
	New     string `json:"new,omitempty" audit:"verbatim"`
	// Error is why the change was refused.
	Error string `json:"error,omitempty"`
}

// A Session is an event in a session's life.
type Session struct {
	// Event is "opened", "moved", "forwarded", "mode", "egress", "paused", "resumed", "suspended",
	// "reopened", "checkpoint", "checkpoint_removed", "rolled_back" or "forked".
	Event     string `json:"event" audit:"verbatim"`
	Workspace string `json:"workspace,omitempty"`
	Parent    string `json:"parent,omitempty" audit:"verbatim"`
	Detail    string `json:"detail,omitempty"`
	// With "opened", Tier, Mode and Image are what flags laid over the policy's file.
	// A replay lays them over the draft too.
	Tier  sandbox.Tier `json:"tier,omitempty"`
	Mode  policy.Mode  `json:"mode,omitempty"`
	Image string       `json:"image,omitempty"`
}

// kind returns the Kind of r's body.
func (r *Record) kind() (kind Kind, err error) {
	bodies := 0
	for _, body := range []struct {
		set  bool
		kind Kind
	}{
		{r.Call != nil, KindCall},
		{r.Result != nil, KindResult},
		{r.Approval != nil, KindApproval},
		{r.Connection != nil, KindConnection},
		{r.Apply != nil, KindApply},
		{r.PolicyChange != nil, KindPolicy},
		{r.SessionEvent != nil, KindSession},
	} {
		if body.set {
			kind = body.kind
			bodies++
		}
	}
	if bodies != 1 {
		return "", fmt.Errorf("an audit record needs exactly one body, and this has %d", bodies)
	}
	if r.Ref == "" && (kind == KindCall || kind == KindResult) {
		return "", errors.New("the audit records of a call and its result need the same Ref, from NewRef")
	}
	return kind, nil
}

// columns are what queries look at. They repeat parts of the hashed text, and
// Verify holds them to it.
type columns struct {
	seq, time                                int64
	kind, session, ref, tool, action, status string
}

func (r *Record) columns() columns {
	c := columns{seq: r.Seq, time: r.Time.UnixMicro(), kind: string(r.Kind), session: r.Session, ref: string(r.Ref)}
	switch {
	case r.Call != nil:
		c.tool, c.action = r.Call.Input.Tool, string(r.Call.Decision.Action)
	case r.Result != nil:
		c.tool, c.status = r.Result.Tool, r.Result.Status
	case r.Connection != nil:
		c.action = string(r.Connection.Action)
	case r.Approval != nil:
		c.status = r.Approval.Outcome
	}
	return c
}
