package policycmd

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A conversion is another program's settings in Cordon's terms.
type conversion struct {
	// standing is the default action, and implied what the other program allows without a rule.
	standing policy.Action
	plan     bool
	implied  []policy.Rule

	rules []policy.Rule
	hosts map[policy.Action][]string

	// lost holds restrictions that were not carried over, and notes all other differences.
	lost, notes []string
	faults      []error

	// ownSettings says that the file is ~/.claude's, from which its /paths start.
	ownSettings bool
}

// A section is an object of the settings. Keys are taken out as they are read,
// so that what remains has no equivalent.
type section struct {
	name string
	keys map[string]any
}

func take[T any](c *conversion, s section, key, want string) T {
	raw := s.keys[key]
	delete(s.keys, key)
	value, ok := raw.(T)
	if !ok && raw != nil {
		c.faults = append(c.faults, fmt.Errorf("%s%s must be %s", s.name, key, want))
	}
	return value
}

func (c *conversion) section(s section, key string) section {
	return section{s.name + key + ".", take[map[string]any](c, s, key, "an object")}
}

func (c *conversion) list(s section, key string) (items []string) {
	for _, raw := range take[[]any](c, s, key, "a list of strings") {
		item, ok := raw.(string)
		if !ok {
			c.faults = append(c.faults, fmt.Errorf("%s%s must be a list of strings", s.name, key))
		}
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// rest names keys and never their values, which may be credentials.
func (c *conversion) rest(s section) {
	var ignored []string
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		restricts := slices.ContainsFunc([]string{"deny", "block", "credential"}, func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
		switch fmt.Sprint(s.keys[key]) {
		case "[]", "map[]", "false", "<nil>":
		default:
			if restricts {
				c.lose("%s%s: it has no equivalent", s.name, key)
			} else if key != "$schema" {
				ignored = append(ignored, s.name+key)
			}
		}
	}
	if len(ignored) > 0 {
		c.note("%s: no equivalent", strings.Join(ignored, ", "))
	}
}

func (c *conversion) lose(format string, args ...any) {
	c.lost = append(c.lost, fmt.Sprintf(format, args...))
}

func (c *conversion) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// skip records what was left out, which for an allow is the safe side.
func (c *conversion) skip(action policy.Action, what string, why any) {
	if action == policy.Allow {
		c.note("allow %s: left out; %v", what, why)
	} else {
		c.lose("%s %s: %v", action, what, why)
	}
}

func convert(settings map[string]any, ownSettings bool) (*conversion, error) {
	c := &conversion{hosts: map[policy.Action][]string{}, ownSettings: ownSettings}
	top := section{"", settings}
	has := func(key string) bool { return settings[key] != nil }
	switch {
	case has("permissions") || has("sandbox") || has("hooks"):
		c.claudeCode(top)
	case has("network") || has("filesystem"):
		c.standing = policy.Allow
		c.sandbox(top, false)
	default:
		return nil, errors.New(`it has neither Claude Code's "permissions" or "sandbox", nor sandbox-runtime's "network" or "filesystem"`)
	}
	return c, errors.Join(c.faults...)
}

func (c *conversion) claudeCode(top section) {
	permissions := c.section(top, "permissions")
	c.claudeMode(permissions)
	rules := map[policy.Action][]string{}
	for _, action := range []policy.Action{policy.Deny, policy.Ask, policy.Allow} {
		rules[action] = c.list(permissions, string(action))
		for _, rule := range rules[action] {
			c.claudeRule(action, rule)
		}
	}
	// These outrank every WebFetch(domain:...) that is allowed.
	if slices.ContainsFunc(slices.Concat(rules[policy.Deny], rules[policy.Ask]), func(rule string) bool {
		return rule == "WebFetch" || rule == "WebFetch(*)" || rule == "WebFetch(domain:*)"
	}) {
		for _, host := range c.hosts[policy.Allow] {
			c.skip(policy.Allow, host, "the settings restrict all of WebFetch")
		}
		delete(c.hosts, policy.Allow)
	}
	if len(c.list(permissions, "additionalDirectories")) > 0 {
		c.note("permissions.additionalDirectories: show other folders with --mount")
	}
	c.rest(permissions)

	sandbox := c.section(top, "sandbox")
	if take[bool](c, sandbox, "enabled", "true or false") && sandbox.keys["autoAllowBashIfSandboxed"] != false && c.standing != policy.Allow {
		c.note(`sandbox.enabled: Claude Code runs sandboxed commands without asking; for the same, add "allow: Bash"`)
	}
	delete(sandbox.keys, "autoAllowBashIfSandboxed")
	if len(c.list(sandbox, "excludedCommands")) > 0 {
		c.note("sandbox.excludedCommands: Cordon runs nothing outside its sandbox")
	}
	c.sandbox(sandbox, true)

	hooks := c.section(top, "hooks")
	for _, event := range []string{"PreToolUse", "PermissionRequest"} {
		if len(take[[]any](c, hooks, event, "a list")) > 0 {
			c.lose(`hooks.%s: these may refuse calls; they run on the host, so add them under "hooks" yourself`, event)
		}
	}
	c.rest(hooks)
	c.rest(top)
}

func (c *conversion) claudeMode(permissions section) {
	c.standing = policy.Ask
	c.implied = []policy.Rule{{Action: policy.Allow, Match: "Read(./**)", Reason: "Claude Code reads the project without asking."}}
	noBypass := take[string](c, permissions, "disableBypassPermissionsMode", "a string") == "disable"
	switch mode := take[string](c, permissions, "defaultMode", "a string"); {
	case mode == "" || mode == "default":
	case mode == "acceptEdits":
		c.implied = append(c.implied, policy.Rule{Action: policy.Allow, Match: "Edit(./**)", Reason: "Claude Code's mode was acceptEdits."})
	case mode == "plan":
		c.plan = true
	case mode == "dontAsk":
		c.standing = policy.Deny
	case mode == "bypassPermissions" && !noBypass:
		c.standing, c.implied = policy.Allow, nil
		return
	default:
		c.note("permissions.defaultMode: %q is taken as ask", mode)
	}
	c.note("Claude Code runs read-only commands such as ls without a rule; here each needs one")
}

func (c *conversion) claudeRule(action policy.Action, rule string) {
	tool, inner, _ := strings.Cut(rule, "(")
	inner, closed := strings.CutSuffix(inner, ")")
	key, value, _ := strings.Cut(inner, ":")
	covering := map[string]string{"Write": "Edit", "MultiEdit": "Edit", "NotebookEdit": "Edit", "Glob": "Read", "Grep": "Read", "LS": "Read"}[tool]
	switch {
	case tool == "WebFetch" && key == "domain" && closed && value != "*":
		if c.host(action, value) && action == policy.Allow {
			c.note("WebFetch(domain:...) becomes egress.allow, which admits every program and method")
		}
	case strings.HasPrefix(tool, "mcp__") || slices.Contains(strings.Fields(foreignTools), tool):
		c.note("%s %s: Cordon has no such tool", action, rule)
	case slices.Contains(strings.Fields(toolInputs), key) && value != "" && value != "*":
		c.skip(action, rule, "rules cannot match a tool's other inputs")
	case covering != "" && closed && inner != "*" && action == policy.Allow:
		c.skip(action, rule, "paths are allowed with "+covering+"(...), which covers more")
	case covering != "" && closed && inner != "*":
		c.note("%s %s: written as %s(%s), which covers it", action, rule, covering, inner)
		c.claudeRule(action, covering+"("+inner+")")
	case tool == "MultiEdit" || tool == "NotebookEdit" || tool == "LS":
		c.note("%s %s: Cordon has no such tool", action, rule)
	case c.ownSettings && closed && (tool == "Read" || tool == "Edit") && strings.HasPrefix(inner, "/") && !strings.HasPrefix(inner, "//"):
		c.note("%s %s: in these settings a path with one slash starts at ~/.claude", action, rule)
		if c.rule(action, tool+"(~/.claude"+inner+")"); action != policy.Allow {
			c.rule(action, rule)
		}
	default:
		c.rule(action, rule)
	}
}

const (
	foreignTools = "WebFetch WebSearch Task Agent Skill SlashCommand TodoRead TodoWrite NotebookRead BashOutput KillShell PowerShell AskUserQuestion ExitPlanMode"
	toolInputs   = "command description timeout run_in_background dangerouslyDisableSandbox file_path path pattern offset limit replace_all"
)

func (c *conversion) rule(action policy.Action, match string) {
	rule := policy.Rule{Action: action, Match: match}
	// Tried alone, so that one bad rule does not stop the rest.
	trial, err := policy.NewEditor("", []byte("version: 1"))
	if err == nil {
		err = trial.AddRules(rule)
	}
	if fault, ok := errors.AsType[*policy.RuleError](err); ok {
		c.skip(action, match, fault.Message)
	} else if err != nil {
		c.skip(action, match, err)
	} else {
		c.rules = append(c.rules, rule)
	}
}

func (c *conversion) host(action policy.Action, entry string) bool {
	canonical, err := netpolicy.CanonicalEntry(entry)
	if err == nil && strings.HasPrefix(canonical, "preset:") {
		err = errors.New("it is not a host")
	}
	if err != nil {
		c.skip(action, "a host", err)
		return false
	}
	c.hosts[action] = append(c.hosts[action], canonical)
	return true
}

// sandbox reads sandbox-runtime's settings, which Claude Code has under "sandbox".
func (c *conversion) sandbox(s section, inClaude bool) {
	c.network(c.section(s, "network"))

	files := c.section(s, "filesystem")
	for _, list := range [][2]string{{"denyRead", "Read"}, {"denyWrite", "Edit"}} {
		for _, name := range c.list(files, list[0]) {
			for _, pattern := range pathPatterns(name, inClaude) {
				c.rule(policy.Deny, list[1]+"("+pattern+")")
			}
		}
	}
	if len(c.list(files, "allowRead")) > 0 {
		c.note("%sallowRead: a deny has no exceptions, so these stay hidden; narrow any deny that holds your workspace", files.name)
	}
	writable := c.list(files, "allowWrite")
	whole := slices.ContainsFunc(writable, func(name string) bool { return name != "" && path.Clean(strings.TrimSuffix(name, "/**")) == "." })
	if !inClaude && !whole {
		c.lose(`%sallowWrite: all the workspace is writable, though only in a copy until it is applied; narrow that with "deny: Edit(...)" or "mode: plan"`, files.name)
	} else if len(writable) > 1 || len(writable) == 1 && !whole {
		c.note("%sallowWrite: the workspace and a private /tmp are writable; show other folders with --mount", files.name)
	}
	c.rest(files)
	c.rest(s)
}

func (c *conversion) network(s section) {
	denied := slices.Concat(c.list(s, "deniedDomains"), c.list(s, "deniedResolvedAddresses"))
	for _, entry := range denied {
		c.host(policy.Deny, entry)
	}
	for _, entry := range c.list(s, "allowedDomains") {
		ports := []string{"80", "443"}
		if i := strings.LastIndexAny(entry, ":]"); i >= 0 && entry[i] == ':' {
			ports = []string{entry[i+1:]}
		}
		// A denial of every host cannot be written, so what it outranks stays out.
		if slices.ContainsFunc(ports, func(port string) bool { return slices.Contains(denied, "*") || slices.Contains(denied, "*:"+port) }) {
			c.skip(policy.Allow, entry, "deniedDomains outranks it")
		} else if c.host(policy.Allow, entry) && len(ports) > 1 {
			c.note("%sallowedDomains: a host without a port means 80 and 443 here, not every port", s.name)
		}
	}
	c.rest(s)
}

// pathPatterns spells a sandbox's path as rules do.
func pathPatterns(name string, inClaude bool) []string {
	switch {
	case name == "" || name == "~" || strings.HasPrefix(name, "~/") || strings.HasPrefix(name, "//") || strings.HasPrefix(name, "./"):
		return []string{name}
	case strings.HasPrefix(name, "/") && inClaude: // It may start at the root or at the settings, so both are denied.
		return []string{"/" + name, name}
	case strings.HasPrefix(name, "/"):
		return []string{"/" + name}
	}
	return []string{"./" + name}
}
