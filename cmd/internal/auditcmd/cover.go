package auditcmd

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/auditview"
	"github.com/cordon-run/cordon/cmd/internal/trial"
	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// maxTrials bounds the decisions spent on finding rules that are not needed.
const maxTrials = 100_000

// A coverage is what a policy lacks for a run.
type coverage struct {
	Session     string      `json:"session,omitempty"`
	Calls       int         `json:"calls"`
	Connections int         `json:"connections"`
	Rules       []string    `json:"rules"`
	Egress      []string    `json:"egress"`
	Uncovered   []uncovered `json:"uncovered"`

	layers trial.Layers
	// What lenient does not allow, no allow rule can. What strict allows has its rule.
	lenient, strict *policy.Classifier
	wanted          []policy.Call
	seen            map[string]bool
}

type uncovered struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

func cover(log *audit.Log, f audit.Filter, current trial.Layers) (c *coverage, err error) {
	c = &coverage{Session: f.Session, Rules: []string{}, Egress: []string{}, Uncovered: []uncovered{}, layers: current, seen: map[string]bool{}}
	if c.lenient, err = c.variant(policy.Allow, netpolicy.Report, nil); err != nil {
		return nil, err
	}
	if c.strict, err = c.variant(policy.Deny, netpolicy.Enforce, nil); err != nil {
		return nil, err
	}
	grants := map[audit.Ref][]string{}
	for e, err := range log.Records(f) {
		switch {
		case err != nil:
			return nil, err
		case e.Call != nil && !e.Call.Probe:
			c.Calls++
			grants[e.Ref] = c.call(e)
		case auditview.IsAttempt(e.Connection):
			c.Connections++
			c.connection(e.Connection, grants[e.Ref])
		case e.Result != nil:
			delete(grants, e.Ref)
		}
	}
	slices.Sort(c.Egress)
	return c, c.chooseRules()
}

// variant is the policy with another answer for what it does not name, and with more allow rules.
func (c *coverage) variant(fallback policy.Action, mode netpolicy.Mode, rules []string) (*policy.Classifier, error) {
	return c.layers.Classifier(func(p *policy.Policy) {
		var egress netpolicy.Policy
		if p.Egress != nil {
			egress = *p.Egress
		}
		egress.Mode = mode
		p.Default, p.Egress, p.Rules = fallback, &egress, slices.Clone(p.Rules)
		for _, rule := range rules {
			p.Rules = append(p.Rules, policy.Rule{Action: policy.Allow, Match: rule})
		}
	})
}

func (c *coverage) first(key string) bool {
	seen := c.seen[key]
	c.seen[key] = true
	return !seen
}

func (c *coverage) leave(what, why string) {
	if c.first("uncovered " + what) {
		c.Uncovered = append(c.Uncovered, uncovered{what, why})
	}
}

// call takes in a call, and returns what the policy grants it.
func (c *coverage) call(e audit.Entry) []string {
	call := e.Call.Input
	if trial.Incomplete(e) {
		c.leave(call.String(), "the log does not hold it whole")
		return nil
	}
	d := c.lenient.Decide(call)
	switch {
	case e.Call.By == "hook" || e.Call.By == "scope":
		c.leave(call.String(), fmt.Sprintf("%s, by a %s", e.Call.Decision.Action, e.Call.By))
	case d.Action != policy.Allow && d.Rule == "default":
		c.leave(call.String(), fmt.Sprintf("%s, by the ceiling's default", d.Action))
	case d.Action != policy.Allow:
		c.leave(call.String(), fmt.Sprintf("%s, by %s", d.Action, source(trial.RulingOf(d))))
	case c.first(fmt.Sprintf("call %q", call)) && c.strict.Decide(call).Action != policy.Allow:
		c.wanted = append(c.wanted, call)
	}
	return d.Grants
}

func (c *coverage) connection(to *audit.Connection, grants []string) {
	if c.strict.DecideHost(to.Host, to.Port, grants...).Action == netpolicy.Allow {
		if v := trial.DecideConnection(c.strict, to, grants); v.Action != netpolicy.Allow {
			c.leave(auditview.Target(to)+" "+to.Request, "deny, by an HTTP rule")
		}
		return
	}
	// The sandbox chose the name, so it must not be read as a pattern or a preset.
	if _, _, err := netpolicy.ParseTarget(auditview.Target(to)); err != nil || strings.Contains(to.Host, audit.Placeholder) {
		c.leave(auditview.Target(to), "it is no host name, or has a masked secret")
		return
	}
	if v := c.lenient.DecideHost(to.Host, to.Port, grants...); v.Action != netpolicy.Allow {
		if v.Rule == "default" {
			v.Rule = "the ceiling"
		}
		c.leave(auditview.Target(to), fmt.Sprintf("%s, by %s", v.Action, v.Rule))
		return
	}
	text := auditview.Target(to)
	if (to.Port == 80 || to.Port == 443) && net.ParseIP(to.Host) == nil {
		text = to.Host
	}
	if entry, err := netpolicy.CanonicalEntry(text); err != nil {
		c.leave(auditview.Target(to), err.Error())
	} else if c.first("host " + entry) {
		c.Egress = append(c.Egress, entry)
	}
}

// chooseRules tries the suggested rules, so that what is printed is known to work.
func (c *coverage) chooseRules() error {
	rules := slices.DeleteFunc(policy.Suggest(c.wanted), func(rule string) bool {
		_, err := policy.NewClassifier(policy.Policy{Rules: []policy.Rule{{Action: policy.Allow, Match: rule}}})
		return err != nil || strings.Contains(rule, audit.Placeholder)
	})
	with, err := c.variant(policy.Deny, netpolicy.Enforce, rules)
	if err != nil {
		return err
	}
	missed := func(call policy.Call) bool { return with.Decide(call).Action != policy.Allow }
	var covered []policy.Call
	for _, call := range c.wanted {
		if missed(call) {
			c.leave(call.String(), "no narrow rule covers it, as part of it is masked or not known until it runs")
		} else {
			covered = append(covered, call)
		}
	}
	// The policy may already cover the part of a call that a rule is for.
	if len(rules)*(len(covered)+len(rules)+len(c.layers.Own.Rules)) <= maxTrials {
		for i := len(rules) - 1; i >= 0; i-- {
			fewer := slices.Delete(slices.Clone(rules), i, i+1)
			if with, err = c.variant(policy.Deny, netpolicy.Enforce, fewer); err != nil {
				return err
			}
			if !slices.ContainsFunc(covered, missed) {
				rules = fewer
			}
		}
	}
	c.Rules = append(c.Rules, rules...)
	return nil
}
