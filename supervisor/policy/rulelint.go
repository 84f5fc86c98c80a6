package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Warning is about a rule that loads, but likely does not do what was meant.
type Warning struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// Lint finds rules that are shadowed, repeated or can never match, in the order of the layers.
func (c *Classifier) Lint() []Warning {
	var warnings []Warning
	var sofar []rivals
	for _, l := range c.layers {
		sofar = append(sofar, newRivals(l))
		for _, r := range l.rules {
			for _, message := range []string{r.misreading(), c.undeclared(r), l.shadow(r, sofar)} {
				if message != "" {
					warnings = append(warnings, Warning{File: l.File, Line: r.Line, Rule: r.Match, Message: message})
				}
			}
		}
		for _, only := range l.Only {
			if message := meantAsAbsolute(only); message != "" {
				warnings = append(warnings, Warning{File: l.File, Rule: only, Message: message})
			}
		}
	}
	return warnings
}

// undeclared is about a rule for a tool that no layer has.
func (c *Classifier) undeclared(r *rule) string {
	if r.tool != declared || r.bare || slices.ContainsFunc(c.settings.Wasm.Tools, func(t WasmTool) bool { return t.Name == r.name }) {
		return ""
	}
	return "wasm.tools declares no " + r.name + " here; check its spelling"
}

// misreading says how a rule, taken alone, differs from what it seems to say.
func (r *rule) misreading() string {
	_, inner, _, _ := splitRule(r.Match)
	switch inner = strings.TrimSpace(inner); {
	case r.Action == Deny && (r.Tier != "" || r.Image != "" || r.Limits != Limits{} || len(r.Egress) > 0):
		return "a denied call never runs, so its tier, image, limits and egress have no use; remove them, or make it allow or ask"
	case r.bare || r.name != "":
		return ""
	case r.tool != "Bash" && len(r.Egress) > 0:
		return "a file tool or a module makes no connection, so egress has no use here; put it on a Bash rule"
	case r.tool != "Bash":
		return meantAsAbsolute(inner)
	}
	first := r.command.Words()[0]
	switch {
	case slices.Contains([]string{"if", "for", "while", "until", "case", "function", "[[", "!", "{"}, first), first[0] == '(':
		return "it can never match: " + first + " is shell grammar, and the commands within are judged one by one; name those"
	case strings.Contains(inner, "$(") || strings.Contains(inner, "`"):
		return "it can never match a substitution, whose commands are judged by themselves; write * in its place"
	case strings.HasPrefix(first, "command:") || strings.HasPrefix(first, "run_in_background:"):
		return "it can never match: the pattern is the command itself, as in Bash(git push *)"
	case strings.Contains(inner, ":* "):
		return ":* is special only at the end, so this needs a colon in the command; write a space before the *"
	case strings.Contains(inner, ".*") && strings.HasPrefix(inner, "^"), strings.HasSuffix(inner, " .*") && r.Action == Allow:
		return "a pattern is no regular expression; * alone spans anything"
	}
	return ""
}

func meantAsAbsolute(glob string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(glob, "/"), "/")
	if !strings.HasPrefix(glob, "/") || !slices.Contains(strings.Fields("etc home root Users usr var tmp opt proc sys dev mnt srv run"), top) {
		return ""
	}
	return fmt.Sprintf("%s starts at the top of the workspace; write /%[1]s for the absolute path, or .%[1]s if the workspace is meant", glob)
}

// shadow names a rule of the layers that leaves r without effect.
func (l *layer) shadow(r *rule, layers []rivals) string {
	for _, other := range layers {
		for o := range other.of(r) {
			if o == r || !o.includes(r) {
				continue
			}
			where := o.Match
			if other.layer != l && other.File != "" {
				where += " in " + other.File
			}
			if o.Line > 0 {
				where += fmt.Sprintf(" on line %d", o.Line)
			}
			adds := r.Tier != "" && r.Tier != o.Tier || r.Image != "" && r.Image != o.Image || r.Limits != Limits{} && r.Limits != o.Limits ||
				slices.ContainsFunc(r.Egress, func(entry string) bool { return !slices.Contains(o.Egress, entry) })
			switch {
			case o.Action.strictness() > r.Action.strictness() && (o.Action == Deny || !adds):
				return fmt.Sprintf("it is shadowed by the %s rule %s, as %[1]s beats %[3]s in any order; narrow that rule, or remove this one", o.Action, where, r.Action)
			case other.layer != l || o.Action != r.Action || adds:
			case r.includes(o):
				if o.index < r.index {
					return "it is a duplicate of " + where + "; remove one"
				}
			case r.Reason == "": // A narrower rule may be there for its reason.
				return "it is redundant, as " + where + " covers all that it matches; remove it"
			}
		}
	}
	return ""
}

// includes reports whether r is sure to match all that other does.
func (r *rule) includes(other *rule) bool {
	switch {
	case r.bare && other.tool == "RunCode":
		return r.coversTool(Call{Tool: "RunCode", Language: other.name})
	case r.bare:
		// Path rules bind the workspace and scripts too, which a tool's name does not.
		return r.coversTool(Call{Tool: other.tool}) && (other.bare || other.tool == "Bash" || runsModules(other.tool) || other.tool == artifactTool || other.Action == Allow)
	case other.bare:
		return false
	case r.tool == "Bash" && r.Action != Allow:
		return other.tool == "Bash" && r.byName.Match(other.byName.Sample())
	case r.tool == "Bash":
		return other.tool == "Bash" && r.command.Match(other.command.Sample())
	case r.tool == artifactTool:
		return other.tool == r.tool && r.coversArtifact(strings.Fields(other.name)) && len(strings.Fields(r.name)) <= len(strings.Fields(other.name))
	case r.name != "":
		return r.tool == other.tool && r.name == other.name
	case r.tool == "Wasm" || r.tool == uploadTool:
		return other.tool == r.tool && r.path.includes(other.path)
	}
	return r.governs(other.tool) && r.path.includes(other.path)
}

// includes tries p on other's own text, with names in place of its wildcards that only a wildcard matches.
func (p pathPattern) includes(other pathPattern) bool {
	if p == other || p.anchor == other.anchor && p.glob == "**" {
		return true
	}
	if p.anchor != other.anchor || strings.ContainsAny(other.glob, `[{\`) || strings.ContainsAny(p.glob, "?[") {
		return false
	}
	const odd = "\uFFFD"
	for _, folders := range []string{"", odd + "/" + odd + "/" + odd + "/" + odd} {
		var at place
		name := strings.NewReplacer("**", folders, "*", odd, "?", odd).Replace(other.glob)
		at[p.anchor] = []string{path.Join("/", name)[1:]}
		if !p.matches(at) {
			return false
		}
	}
	return true
}
