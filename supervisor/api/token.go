package api

import "time"

// A Role is what a token may do. Any value but these may do nothing.
type Role string

const (
	// Agent makes sessions, and sees and uses its own.
	Agent Role = "agent"
	// Viewer reads what the server has recorded, and changes nothing.
	Viewer Role = "viewer"
	// Commenter reads published artifacts and comments on them, and sees nothing else.
	Commenter Role = "commenter"
	// Admin does all that, answers approvals, edits the policy and issues tokens.
	Admin Role = "admin"
)

// A NewToken asks for a token.
type NewToken struct {
	Name       string `json:"name" pattern:"^[A-Za-z0-9][A-Za-z0-9._-]*$" maxLength:"64" doc:"Sessions belong to the name, so a token that replaces another of the same name has its sessions."`
	Role       Role   `json:"role" enum:"agent,commenter,viewer,admin"`
	LifetimeMS int64  `json:"lifetime_ms,omitempty" minimum:"0" maximum:"315360000000" doc:"Without it, the token does not expire."`
	E2B        bool   `json:"e2b,omitempty" doc:"Gives the secret the form that E2B's SDKs accept."`
}

// A Token lets a client in.
type Token struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role" enum:"agent,commenter,viewer,admin"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Secret is given once, when the token is made. The server keeps only a hash.
	Secret string `json:"secret,omitempty"`
}

// Info describes the server to one client.
type Info struct {
	Version string `json:"version"`
	// Name and Role are the client's token's.
	Name string `json:"name"`
	Role Role   `json:"role" enum:"agent,commenter,viewer,admin"`
	// Workspace is the folder of a session that names none.
	Workspace string  `json:"workspace,omitempty"`
	Shares    []Share `json:"shares"`
}

// A Share is a host folder that agents may be shown.
type Share struct {
	Path string `json:"path"`
	// Writable lets them apply changes to it, and write through.
	Writable bool `json:"writable,omitempty"`
}
