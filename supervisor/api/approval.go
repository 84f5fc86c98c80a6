package api

import (
	"encoding/json"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// An ApprovalRecord is a question for a person, and what became of it. It is
// about a call or, if Host is set, a connection.
type ApprovalRecord struct {
	ID      string             `json:"id"`
	Session string             `json:"session"`
	State   supervisor.Outcome `json:"state" enum:"pending,granted,denied,expired"`
	// Summary is the call as a rule would name it, or the host and port.
	Summary string `json:"summary"`
	CallID  string `json:"call_id,omitempty"`
	// Call and Input are exactly what would run, but that a file's text of over 256 KiB
	// is cut, with a mark. A list leaves them out if they are long.
	Call     *policy.Call     `json:"call,omitempty"`
	Input    json.RawMessage  `json:"input,omitempty"`
	Decision *policy.Decision `json:"decision,omitempty"`
	Host     string           `json:"host,omitempty"`
	Port     int              `json:"port,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt ends a question that has no answer, and a single grant that no call has used.
	ExpiresAt time.Time `json:"expires_at"`

	Scope  supervisor.ApprovalScope `json:"scope,omitempty"`
	By     string                   `json:"by,omitempty"`
	Reason string                   `json:"reason,omitempty"`
	// Rule is what a grant added to the policy.
	Rule string `json:"rule,omitempty"`
	// Used says that a call has been given the answer, or that a rule stands for it.
	Used bool `json:"used,omitempty"`
}

// A Grant allows what an approval asks about.
type Grant struct {
	Scope  supervisor.ApprovalScope `json:"scope,omitempty" enum:"once,session,rule" doc:"By default once."`
	Reason string                   `json:"reason,omitempty" maxLength:"2000"`
}

// A Denial refuses it.
type Denial struct {
	Reason string `json:"reason,omitempty" maxLength:"2000" doc:"The model is told this."`
}
