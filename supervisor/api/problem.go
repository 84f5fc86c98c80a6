package api

import (
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/published"
)

// A Code says what a client should do about a Problem. More may be added.
type Code string

const (
	// Invalid requests will never work as they are.
	Invalid Code = "invalid"
	// Unauthorized requests need a valid token.
	Unauthorized Code = "unauthorized"
	// Forbidden requests need another role, or the operator's leave.
	Forbidden Code = "forbidden"
	// NotFound is also the answer for another agent's session.
	NotFound Code = "not_found"
	// Conflict means that the state of things stands in the way.
	Conflict Code = "conflict"
	// Gone is for an expired session, and a result that was dropped.
	Gone Code = "gone"
	// TooLarge requests have a body past their route's limit.
	TooLarge Code = "too_large"
	// TooSlow requests did not arrive in time.
	TooSlow Code = "too_slow"
	// Busy requests did nothing, and may be sent again.
	Busy Code = "busy"
	// Stopping is Busy from a server that is shutting down.
	Stopping Code = "stopping"
	// Unavailable requests met a fault in a fleet, and may or may not have been done.
	Unavailable Code = "unavailable"
	// Internal is the server's fault.
	Internal Code = "internal"
)

// These reasons stand beside those of published artifacts. More may be added.
const (
	// Moving is for a session that is Busy while it passes from one process to another.
	Moving published.Reason = "moving"
	// NoFiles is for a session that is Gone but for its record, and can only be removed.
	NoFiles published.Reason = "no_files"
)

// A Problem is an error as the server reports it, in the form of RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Paths are those that kept an apply from being made.
	Paths []string `json:"paths,omitempty"`
	// Result is that of an upload or a download that failed.
	Result *supervisor.Result `json:"result,omitempty"`
	// Reason tells apart some Problems of one Code.
	Reason published.Reason `json:"reason,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }
