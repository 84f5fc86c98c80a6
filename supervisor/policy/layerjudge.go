package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
	"github.com/cordon-run/cordon/supervisor/policy/internal/shell"
)

// A subject is a call being decided. Its script is parsed once, if a layer needs it.
type subject struct {
	Call
	parsed *shell.Script
}

func (s *subject) script() *shell.Script {
	if s.parsed == nil {
		s.parsed = shell.Analyze(s.source(), shell.Start{Dir: s.dir(), Home: s.home(), POSIX: language(s.Language) == "sh"})
	}
	return s.parsed
}

// A verdict is one layer's answer.
type verdict struct {
	finding
	// unmatched holds what no rule covers.
	unmatched finding
	tier      sandbox.Tier
	image     string
	limits    Limits
	grants    []string
}

// A judge gathers a verdict from the rules of one layer.
type judge struct {
	verdict
	layer *layer
	call  *subject
	// set replaces the layer's limits. ceiling can only lower them.
	set, ceiling Limits
	// work counts the steps spent on commands with holes.
	work int
}

func (l *layer) judge(s *subject) verdict {
	j := judge{layer: l, call: s}
	covered := false
	for _, r := range l.whole {
		if r.coversTool(s.Call) {
			j.apply(r, shell.Span{})
			j.grant(r.Egress)
			covered = true
		}
	}
	j.terminal(covered)
	switch {
	case s.isShell() && l.parses:
		j.script(covered)
	case isFileTool(s.Tool):
		j.fileTool(covered)
	case !covered && isFollowUp(s.Tool):
		j.note(finding{action: Allow, layer: l, key: "default", reason: s.Tool + " is allowed unless a rule names it."})
	case !covered:
		j.miss(shell.Span{})
	}
	if len(j.unmatched.spans) > 0 {
		j.unmatched.action, j.unmatched.layer = stricter(l.Default, ""), l
		if j.unmatched.outranks(j.finding) {
			j.finding = j.unmatched
		}
	}
	j.limits = j.set.over(l.Limits).tightest(j.ceiling)
	return j.verdict
}

// coversTool reports whether a rule matches the call by its tool, language or module.
func (r *rule) coversTool(c Call) bool {
	switch {
	case r.bare:
		return r.tool == c.Kind() || r.tool == "Bash" && c.isShell() || r.governs(c.Tool)
	case r.tool != c.Kind():
		return false
	case r.tool == "Wasm":
		return r.path.matches(c.locate(pattern.Clean(c.Module)))
	case r.tool == uploadTool:
		return r.path.matches(c.locate(pattern.Clean(c.Path)))
	case r.tool == artifactTool:
		return r.coversArtifact(c.Args)
	case r.tool == declared:
		return r.name == c.Tool
	}
	return r.name == language(c.Language)
}

// governs reports whether a Read or Edit rule applies to a file tool.
func (r *rule) governs(tool string) bool {
	if tool == "Edit" || tool == "Write" {
		return r.tool == "Edit" || r.tool == "Read" && r.Action == Deny
	}
	return r.tool == "Read" && isFileTool(tool)
}

// apply takes in a rule that matches.
func (j *judge) apply(r *rule, at shell.Span) {
	j.note(finding{action: r.Action, layer: j.layer, rule: r, spans: []shell.Span{at}})
	j.tier, j.set = stronger(j.tier, r.Tier), j.set.tightest(r.Limits)
	j.useImage(r)
}

// suspect takes in a rule that may match. It can only make the verdict stricter.
func (j *judge) suspect(r *rule, at shell.Span, doubt string) {
	if r.Action != Allow {
		j.note(finding{action: Ask, layer: j.layer, rule: r, doubt: cmp.Or(doubt, "part of it is not known until it runs"), spans: []shell.Span{at}})
	}
	j.tier, j.ceiling = stronger(j.tier, r.Tier), j.ceiling.tightest(r.Limits)
}

func (j *judge) useImage(r *rule) {
	if j.image == "" {
		j.image = r.Image
	} else if r.Image != "" && r.Image != j.image {
		j.note(finding{action: Deny, layer: j.layer, rule: r, reason: fmt.Sprintf(
			"The policy gives parts of this call different images, %q and %q. Run them as separate calls.", j.image, r.Image)})
	}
}

func (j *judge) grant(entries []string) {
	for _, entry := range entries {
		if !slices.Contains(j.grants, entry) {
			j.grants = append(j.grants, entry)
		}
	}
}

func (j *judge) note(f finding) {
	if f.outranks(j.finding) {
		j.finding = f
	} else if f.rule == j.rule && f.ties(j.finding) && len(f.spans) > 0 {
		j.mark(f.spans[0])
	}
}

func (j *judge) miss(at shell.Span) { j.unmatched.mark(at) }

func (j *judge) fileTool(covered bool) {
	at := j.call.locate(pattern.Clean(j.call.Path))
	for _, r := range j.layer.paths {
		if !r.governs(j.call.Tool) {
			continue
		}
		if r.path.matches(at) {
			j.apply(r, shell.Span{})
			covered = true
		}
	}
	if !covered {
		j.miss(shell.Span{})
	}
	searches := j.call.Tool == "Glob" || j.call.Tool == "Grep"
	visible := func(p pathPattern) bool { return p.matches(at) || searches && p.leadsTo(at) }
	if only := j.layer.only; len(only) > 0 && at.inWorkspace() && !slices.ContainsFunc(only, visible) {
		j.note(j.layer.refusal("only", fmt.Sprintf("%s is outside this session's part of the workspace. Keep to: %s.",
			quoted(j.call.Path), strings.Join(j.layer.Only, ", "))))
	}
}
