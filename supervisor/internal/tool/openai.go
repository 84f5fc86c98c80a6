package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// Commands is a shell_call or a local_shell_call: scripts that each get a shell of their own.
type Commands struct {
	Scripts []string
	// Timeout and MaxOutput are for all of them together, and zero when the call sets none.
	Timeout   time.Duration
	MaxOutput int
	// Dir is empty for the current folder. User is what the call asked for, and has no effect.
	Dir, User string
}

// Script is what the commands amount to. Were they only joined, a quote or a cd
// in one would change how the next is judged, and not how it runs.
func (c Commands) Script() string {
	if len(c.Scripts) == 1 {
		return c.Scripts[0]
	}
	lines := make([]string, len(c.Scripts))
	for i, script := range c.Scripts {
		lines[i] = Quote("bash", "-c", "--", script)
	}
	return strings.Join(lines, "\n")
}

// Quote writes a program and its arguments as a script.
func Quote(args ...string) string {
	call := policy.Call{Tool: "Bash", Args: args}.String()
	return call[len("Bash(") : len(call)-len(")")]
}

// As implements Native.
func (c Commands) As() (string, json.RawMessage) { return "Bash", bashInput(c.Script()) }

// With implements Native.
func (c Commands) With(input json.RawMessage) (Native, error) {
	in, err := parseAsBash(input)
	if in.Command != c.Script() {
		c.Scripts = []string{in.Command}
	}
	c.Timeout = cmp.Or(in.Timeout, c.Timeout)
	return c, err
}

func parseShellCall(decode decoder) (Native, error) {
	var in Commands
	err := decode(
		required("commands", textList(&in.Scripts, 100, noNUL)),
		optional("timeout_ms", milliseconds(&in.Timeout)),
		optional("max_output_length", count(&in.MaxOutput, "characters")),
	)
	if err == nil && len(in.Scripts) == 0 {
		err = errors.New("action.commands must have a command")
	}
	return in, err
}

// OutputLength returns the max_output_length of a shell_call's action, or zero.
func OutputLength(action json.RawMessage) (n int) {
	if raw := find(action, "max_output_length"); raw != "" && count(&n, "characters")([]byte(raw)) != nil {
		return 0
	}
	return n
}

func parseLocalShellCall(decode decoder) (Native, error) {
	var in Commands
	var args, env []string
	err := decode(
		optional("type", text(new(string), oneOf("exec"))),
		required("command", textList(&args, 10000, noNUL)),
		optional("env", environment(&env)),
		optional("timeout_ms", milliseconds(&in.Timeout)),
		optional("working_directory", text(&in.Dir, noNUL)),
		optional("user", text(&in.User)),
	)
	if err == nil && len(args) == 0 {
		err = errors.New("action.command must name a program")
	}
	if err != nil {
		return nil, err
	}
	// The variables are part of the script, so that rules see them.
	in.Scripts = []string{strings.Join(append(env, Quote(args...)), " ")}
	return in, nil
}

// environment takes an object of strings, and gives a shell's assignments.
func environment(to *[]string) setter {
	const most = 1000
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return func(raw []byte) error {
		if raw[0] != '{' {
			return wrongType("an object of strings", raw)
		}
		for m := range members(raw) {
			if len(*to) == most {
				return fmt.Errorf("must have at most %d variables", most)
			}
			if m.key == "" || !strings.Contains(letters, m.key[:1]) || strings.Trim(m.key, letters+"0123456789") != "" {
				return fmt.Errorf("has %.60q, which cannot name a variable", m.key)
			}
			var value string
			if err := longText(&value, noNUL)(m.value); err != nil {
				return fmt.Errorf("has %s, which %w", plain(m.key), err)
			}
			*to = append(*to, m.key+"="+Quote(value))
		}
		return nil
	}
}

func parsePatch(decode decoder) (Native, error) {
	var kind, path string
	var diff *string
	err := decode(
		required("type", text(&kind, oneOf("create_file", "update_file", "delete_file"))),
		required("path", text(&path, notEmpty, noNUL)),
		optional("diff", given(&diff, func(to *string) setter { return longText(to) })),
	)
	switch {
	case err != nil:
		return nil, err
	case kind == "delete_file":
		return File{sandbox.FileRequest{Delete: &sandbox.FileDelete{Path: path}}}, nil
	case diff == nil:
		return nil, fmt.Errorf("operation.diff is required by %s", kind)
	case kind == "update_file":
		return File{sandbox.FileRequest{Patch: &sandbox.FilePatch{Path: path, Diff: *diff}}}, nil
	}
	content, err := addedLines(*diff)
	return File{sandbox.FileRequest{Write: &sandbox.FileWrite{Path: path, Content: content}}}, err
}

// addedLines returns the file that a create_file's diff makes. Its lines end as the diff's do.
func addedLines(diff string) (string, error) {
	var content strings.Builder
	n := 0
	for line := range strings.Lines(diff) {
		n++
		text, added := strings.CutPrefix(line, "+")
		bare := strings.TrimRight(line, "\r\n")
		switch {
		case added:
			content.WriteString(text)
		case content.Len() == 0 && (bare == "*** Begin Patch" || strings.HasPrefix(bare, "*** Add File:") || strings.HasPrefix(bare, "@@")):
		case bare == "*** End Patch" || bare == "*** End of File":
		default:
			return "", fmt.Errorf(`operation.diff has %.100q as line %d, but each line of a new file must start with "+"`, bare, n)
		}
	}
	return content.String(), nil
}
