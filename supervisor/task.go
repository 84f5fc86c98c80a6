package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A task is a call after validation.
type task struct {
	id              string
	call            policy.Call
	changes, dryRun bool
	tier            sandbox.Tier
	// module says that it runs in the wasm tier. asModule gives what a command is in a session of that tier.
	module   bool
	asModule func() task
	// inShell says that it waits for the persistent shell. It starts in the
	// session's first folder if afresh, and dir may lead on from there.
	inShell, afresh bool
	dir             string
	// live also receives the output.
	live *liveOutput
	// invalid is why the call cannot run. Otherwise do runs it.
	invalid error
	do      func(context.Context, *run)
	// input is the call's as a hook reads it, and rewrite gives the task with another.
	input   func() json.RawMessage
	rewrite func(json.RawMessage) task
	// pin, if set, gives the input for a person to approve, which says more than a hook's.
	pin func(context.Context, *run) (json.RawMessage, error)
}

func callTask(c Call) task {
	if c.Name == tool.MessageAlias {
		c.Name = tool.MessageTool
	}
	t := task{id: c.ID, call: policy.Call{Tool: c.Name}, changes: c.Changes, dryRun: c.DryRun, tier: c.Tier}
	t.live = newLiveOutput(c.Stdout, c.Stderr)
	if c.Type == tool.FunctionCall {
		if c.Input, t.invalid = tool.Arguments(c.Input); t.invalid != nil {
			return t
		}
	}
	t.input = func() json.RawMessage { return c.Input }
	t.rewrite = func(input json.RawMessage) task {
		c := c
		c.Input = input
		return callTask(c)
	}
	native, err := tool.ParseNative(c.Type, c.Name, c.Input)
	switch {
	case errors.Is(err, tool.ErrNotNative):
		t = builtinTask(t, c)
	case err != nil:
		t.invalid = err
	default:
		t = nativeTask(t, native)
	}
	if t.invalid == nil && c.Tier == sandbox.Wasm && !t.module && t.call.Tool != "RunCode" {
		t.invalid = fmt.Errorf("%s needs Linux, and cannot run in the %s tier", cmp.Or(c.Name, c.Type), c.Tier)
	}
	return t
}

func builtinTask(t task, c Call) task {
	input, err := tool.Parse(c.Name, c.Input)
	switch in := input.(type) {
	case tool.Bash:
		t.call.Script, t.do = in.Command, func(ctx context.Context, r *run) { r.bash(ctx, in) }
	case tool.RunCode:
		t.call.Language, t.call.Script, t.do = in.Language, in.Code, func(ctx context.Context, r *run) { r.runCode(ctx, in) }
	case tool.Wasm:
		t.call.Module, t.call.Args, t.module, t.do = in.Module, in.Args, true, func(ctx context.Context, r *run) { r.wasm(ctx, in) }
	case tool.File:
		t.call.Path, t.do = in.Path(), func(ctx context.Context, r *run) { r.file(ctx, in.Request) }
	case tool.ReadOutput:
		t.do = func(_ context.Context, r *run) { r.readOutput(in) }
	case tool.JobOutput:
		t.do = func(ctx context.Context, r *run) { r.jobOutput(ctx, in) }
	case tool.JobInput:
		t.call.Script, t.do = in.Text, func(_ context.Context, r *run) { r.jobInput(in) }
	case tool.JobKill:
		t.do = func(ctx context.Context, r *run) { r.jobKill(ctx, in) }
	case tool.Message:
		t.call.Args, t.do = in.Paths(), func(ctx context.Context, r *run) { r.message(ctx, in) }
	case tool.Artifact:
		t = artifactTask(t, in)
	default:
		t.invalid = err
	}
	return t
}

func commandTask(c Command) task {
	t := task{id: c.ID, call: policy.Call{Tool: c.Tool(), Script: c.Script}, dir: c.Dir, changes: c.Changes, dryRun: c.DryRun, invalid: c.check()}
	t.call.Terminal = c.Terminal != nil && t.call.Tool == "Bash"
	if len(c.Args) > 0 {
		t.call.Script, t.call.Args = "", c.Args
	}
	if strings.Contains(t.call.Script+c.Dir+strings.Join(c.Args, ""), "\x00") {
		t.invalid = errors.New("a command cannot contain a NUL byte")
	}
	t.do = func(ctx context.Context, r *run) { r.command(ctx, c, 0) }
	t.asModule = func() task { return moduleTask(c) }
	script := strings.TrimSuffix(strings.TrimPrefix(t.call.String(), "Bash("), ")")
	t.input = func() json.RawMessage {
		input, _ := json.Marshal(map[string]string{"command": script}) // Strings always encode.
		return input
	}
	if len(c.Env) > 0 {
		t.pin = func(context.Context, *run) (json.RawMessage, error) { return pinnedCommand(script, c.Env) }
	}
	t.rewrite = func(input json.RawMessage) task {
		parsed, err := tool.Parse("Bash", input)
		in, _ := parsed.(tool.Bash)
		c := c
		c.Args, c.Script = nil, in.Command
		rewritten := commandTask(c)
		rewritten.invalid = err
		rewritten.do = func(ctx context.Context, r *run) { r.command(ctx, c, in.Timeout) }
		return rewritten
	}
	return t
}

// pinnedCommand shows the variables too, since some change what a command does.
func pinnedCommand(script string, env []string) (json.RawMessage, error) {
	return json.Marshal(struct {
		Command string   `json:"command"`
		Env     []string `json:"env"`
	}{script, env})
}

// moduleTask is commandTask in the wasm tier.
func moduleTask(c Command) task {
	t := task{id: c.ID, call: policy.Call{Tool: "Wasm"}, changes: c.Changes, dryRun: c.DryRun, module: true}
	if len(c.Args) == 0 || c.Terminal != nil {
		t.invalid = errors.New("the wasm tier has no shell and no terminal: give it a module and its arguments, as in -- prog.wasm ARG")
		return t
	}
	t.call.Module, t.call.Args = cmp.Or(c.HostModule, c.Args[0]), c.Args[1:]
	if c.HostModule != "" {
		c.module = &sandbox.Module{Path: c.HostModule}
	}
	t.do = func(ctx context.Context, r *run) { r.command(ctx, c, 0) }
	t.input = func() json.RawMessage {
		input, _ := json.Marshal(struct { // Strings always encode.
			Module string   `json:"module"`
			Args   []string `json:"args"`
		}{t.call.Module, t.call.Args})
		return input
	}
	t.rewrite = func(input json.RawMessage) task {
		parsed, err := tool.Parse("Wasm", input)
		in, _ := parsed.(tool.Wasm)
		c := c
		if c.Args = append([]string{in.Module}, in.Args...); in.Module != c.HostModule {
			c.HostModule, c.module = "", nil
		}
		rewritten := moduleTask(c)
		rewritten.invalid = err
		return rewritten
	}
	return t
}

// runsCommand tells the tasks that start a workload from those that attend to files or earlier calls.
func (t task) runsCommand() bool {
	return t.call.Tool == "Bash" || t.call.Tool == "RunCode" || t.call.Tool == "Terminal"
}

// details is what tells two calls apart that the policy sees as one. A command's
// description does not.
func (t task) details() string {
	if t.runsCommand() {
		return t.call.Script
	}
	return string(t.input())
}
