package supervisor

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
)

// A Call is one use of a tool. A model's tool_use block decodes into it.
type Call struct {
	ID string `json:"id"`
	// Name is Bash, Read, Write, Edit, Glob, Grep, RunCode, Wasm, ReadOutput,
	// JobOutput, JobKill, or a tool that the policy declares.
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
	// Changes asks for the workspace's changes in the result.
	Changes bool `json:"changes,omitempty"`
	// Tier, if it is stronger than the session's, moves the session there first.
	// RunCode may also ask for the wasm tier, which moves nothing.
	Tier sandbox.Tier `json:"tier,omitempty"`
	// DryRun asks only for the decision. Hooks are asked too, and no brake counts it.
	DryRun bool `json:"dry_run,omitempty"`
}

// A CallReader reads calls as JSON lines.
type CallReader struct{ lines *tool.Lines }

// A MalformedError describes a line that is no call. The next line may be one.
type MalformedError struct {
	// ID is the call's, if it could be read.
	ID  string
	Err error
}

func (e *MalformedError) Error() string { return e.Err.Error() }
func (e *MalformedError) Unwrap() error { return e.Err }

// NewCallReader reads from r, which may be UTF-8 or, with a byte order mark, UTF-16.
func NewCallReader(r io.Reader) *CallReader { return &CallReader{tool.NewLines(r)} }

// Next returns the next call, a *MalformedError, or io.EOF at the end.
func (r *CallReader) Next() (Call, error) {
	line, err := r.lines.Next()
	if long, ok := errors.AsType[*tool.TooLongError](err); ok {
		return Call{}, &MalformedError{long.ID, err}
	} else if err != nil {
		return Call{}, err
	}
	e, err := tool.ParseEnvelope(line)
	if err != nil {
		return Call{}, &MalformedError{e.ID, err}
	}
	return Call{ID: e.ID, Name: e.Name, Input: e.Input, Changes: e.Changes, Tier: sandbox.Tier(e.Tier), DryRun: e.DryRun}, nil
}
