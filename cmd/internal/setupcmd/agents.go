package setupcmd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/hookcmd"
)

type hookGroup struct {
	Matcher string `json:"matcher,omitempty"`
	Hooks   []hook `json:"hooks"`
}

type hook struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Seconds int    `json:"timeout"`
}

type server struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

// A document holds the keys of Claude Code's settings and of an mcp.json.
type document struct {
	Hooks       map[string][]hookGroup `json:"hooks,omitempty"`
	Servers     map[string]server      `json:"mcpServers,omitempty"`
	Permissions map[string][]string    `json:"permissions,omitempty"`
}

func (d document) with(notes ...string) (config, error) {
	var text strings.Builder
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	err := out.Encode(d)
	return config{text.String(), notes}, err
}

func claudeHook(s setup) (config, error) {
	// If cordon is missing or is killed, any status but 2 would let the call through.
	command := cli.ShellJoin(slices.Concat([]string{s.cordon, "hook"}, s.flags)...) + " || exit 2"
	wait := hookcmd.Patience + time.Minute
	group := hookGroup{hookcmd.Matcher, []hook{{"command", command, int(wait.Seconds())}}}
	return document{Hooks: map[string][]hookGroup{"PreToolUse": {group}}}.with(
		"Merge this into .claude/settings.local.json for one project, or ~/.claude/settings.json for all, and restart Claude Code.",
		"Commands then run in a sandbox that writes through to the project. Cordon's policy decides which run: Claude Code no longer asks about each.",
		"In that sandbox, path rules cover the files that exist when a command starts, and .claude is read-only.",
		"Not covered: file tools run on the host, under the policy's path rules; WebFetch, MCP servers, other hooks and your own ! commands are untouched. "+
			"With --mcp, the file tools are in the sandbox too.")
}

// server refuses what the agent would take for a variable, for which neither format has an escape.
func (s setup) server() (server, error) {
	for _, word := range append([]string{s.cordon}, s.flags...) {
		if strings.Contains(word, "${") {
			return server{}, fmt.Errorf("the agent would replace the ${…} in %q; use a path or a value without it", word)
		}
	}
	return server{Type: "stdio", Command: s.cordon, Args: append([]string{"mcp"}, s.flags...)}, nil
}

func claudeServer(s setup) (config, error) {
	cordon, err := s.server()
	if err != nil {
		return config{}, err
	}
	// Claude Code has dropped MultiEdit, and warns of a rule that names it.
	builtIn := slices.DeleteFunc(strings.Split(hookcmd.Matcher, "|"), func(tool string) bool { return tool == "MultiEdit" })
	hooks := map[string][]hookGroup{}
	if s.brief {
		hooks["Stop"] = []hookGroup{{Hooks: []hook{{"command", cli.ShellJoin(s.cordon, "hook"), int((hookcmd.Patience + time.Minute).Seconds())}}}}
	}
	return document{
		Hooks:       hooks,
		Servers:     map[string]server{"cordon": cordon},
		Permissions: map[string][]string{"allow": {"mcp__cordon"}, "deny": builtIn},
	}.with(
		"Save this as FILE, outside the project, and start: claude --mcp-config FILE --settings FILE",
		`To keep it, merge "mcpServers" into the project's .mcp.json, and the rest into .claude/settings.json.`,
		s.aboutChanges(),
		"Not covered: WebFetch, other MCP servers, hooks, @-mentions of files and your own ! commands.")
}

func cursor(s setup) (config, error) {
	cordon, err := s.server()
	if err != nil {
		return config{}, err
	}
	// Cursor does not promise to start a server in the project.
	if s.session.Workspace == "" && !slices.Contains(s.flags, "--empty") {
		cordon.Args = append(cordon.Args, "--workspace=${workspaceFolder}")
	}
	cordon.Env = map[string]string{}
	for _, name := range s.variables {
		cordon.Env[name] = "${env:" + name + "}"
	}
	return document{Servers: map[string]server{"cordon": cordon}}.with(
		"Merge this into the project's .cursor/mcp.json.",
		s.aboutChanges(),
		"Not covered: Cursor's own terminal and file tools stay on the host, and this file cannot turn them off. Tell the agent, in a rule, to use Cordon's.")
}

func codex(s setup) (config, error) { //nolint:unparam // The other agents can fail.
	// Codex gives a server few variables but those named. These say where Cordon's state and policy are.
	variables := slices.Concat([]string{"CORDON_HOME", "CORDON_IMAGES", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"}, s.variables)
	// Codex gives up on a call after a minute, unless it is told to wait for Cordon's own limit.
	wait := max(s.longest, 10*time.Minute) + time.Minute
	text := fmt.Sprintf("\n[mcp_servers.cordon]\ncommand = %s\nargs = [%s]\nenv_vars = [%s]\ntool_timeout_sec = %d\n",
		toml(s.cordon), toml(append([]string{"mcp"}, s.flags...)...), toml(variables...), int(wait.Seconds()))
	return config{text, []string{
		"Add this to ~/.codex/config.toml, or to a trusted project's .codex/config.toml.",
		s.aboutChanges(),
		"Not covered: Codex's own shell and apply_patch stay on the host. To leave it Cordon's tools, start: codex --disable shell_tool --disable view_image --sandbox read-only",
	}}, nil
}

// toml writes strings with commas between them.
func toml(texts ...string) string {
	var b strings.Builder
	for i, text := range texts {
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteByte('"')
		for _, r := range text {
			switch {
			case r == '"' || r == '\\':
				b.WriteString(`\` + string(r))
			case r < ' ' || r == 0x7f:
				fmt.Fprintf(&b, `\u%04X`, r)
			default:
				b.WriteRune(r)
			}
		}
		b.WriteByte('"')
	}
	return b.String()
}
