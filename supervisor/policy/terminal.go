package policy

import (
	"slices"

	"github.com/cordon-run/cordon/supervisor/policy/internal/shell"
)

// terminalTool is no tool of a model's. It is how rules name an interactive shell,
// in which what is typed meets no rule.
const terminalTool = "Terminal"

// guardsCommands reports whether typing would be a way round some rule or hook of the layer.
func (l *layer) guardsCommands() bool {
	// The workspace enforces a denied path, whatever the command.
	binds := func(r *rule) bool { return r.tool == "Bash" && r.restricts() || isFileTool(r.tool) && r.Action == Ask }
	sees := func(h Hook) bool { return len(h.Tools) == 0 || slices.Contains(h.Tools, "Bash") }
	return slices.ContainsFunc(l.rules, binds) || slices.ContainsFunc(l.Hooks, sees)
}

// terminal adds what holds of terminals, for a call that a rule has covered or not.
func (j *judge) terminal(covered bool) {
	if j.call.Tool == terminalTool && !covered && j.layer.guardsCommands() {
		j.note(j.layer.refusal("rules", "What is typed into a terminal cannot be classified, and the policy has rules or hooks for commands. "+
			`Run commands one by one, or have the policy's admin add the rule "allow: Terminal".`))
	}
	for _, r := range j.layer.whole {
		if j.call.Terminal && r.tool == terminalTool && r.Action != Allow {
			j.note(finding{action: r.Action, layer: j.layer, rule: r, spans: []shell.Span{{}}})
		}
	}
}
