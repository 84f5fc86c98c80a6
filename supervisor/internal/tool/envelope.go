// Package tool decodes and validates tool calls. Its errors are for the model
// that made the call: each names the field at fault and what belongs there.
package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// MaxCall is the most bytes that one call may have, as JSON.
const MaxCall = 16 << 20

// An Envelope is a call whose input has not been decoded yet.
type Envelope struct {
	ID, Name string
	// Input is part of the line that was parsed. It is nil when absent.
	Input json.RawMessage
	// Changes asks for the workspace's changes in the result.
	Changes bool
	// Tier is the weakest that the call may run in.
	Tier   string
	DryRun bool
}

// ParseEnvelope decodes {"id", "name", "input", "changes", "tier", "dry_run"}.
// It ignores other keys, so a model's tool_use block is accepted as it is. With an error it still
// returns the ID if that could be read, so that the answer can carry it.
func ParseEnvelope(line []byte) (Envelope, error) {
	if len(line) > MaxCall {
		return Envelope{ID: findID(line)}, tooLong(line[:MaxCall])
	}
	e, err := parseEnvelope(line)
	if err != nil {
		return Envelope{ID: findID(line), Name: e.Name}, err
	}
	return e, nil
}

func parseEnvelope(line []byte) (Envelope, error) {
	var e Envelope
	if err := checkObject("the call", line); err != nil {
		return e, err
	}
	fields := []field{
		{name: "id", set: identifier(&e.ID)},
		{name: "name", set: text(&e.Name)},
		{name: "input", set: func(raw []byte) error { e.Input = raw; return nil }},
		{name: "changes", set: boolean(&e.Changes)},
		{name: "tier", set: text(&e.Tier)},
		{name: "dry_run", set: boolean(&e.DryRun)},
	}
	var first error
	for m := range members(line) {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == m.key }); i >= 0 {
			first = cmp.Or(first, fields[i].take("", m.value))
		}
	}
	if first == nil && e.Name == "" {
		first = errors.New(`name is required, as in {"name": "Bash", "input": {"command": "ls"}}`)
	}
	return e, first
}

// findID returns the ID of a call that may be malformed or incomplete.
func findID(line []byte) string {
	for m := range members(line) {
		var id string
		if m.key == "id" && !m.cut && json.Valid(m.value) && identifier(&id)(m.value) == nil {
			return id
		}
	}
	return ""
}

// A TooLongError describes a call of more than MaxCall bytes.
type TooLongError struct {
	// ID is the call's, if it came before the limit.
	ID string
	// Field is where the limit was reached, such as "input.content", if known.
	Field string
}

func (e *TooLongError) Error() string {
	if e.Field == "" {
		return fmt.Sprintf("the call is too large: the limit is %d MiB", MaxCall>>20)
	}
	return fmt.Sprintf("%s is too large: the limit for a call is %d MiB; send it in parts", e.Field, MaxCall>>20)
}

// tooLong describes a call from the part of it that is within the limit.
func tooLong(start []byte) *TooLongError {
	e := &TooLongError{ID: findID(start)}
	if outer, ok := cutMember(start); ok {
		e.Field = plain(outer.key)
		if inner, ok := cutMember(outer.value); ok {
			e.Field += "." + plain(inner.key)
		}
	}
	return e
}

func cutMember(object []byte) (member, bool) {
	for m := range members(object) {
		if m.cut {
			return m, true
		}
	}
	return member{}, false
}
