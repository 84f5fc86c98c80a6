package auditcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

const maxExamples = 10

// A comparison is of what was recorded with what a draft decides.
type comparison struct {
	// Calls and Connections count those that were compared.
	Calls       int `json:"calls"`
	Connections int `json:"connections"`
	Different   int `json:"different"`
	Overruled   int `json:"overruled"`
	Unjudged    int `json:"unjudged"`
	Masked      int `json:"masked"`
	// Differences has the commonest first.
	Differences []*difference `json:"differences"`

	groups map[string]*difference
}

// A difference groups the records that went from one outcome to another.
type difference struct {
	Kind     audit.Kind `json:"kind"`
	Old      outcome    `json:"old"`
	New      outcome    `json:"new"`
	Count    int        `json:"count"`
	Examples []example  `json:"examples"`
}

type outcome struct {
	Action string   `json:"action"`
	Tier   string   `json:"tier,omitempty"`
	Image  string   `json:"image,omitempty"`
	Grants []string `json:"grants,omitempty"`
	Rule   string   `json:"rule"`
	File   string   `json:"file,omitempty"`
	Line   int      `json:"line,omitempty"`
}

type example struct {
	What  string `json:"what"`
	Count int    `json:"count"`
	// Seq is its first record.
	Seq int64 `json:"seq"`
}

func outcomeOf(d policy.Decision) outcome {
	return outcome{string(d.Action), string(d.Tier), d.Image, slices.Sorted(slices.Values(d.Grants)), d.Rule, d.File, d.Line}
}

func compare(log *audit.Log, f audit.Filter, draft layers) (*comparison, error) {
	c := &comparison{Differences: []*difference{}, groups: map[string]*difference{}}
	sessions := drafts{log: log, layers: draft, flags: map[string]flags{}, compiled: map[flags]*policy.Classifier{}}
	// grants holds what the draft gives to the calls that are running.
	grants := map[audit.Ref][]string{}
	for e, err := range log.Records(f) {
		if err != nil {
			return nil, err
		}
		if e.Result != nil {
			delete(grants, e.Ref)
		}
		if !isAttempt(e.Connection) && (e.Call == nil || e.Call.Probe) {
			continue
		}
		if incomplete(e) {
			c.Unjudged++
			continue
		}
		classifier, err := sessions.of(e.Session)
		if err != nil {
			return nil, err
		}
		if e.Call != nil {
			grants[e.Ref] = c.call(e, classifier)
			continue
		}
		c.Connections++
		v := decideConnection(classifier, e.Connection, grants[e.Ref])
		c.add(e, target(e.Connection), outcome{Action: string(e.Connection.Action), Rule: e.Connection.Rule}, outcome{Action: string(v.Action), Rule: v.Rule})
	}
	slices.SortStableFunc(c.Differences, func(a, b *difference) int { return b.Count - a.Count })
	return c, nil
}

// isAttempt tells what the allowlist or an HTTP rule decided from later news, and from the gateway's own checks.
func isAttempt(c *audit.Connection) bool {
	return c != nil && !c.Closed && c.Failure == "" && !strings.HasPrefix(c.Rule, "egress.limits.") &&
		!slices.Contains([]string{"audit", "name mismatch", "protocol"}, c.Rule)
}

func decideConnection(draft *policy.Classifier, c *audit.Connection, grants []string) netpolicy.Verdict {
	v := draft.DecideHost(c.Host, c.Port, grants...)
	if method, path, ok := strings.Cut(c.Request, " "); ok && v.Action == netpolicy.Allow {
		table, _ := draft.Egress() // It has just allowed a host.
		return table.Request(c.Host, c.Port, method, path)
	}
	if v.Action == netpolicy.Ask && v.Rule == c.Rule {
		v.Action = netpolicy.Action(c.Action) // The log has the answer that was given.
	}
	return v
}

// call compares one call, and returns what the draft grants it.
func (c *comparison) call(e audit.Entry, draft *policy.Classifier) []string {
	call := e.Call.Input
	// A hook is not asked about what the rules deny.
	if original := e.Call.Original; original != nil && draft.Decide(*original).Action == policy.Deny {
		call = *original
	}
	decision := draft.Decide(call)
	if e.Call.By != "" {
		c.Overruled++
		return decision.Grants
	}
	c.Calls++
	if slices.Contains(e.Masked, "call.input.script") || slices.Contains(e.Masked, "call.input.args") || slices.Contains(e.Masked, "call.input.path") {
		c.Masked++
	}
	c.add(e, call.String(), outcomeOf(e.Call.Decision), outcomeOf(decision))
	return decision.Grants
}

func (c *comparison) add(e audit.Entry, what string, was, now outcome) {
	d := &difference{Kind: e.Kind, Old: was, New: now}
	headline := d.headline()
	if headline == "" {
		return
	}
	key := fmt.Sprintf("%q", []string{string(e.Kind), headline, was.Rule, now.Rule})
	if group := c.groups[key]; group != nil {
		d = group
	} else {
		c.groups[key], c.Differences = d, append(c.Differences, d)
	}
	c.Different++
	d.Count++
	if i := slices.IndexFunc(d.Examples, func(e example) bool { return e.What == what }); i >= 0 {
		d.Examples[i].Count++
	} else if len(d.Examples) < maxExamples {
		d.Examples = append(d.Examples, example{what, 1, e.Seq})
	}
}

// flags are what a session laid over its policy file.
type flags struct {
	tier  sandbox.Tier
	mode  policy.Mode
	image string
}

// drafts gives each session the draft with that session's flags.
type drafts struct {
	log      *audit.Log
	layers   layers
	flags    map[string]flags
	compiled map[flags]*policy.Classifier
}

func (d drafts) of(session string) (c *policy.Classifier, err error) {
	f, err := d.flagsOf(session)
	if err == nil && d.compiled[f] == nil {
		d.compiled[f], err = d.layers.classifier(func(p *policy.Policy) {
			p.Tier, p.Mode, p.Image = cmp.Or(f.tier, p.Tier), cmp.Or(f.mode, p.Mode), cmp.Or(f.image, p.Image)
		})
	}
	return d.compiled[f], err
}

// flagsOf looks for a session's opening, which may lie before the period that is replayed.
func (d drafts) flagsOf(session string) (flags, error) {
	f, known := d.flags[session]
	if known || session == "" {
		return f, nil
	}
	for e, err := range d.log.Records(audit.Filter{Session: session, Kind: audit.KindSession}) {
		if err != nil {
			return f, err
		}
		if event := e.SessionEvent; event != nil && event.Event == "opened" {
			f = flags{event.Tier, event.Mode, event.Image}
			break
		}
	}
	d.flags[session] = f
	return f, nil
}
