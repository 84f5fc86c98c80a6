package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// workspaceDir is where the workspace shows in every sandbox.
const workspaceDir = "/workspace"

// A Call is all that a decision depends on, so that it can be made again later.
type Call struct {
	Tool string `json:"tool"`
	// Script is the command of Bash, or the code of RunCode.
	Script string `json:"script,omitempty"`
	// Args is a Bash call given as a program and arguments, which no shell reads, or
	// the arguments of a Module, or the files that SendUserMessage attaches, or the
	// action of Artifact with its artifact and thread, or where a Write moves its file to.
	Args []string `json:"args,omitempty"`
	// Terminal says that a command runs on one, and can be typed into.
	Terminal bool `json:"terminal,omitempty"`
	// Path is a file tool's file. For Glob and Grep it is the folder, and may be empty.
	Path     string `json:"path,omitempty"`
	Language string `json:"language,omitempty"`
	// Module is the path that a Wasm call runs.
	Module string `json:"module,omitempty"`
	// Dir is the current folder in the sandbox, by default /workspace.
	Dir string `json:"dir,omitempty"`
	// Roots are the other absolute paths at which the workspace shows. The first is its host path.
	Roots []string `json:"roots,omitempty"`
	// Home is what ~ stands for.
	Home string `json:"home,omitempty"`
}

// ParseCall reads a call written like a rule: Bash(git push), Read(.env),
// RunCode(python), Wasm(prog.wasm), Tool(Resize), or a tool's name alone.
func ParseCall(text string) (Call, error) {
	tool, inner, _, fault := splitRule(text)
	if fault != nil {
		return Call{}, fmt.Errorf("%.200q is not a call: %s", text, fault.Message)
	}
	call := Call{Tool: tool}
	switch {
	case tool == "Bash":
		call.Script = inner
	case tool == "RunCode":
		call.Language = cmp.Or(language(inner), inner)
	case tool == "Wasm":
		call.Module = inner
	case tool == artifactTool:
		call.Args = strings.Fields(inner)
	case tool == declared && inner != "":
		call.Tool = strings.TrimSpace(inner)
	case isFileTool(tool) || tool == uploadTool:
		call.Path = inner
	}
	if strings.TrimSpace(inner) == "" && (tool == "Bash" || tool == "Read" || tool == "Edit" || tool == "Write") {
		return Call{}, fmt.Errorf("%q is not a whole call; write it like Bash(git push) or Read(.env)", text)
	}
	return call, nil
}

// String writes the call as ParseCall reads it. The code of RunCode is left out.
func (c Call) String() string {
	inner := c.Path
	switch c.Kind() {
	case declared:
		return declared + "(" + c.Tool + ")"
	case "Wasm":
		inner = c.Module
	case "Bash":
		inner = c.source()
	case "RunCode":
		inner = c.Language
	case artifactTool:
		inner = strings.Join(c.Args, " ")
	}
	if inner == "" {
		return c.Tool
	}
	return c.Tool + "(" + inner + ")"
}

// Kind is the tool as rules and hooks name it: "Tool" for any that is not built in.
func (c Call) Kind() string {
	if c.Tool != "" && !slices.Contains(toolNames, c.Tool) {
		return declared
	}
	return c.Tool
}

// runsModules reports whether a kind of tool is always in the wasm tier.
func runsModules(kind string) bool { return kind == "Wasm" || kind == declared }

// source is the script that the call amounts to.
func (c Call) source() string {
	if len(c.Args) == 0 {
		return c.Script
	}
	const keywords = "if then else elif fi for while until do done case esac select function time coproc let"
	words := make([]string, len(c.Args))
	for i, arg := range c.Args {
		special := func(r rune) bool {
			return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,+@%=", r)
		}
		// As a first word, a shell would take these for an assignment or a keyword.
		grammar := i == 0 && (strings.Contains(arg, "=") || slices.Contains(strings.Fields(keywords), arg))
		if arg == "" || grammar || strings.ContainsFunc(arg, special) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words[i] = arg
	}
	return strings.Join(words, " ")
}

func (c Call) isShell() bool {
	return c.Tool == "Bash" || c.Tool == "RunCode" && (language(c.Language) == "bash" || language(c.Language) == "sh")
}

func (c Call) dir() string {
	if path.IsAbs(c.Dir) {
		return path.Clean(c.Dir)
	}
	return path.Join(workspaceDir, c.Dir)
}

// home is never empty, so that ~ in a call meets ~ in a rule.
func (c Call) home() string { return cmp.Or(c.Home, "/~") }

func isFileTool(tool string) bool {
	return tool == "Read" || tool == "Edit" || tool == "Write" || tool == "Glob" || tool == "Grep"
}

// isFollowUp reports whether a tool only attends to what an earlier call began.
func isFollowUp(tool string) bool {
	return tool == "JobOutput" || tool == "JobKill" || tool == "ReadOutput"
}
