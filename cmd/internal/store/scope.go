package store

import "errors"

// ErrNotHeld is for a write that only a session's holder may make, from a replica that no longer is.
var ErrNotHeld = errors.New("the session has passed to another worker")

// A scope is the rows that a write may read and change. Replicas put the writes of one scope
// in order, and those of different scopes need none. A store that is no replica ignores it.
type scope struct {
	name string
	kind Kind
	// holder says that only the holder of the session, whose id is the name, may write.
	holder bool
}

// The scopes that are neither a session's nor an artifact's. No id is so short.
var (
	ofTokens   = scope{name: "tokens", kind: Shared}
	ofPolicy   = scope{name: "policy", kind: Shared}
	ofReceived = scope{name: "received", kind: Private}
)

// of is for a write that every worker must know of, to a session or a published artifact.
func of(id string) scope { return scope{name: id, kind: Shared} }

// inside is for a write to a session's transcript.
func inside(session string) scope { return scope{name: session, kind: Private} }

// endOf is for the write that removes it.
func endOf(id string) scope { return scope{name: id, kind: Last} }

func (s scope) asHolder() scope {
	s.holder = true
	return s
}
