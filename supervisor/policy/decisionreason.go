package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/shell"
)

// Bounds on what a decision repeats of a script.
const (
	maxParts    = 20
	maxNamed    = 3
	maxPartText = 200
)

// A finding is a cause for an action. Without a rule or a key, it is the default.
type finding struct {
	action Action
	layer  *layer
	rule   *rule
	key    string
	// spans are where in a script it applies. The zero Span is the whole call.
	spans []shell.Span
	// doubt says why the rule only may match.
	doubt string
	// reason, if set, replaces the usual wording.
	reason string
}

func (l *layer) refusal(key, reason string) finding {
	return finding{action: Deny, layer: l, key: key, reason: reason}
}

// rank prefers the stricter finding, and then the one that tells more.
func (f finding) rank() int {
	rank := 4 * f.action.strictness()
	if f.rule != nil && f.rule.Action == f.action && f.doubt == "" {
		return rank + 2
	}
	if f.rule != nil || f.key != "" {
		return rank + 1
	}
	return rank
}

func (f finding) outranks(other finding) bool { return f.rank() > other.rank() }
func (f finding) ties(other finding) bool     { return f.rank() == other.rank() }

func (f *finding) mark(at shell.Span) {
	if len(f.spans) < maxParts && !slices.Contains(f.spans, at) {
		f.spans = append(f.spans, at)
	}
}

// explain fills in the action, and all that says why.
func (f finding) explain(s *subject, d *Decision) {
	d.Action, d.Rule = f.action, cmp.Or(f.key, "default")
	if f.layer != nil {
		d.File = f.layer.File
	}
	if f.rule != nil {
		d.Rule, d.Line = f.rule.Match, f.rule.Line
	}
	slices.SortFunc(f.spans, func(a, b shell.Span) int { return a.Start - b.Start })
	source := s.source()
	for _, at := range f.spans {
		if at.End > at.Start {
			d.Parts = append(d.Parts, Part{Text: shortened(source[at.Start:at.End]), Start: at.Start, End: at.End})
		}
	}
	if d.Reason = f.reason; d.Reason == "" {
		d.Reason = f.wording(nameParts(s.Call, d.Parts))
	}
}

func (f finding) wording(what string) string {
	verb, next := "allows", ""
	switch f.action {
	case Ask:
		verb, next = "asks before", " It needs approval, or another way that the policy allows."
	case Deny:
		verb, next = "denies", " Do without it, or ask the user to change the policy."
	}
	if f.rule == nil {
		return "The policy " + verb + " " + what + " by default." + next
	}
	own := strings.TrimSpace(f.rule.Reason)
	if own != "" {
		if own = " " + own; !strings.ContainsAny(own[len(own)-1:], ".!?") {
			own += "."
		}
	}
	if f.doubt != "" {
		return fmt.Sprintf("The %s rule %s could apply to %s: %s.%s Write it out plainly, or get approval.", f.rule.Action, f.rule.Match, what, f.doubt, own)
	}
	return "The rule " + f.rule.Match + " " + verb + " " + what + "." + own + next
}

func nameParts(call Call, parts []Part) string {
	if len(parts) == 0 {
		if path := cmp.Or(call.Path, call.Module); path != "" {
			return call.Tool + " of " + quoted(path)
		}
		return call.Tool
	}
	var names []string
	for _, p := range parts {
		if name := quoted(p.Text); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "more")
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}

func quoted(text string) string { return "`" + shortened(text) + "`" }

func shortened(text string) string {
	if len(text) > maxPartText {
		text = strings.ToValidUTF8(text[:maxPartText-len("…")], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
