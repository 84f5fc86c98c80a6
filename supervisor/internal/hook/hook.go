// Package hook shows a call to a program on the host, in the form of Claude
// Code's PreToolUse hooks.
package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const (
	defaultTimeout = 10 * time.Second
	// refusal is the exit status with which a hook denies, giving its reason on standard error.
	refusal   = 2
	maxReason = 2000
)

// An Event is what a hook reads.
type Event struct {
	Name    string          `json:"hook_event_name"`
	Session string          `json:"session_id"`
	Dir     string          `json:"cwd"`
	Mode    string          `json:"permission_mode"`
	Tool    string          `json:"tool_name"`
	Input   json.RawMessage `json:"tool_input"`
	CallID  string          `json:"tool_use_id"`
	// DryRun says that the call will not run, whatever the answer.
	DryRun bool `json:"dry_run"`
}

// An Answer can make a decision stricter, and never laxer.
type Answer struct {
	// Action is Allow if the hook has no objection.
	Action policy.Action
	Reason string
	// Input, if set, replaces the call's.
	Input json.RawMessage
	// Context is for the model.
	Context string
}

// Ask runs a hook in dir, with search as its PATH. Any failure is an error,
// which must deny the call.
func Ask(ctx context.Context, h policy.Hook, dir string, search []string, event Event) (Answer, error) {
	event.Name = "PreToolUse"
	input, err := json.Marshal(event)
	if err != nil || len(h.Command) == 0 {
		return Answer{}, cmp.Or(err, errors.New("it names no program"))
	}
	timeout := cmp.Or(h.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not end in %v", timeout))
	defer cancel()
	stdout, stderr := &head{room: tool.MaxCall}, &head{room: maxReason}
	program, err := find(h.Command[0], search)
	if err != nil {
		return Answer{}, err
	}
	cmd := exec.CommandContext(ctx, program, h.Command[1:]...)
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(search, ":"))
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, bytes.NewReader(input), stdout, stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	words := strings.TrimSpace(stderr.kept.String())
	switch {
	case ctx.Err() != nil:
		return Answer{}, context.Cause(ctx)
	case cmd.ProcessState.ExitCode() == refusal:
		return Answer{Action: policy.Deny, Reason: words}, nil
	// A child that it left in the background may hold its output open.
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return Answer{}, fmt.Errorf("%w%s", err, strings.TrimSuffix(": "+words, ": "))
	case stdout.cut:
		return Answer{}, fmt.Errorf("it printed more than %d MiB", tool.MaxCall>>20)
	}
	return parse(stdout.kept.Bytes())
}

func find(program string, search []string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	for _, dir := range search {
		if path, err := exec.LookPath(dir + "/" + program); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH, outside the workspace", program)
}

// reply has Claude Code's present form, and its older ways to refuse.
type reply struct {
	Specific struct {
		Event    string          `json:"hookEventName"`
		Decision string          `json:"permissionDecision"`
		Reason   string          `json:"permissionDecisionReason"`
		Input    json.RawMessage `json:"updatedInput"`
		Context  string          `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
	Decision   string `json:"decision"`
	Reason     string `json:"reason"`
	Continue   *bool  `json:"continue"`
	StopReason string `json:"stopReason"`
	Message    string `json:"systemMessage"`
	Quiet      bool   `json:"suppressOutput"`
}

// parse is strict, since a refusal that is misspelt must not pass for consent.
func parse(output []byte) (Answer, error) {
	var r reply
	if output = bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\ufeff"))); len(output) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(output))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&r)
		if err == nil && decoder.InputOffset() < int64(len(output)) {
			err = errors.New("more follows it")
		}
		if err != nil {
			return Answer{}, fmt.Errorf(`it must print nothing, or one object like {"hookSpecificOutput": {"permissionDecision": "deny"}}: %w`, err)
		}
	}
	a := Answer{
		Action: policy.Allow, Reason: fmt.Sprintf("%.*s", maxReason, cmp.Or(r.Specific.Reason, r.Reason, r.StopReason)),
		Context: fmt.Sprintf("%.*s", maxReason, r.Specific.Context),
	}
	if string(r.Specific.Input) != "null" {
		a.Input = r.Specific.Input
	}
	for _, decision := range []string{r.Specific.Decision, r.Decision} {
		switch decision {
		case "", "allow", "approve":
		case "ask", "defer":
			if a.Action == policy.Allow {
				a.Action = policy.Ask
			}
		case "deny", "block":
			a.Action = policy.Deny
		default:
			return Answer{}, fmt.Errorf("its decision is %.50q, and must be allow, ask or deny", decision)
		}
	}
	if r.Continue != nil && !*r.Continue {
		a.Action = policy.Deny
	}
	return a, nil
}

// A head keeps the first bytes written to it.
type head struct {
	kept bytes.Buffer
	room int
	cut  bool
}

func (h *head) Write(p []byte) (int, error) {
	n := min(len(p), h.room-h.kept.Len())
	h.kept.Write(p[:n])
	h.cut = h.cut || n < len(p)
	return len(p), nil
}
