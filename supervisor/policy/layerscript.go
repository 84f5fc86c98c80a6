package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
	"github.com/cordon-run/cordon/supervisor/policy/internal/shell"
)

// script judges every command and file of a script. If covered, a rule has
// matched the call as a whole, and the default has no say.
func (j *judge) script(covered bool) {
	script := j.call.script()
	// common holds the entries that every command so far is granted.
	var common []string
	first := true
	require := func(entries []string) {
		if first {
			common, first = entries, false
		}
		common = slices.DeleteFunc(common, func(e string) bool { return !slices.Contains(entries, e) })
	}
	for _, c := range script.Commands {
		restricted := j.restrict(c)
		permitted, entries := j.permit(c)
		if !covered && !restricted && !permitted && !c.Transparent {
			j.miss(c.Span)
		}
		if c.IsRelative() && !j.call.locate(c.Dir).inWorkspace() {
			entries = nil // Some other ./fetch.sh than the rule means.
		}
		if !c.Transparent && (len(entries) > 0 || !c.IsGlue()) {
			require(entries)
		}
	}
	for _, f := range script.Files {
		if !j.file(f) && !covered {
			j.miss(f.Span)
		}
		if f.MayConnect() {
			require(nil)
		}
	}
	if j.action == "" && len(j.unmatched.spans) == 0 {
		j.miss(shell.Span{})
	}
	j.grant(common)
}

// restrict applies the rules that hold however a command is spelled. It reports
// whether a deny or ask rule matched for certain.
func (j *judge) restrict(c *shell.Command) (matched bool) {
	if len(j.layer.named.all) == 0 {
		return false
	}
	for _, reading := range c.Readings() {
		known := pattern.Known(reading.Text)
		for r := range j.layer.named.candidates(reading.Text) {
			// Leaving arguments out finds subcommands. It must not make every
			// `rm -f "$x"` a possible `rm -rf`.
			literal := reading.Shortened && !r.subcommand
			switch matches := r.byName.Match(reading.Text); {
			case matches && reading.Doubt == "" && r.Action != Allow:
				j.apply(r, c.Span)
				matched = true
			case matches && reading.Doubt == "":
				// Its limits may be higher than the policy's, which only permit can give.
				j.tier = stronger(j.tier, r.Tier)
				j.ceiling = j.ceiling.tightest(r.Limits)
				j.useImage(r)
			case matches || !known && !literal && j.mayMatch(r, reading.Text):
				j.suspect(r, c.Span, cmp.Or(reading.Doubt, c.Doubt))
			}
		}
	}
	return matched
}

// mayMatch gives the safe answer once a script has cost too much.
func (j *judge) mayMatch(r *rule, command string) bool {
	const maxWork = 20 << 20
	if j.work > maxWork {
		return true
	}
	j.work += (len(command) + 8) * len(r.Match)
	return r.byName.MayMatch(command)
}

// permit applies the rules that match a command as it is written, and returns what they grant.
func (j *judge) permit(c *shell.Command) (matched bool, entries []string) {
	if len(j.layer.written.all) == 0 {
		return false, nil
	}
	// Bash(sudo apt-get *) covers the apt-get within, but Bash(sudo *) covers nothing.
	for outer := c; outer != nil; outer = outer.Parent {
		for _, text := range outer.Spellings() {
			program, _, _ := strings.Cut(text, " ")
			for r := range j.layer.written.candidates(text) {
				// Bash(npm*) is not for `npm_x=1 curl`.
				if strings.Contains(program, "=") && !strings.Contains(r.command.Prefix(), "=") {
					continue
				}
				if r.command.Match(text) && (outer == c || c.NamedIn(r.command.String())) {
					j.apply(r, c.Span)
					matched, entries = true, append(entries, r.Egress...)
				}
			}
		}
	}
	return matched, entries
}

// file judges a file that a script names, and reports whether that settles it.
func (j *judge) file(f shell.File) (settled bool) {
	if f.Operand && len(j.layer.paths) == 0 {
		return true
	}
	tool := "Read"
	if f.Write {
		tool = "Write"
	}
	at := j.call.locate(f.Path)
	// An operand is covered by the rule for its command.
	settled = f.Operand || f.IsScratch() && !at.inWorkspace()
	for _, r := range j.layer.paths {
		switch {
		case !r.governs(tool) || f.Operand && r.Action == Allow:
		case r.path.matches(at):
			if f.Doubt == "" || r.Action == Allow {
				j.apply(r, f.Span)
			} else if !f.Operand || r.Action == Ask {
				j.suspect(r, f.Span, f.Doubt)
			}
			settled = settled || f.Doubt == "" || r.Action == Allow
		case f.Operand || r.tool == "Read" && r.Action == Deny: // The workspace hides it anyway.
		case r.path.mayMatch(at, r.Action == Deny):
			j.suspect(r, f.Span, f.Doubt)
		}
	}
	return settled || slices.ContainsFunc(j.layer.whole, func(r *rule) bool {
		return r.Action == Allow && r.bare && r.coversTool(Call{Tool: tool})
	})
}
