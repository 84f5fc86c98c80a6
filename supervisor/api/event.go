package api

import "time"

// An Event says that something has changed. Its ids say where to read what.
type Event struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	// Type is a thing and what became of it, such as session.suspended,
	// call.finished or approval.pending. More may be added.
	// Those of policy and published have no Session.
	Type     string `json:"type"`
	Session  string `json:"session"`
	Call     string `json:"call,omitempty"`
	Approval string `json:"approval,omitempty"`
	// Artifact is a published one.
	Artifact string `json:"artifact,omitempty"`
	Thread   string `json:"thread,omitempty"`
}
