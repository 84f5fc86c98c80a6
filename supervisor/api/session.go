// Package api is the Go client of "cordon serve", and the types of its HTTP API.
package api

import (
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/vfs"
)

// A NewSession asks for a session. What it says can only narrow the server's policy.
type NewSession struct {
	spec.Session
	Terms
	Empty bool `json:"empty,omitempty" doc:"Asks for an empty workspace from a server that has a default one."`
}

// Terms name a session and bound its life. Zero leaves a bound to the server.
type Terms struct {
	Name          string `json:"name,omitempty" pattern:"^[A-Za-z0-9][A-Za-z0-9._-]*$" maxLength:"64" doc:"Stands for the id in every route. It is unique among its owner's sessions."`
	IdleTimeoutMS int64  `json:"idle_timeout_ms,omitempty" minimum:"0" maximum:"315360000000" doc:"After this long with no work, the session is suspended."`
	LifetimeMS    int64  `json:"lifetime_ms,omitempty" minimum:"0" maximum:"315360000000" doc:"After this long from now, the session expires."`
}

// A State is how far a session has come.
type State string

const (
	// Open sessions hold a sandbox, or start one for the next call.
	Open State = "open"
	// Suspended sessions have their files and no processes. A call opens one again.
	Suspended State = "suspended"
	// Expired sessions take no calls. Their changes can be reviewed and applied until RemoveAt.
	Expired State = "expired"
	// Halted sessions were killed. They can be reviewed, and take no calls until an admin revives them.
	Halted State = "killed"
)

// A Session is what the server knows of one.
type Session struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Owner is the name of the token that made it.
	Owner string `json:"owner"`
	State State  `json:"state" enum:"open,suspended,expired,killed"`
	// Killed is set in that state.
	Killed *Killed `json:"killed,omitempty"`
	// Parent is the session that it was forked from.
	Parent    string       `json:"parent,omitempty"`
	Workspace string       `json:"workspace,omitempty"`
	Mode      spec.Mode    `json:"mode,omitempty"`
	Tier      sandbox.Tier `json:"tier,omitempty"`
	// Start says how a new session came by its sandbox.
	Start supervisor.StartKind `json:"start,omitempty" enum:"pooled,restored,cold"`
	// Brief says that brief mode is on.
	Brief bool `json:"brief,omitempty"`

	IdleTimeoutMS int64     `json:"idle_timeout_ms"`
	CreatedAt     time.Time `json:"created_at"`
	UsedAt        time.Time `json:"used_at"`
	ExpiresAt     time.Time `json:"expires_at"`
	RemoveAt      time.Time `json:"remove_at"`
}

// A Kill asks that a session be stopped.
type Kill struct {
	Reason string `json:"reason,omitempty" maxLength:"2000" doc:"The agent is told this."`
}

// Killed says who stopped a session.
type Killed struct {
	// By is a token's name.
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// A Fork asks for a new session with a copy of another's changes.
type Fork struct {
	Terms
	Checkpoint string `json:"checkpoint,omitempty" maxLength:"256" doc:"A checkpoint's id or name. Without one, the workspace as it is now."`
	Scope      string `json:"scope,omitempty" maxLength:"262144" doc:"The text of a policy that the fork stays within, beside all of its parent's."`
}

// A Mode says what a session may change.
type Mode struct {
	Plan bool `json:"plan" doc:"The session or its policy is in plan mode."`
}

// A NewCheckpoint asks for a checkpoint.
type NewCheckpoint struct {
	Name string `json:"name,omitempty" maxLength:"256"`
}

// A Rollback names the state to go back to.
type Rollback struct {
	Checkpoint string `json:"checkpoint" minLength:"1" maxLength:"256" doc:"A checkpoint's id or name, or start for no changes at all."`
}

// A Repository is git's bookkeeping in a workspace, which its changes and its patch leave out.
type Repository struct {
	Changed bool `json:"changed" doc:"It has commits, branches or stashes that the host lacks."`
}

// An ApplyRequest asks that a session's changes be written to the host.
type ApplyRequest struct {
	Include  []string `json:"include,omitempty" maxItems:"1000" doc:"Paths to apply that would be held back, such as git hooks. For admins."`
	Reviewed string   `json:"reviewed,omitempty" maxLength:"100" doc:"The diff's ETag, which is its SHA-256 in hex. The session's processes are ended, and nothing is applied unless the diff is still that one."`
}

// Applied says what an Apply did.
type Applied struct {
	Changes []vfs.Change `json:"changes"`
	// Held lists the changed paths that were not applied.
	Held []string `json:"held,omitempty"`
	// Repository says that git's bookkeeping was written too.
	Repository bool `json:"repository,omitempty"`
}

// A List is the answer of every route that lists.
type List[T any] struct {
	Items []T `json:"items"`
}
