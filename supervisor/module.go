package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/interpreter"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// codeArgument stands for the code among an interpreter's arguments.
const codeArgument = "{code}"

func (r *run) wasm(ctx context.Context, in tool.Wasm) {
	r.command(ctx, Command{Args: append([]string{in.Module}, in.Args...), Stdin: strings.NewReader(in.Stdin)}, in.Timeout)
}

// interpret is RunCode in the wasm tier.
func (r *run) interpret(ctx context.Context, in tool.RunCode) {
	interpreter, err := r.interpreter(in.Language)
	if err != nil {
		r.fail(err)
		return
	}
	c := moduleCommand(in.Language, interpreter)
	if at := slices.Index(c.Args, codeArgument); at > 0 {
		c.Args[at] = in.Code
	} else {
		c.Stdin = strings.NewReader(in.Code)
	}
	r.command(ctx, c, in.Timeout)
}

// interpreter looks only at the ceiling and the file: a module's folders show
// the host's files, and a scope can only narrow.
func (r *run) interpreter(language string) (policy.Module, error) {
	known := []string{"javascript"}
	for _, registered := range r.policy.Wasm.Interpreters {
		if registered.Language == language {
			return registered.Module, nil
		}
		known = append(known, registered.Language)
	}
	if language == known[0] {
		path, err := interpreter.JavaScript()
		return policy.Module{Path: path}, err
	}
	slices.Sort(known)
	return policy.Module{}, fmt.Errorf("the wasm tier has no interpreter for %q, only for %s; the policy can register one under wasm.interpreters",
		language, strings.Join(slices.Compact(known), ", "))
}

func moduleCommand(name string, m policy.Module) Command {
	return Command{Args: append([]string{name}, m.Args...), module: &sandbox.Module{Path: m.Path, Folders: m.Folders}, Env: slices.Clone(m.Env)}
}

// declaredTask is callTask for a name that is no built-in tool's.
func declaredTask(unknown task, tools []policy.WasmTool) task {
	i := slices.IndexFunc(tools, func(t policy.WasmTool) bool { return t.Name == unknown.call.Tool })
	if i < 0 {
		var names []string
		for _, t := range tools {
			names = append(names, t.Name)
		}
		if names != nil {
			unknown.invalid = errors.Join(unknown.invalid, errors.New("the policy also declares "+strings.Join(names, ", ")))
		}
		return unknown
	}
	t, input := unknown, unknown.input()
	if len(input) == 0 {
		input = json.RawMessage("{}")
	}
	t.invalid, t.module = tools[i].Check(input), true
	t.rewrite = func(input json.RawMessage) task { return declaredTask(unknown.rewrite(input), tools) }
	t.do = func(ctx context.Context, r *run) {
		c := moduleCommand(tools[i].Name, tools[i].Module)
		c.Stdin = strings.NewReader(string(input) + "\n")
		r.command(ctx, c, 0)
	}
	return t
}
