package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/netpolicy"
)

// A layer is one policy, compiled.
type layer struct {
	Policy
	rules []*rule
	// whole holds the rules that look at neither a command nor a file tool's path.
	whole []*rule
	paths []*rule
	only  []pathPattern
	// written holds allow rules for commands as they are written. named holds
	// the rules that restrict commands, by the base names of their programs.
	written, named ruleIndex
	// parses says that the text of a script can change the verdict.
	parses bool
}

func newLayer(p Policy) (*layer, error) {
	l := &layer{Policy: p.detached()}
	for i, source := range l.Rules {
		r, fault := compileRule(source)
		if fault != nil {
			fault.Index, fault.Line, fault.Match = i, source.Line, source.Match
			return nil, fault
		}
		r.index = i
		l.rules = append(l.rules, r)
		switch {
		case r.bare || r.tool == "RunCode" || r.tool == uploadTool || r.tool == artifactTool || runsModules(r.tool):
			l.whole = append(l.whole, r)
		case r.tool == "Bash":
			l.parses = true
			if r.Action == Allow || len(r.Egress) > 0 {
				l.written.add(r.command.Prefix(), r)
			}
			if r.restricts() {
				l.named.add(r.byName.Prefix(), r)
			}
		default:
			// The workspace enforces a denial, but cannot ask.
			l.parses = l.parses || r.Action == Ask
			l.paths = append(l.paths, r)
		}
	}
	for i, source := range l.Only {
		p, fault := compilePath(source, false)
		if fault != nil {
			fault.Index, fault.Only, fault.Match = i, true, source
			return nil, fault
		}
		l.only = append(l.only, p)
	}
	return l, nil
}

// detached copies what a classifier reads, so that its caller cannot change it.
func (p Policy) detached() Policy {
	p.Images, p.Only, p.Rules, p.Hooks = slices.Clone(p.Images), slices.Clone(p.Only), slices.Clone(p.Rules), slices.Clone(p.Hooks)
	p.Secrets, p.Tests, p.Delivery.Trusted = slices.Clone(p.Secrets), slices.Clone(p.Tests), slices.Clone(p.Delivery.Trusted)
	p.Wasm, p.Templates = p.Wasm.over(Wasm{}), maps.Clone(p.Templates)
	if e := p.Egress; e != nil {
		p.Egress = &netpolicy.Policy{
			Mode: e.Mode, Allow: slices.Clone(e.Allow), Ask: slices.Clone(e.Ask), Deny: slices.Clone(e.Deny), Hosts: maps.Clone(e.Hosts),
			HTTP: slices.Clone(e.HTTP), Limits: e.Limits, Roots: slices.Clone(e.Roots), Source: e.Source,
		}
	}
	for i := range p.Rules {
		p.Rules[i].Egress = slices.Clone(p.Rules[i].Egress)
	}
	for i, h := range p.Hooks {
		p.Hooks[i].Tools, p.Hooks[i].Command = slices.Clone(h.Tools), slices.Clone(h.Command)
	}
	return p
}

// meaning is the policy without what only says how and where it was written.
func (l *layer) meaning() Policy {
	p := l.detached()
	p.File, p.Tests = "", nil
	if p.Egress != nil {
		slices.Sort(p.Egress.Allow)
		slices.Sort(p.Egress.Ask)
		slices.Sort(p.Egress.Deny)
	}
	for i, r := range l.rules {
		p.Rules[i].Match, p.Rules[i].Line = r.canonical(), 0
		slices.Sort(p.Rules[i].Egress)
	}
	slices.SortFunc(p.Rules, func(a, b Rule) int {
		if order := strings.Compare(a.Match, b.Match); order != 0 {
			return order
		}
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	for i, only := range l.only {
		p.Only[i] = only.String()
	}
	slices.Sort(p.Only)
	for i := range p.Hooks {
		p.Hooks[i].Line = 0
	}
	if len(p.Rules) == 0 {
		p.Rules = nil
	}
	return p
}
