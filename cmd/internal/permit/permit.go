// Package permit is "allow from now on": it adds to a policy file what lets a
// call or a connection pass without a question.
//
// In every function, the file "" is the user's own, and narrow holds the scopes
// that the session is within.
package permit

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// Rule returns the rule that Add would add, or several with commas between them.
// It fails if no rule would stop the question, and says why.
func Rule(policyFile string, call policy.Call, narrow ...policy.Policy) (string, error) {
	own, around, err := find(policyFile, narrow)
	if err != nil {
		return "", err
	}
	rules, err := around.rules(own, call)
	if err == nil && len(rules) == 0 {
		err = errors.New("the rules allow this call already, so it is a hook that asks")
	}
	return describe(rules), err
}

// Add saves and records narrow allow rules for a call. If it would still be asked
// about, nothing changes. If it is allowed already, the rule is empty.
func Add(policyFile string, call policy.Call, narrow ...policy.Policy) (rule string, revision policy.Revision, err error) {
	return edit(policyFile, narrow, "allow ", func(e *policy.Editor, own policy.Policy, around layers) (string, error) {
		rules, err := around.rules(own, call)
		if err != nil {
			return "", err
		}
		return describe(rules), e.AddRules(rules...)
	})
}

// HostRule is Rule for AddHost.
func HostRule(policyFile, host string, port int, narrow ...policy.Policy) (string, error) {
	own, around, err := find(policyFile, narrow)
	if err != nil {
		return "", err
	}
	return around.entry(own, host, port)
}

// HostEntry is HostRule for a policy and a ceiling that have been read.
func HostEntry(own policy.Policy, ceiling *policy.Policy, host string, port int, narrow ...policy.Policy) (string, error) {
	return between(ceiling, narrow).entry(own, host, port)
}

// AddHost is Add for a connection. It moves the host's own entry from egress.ask to
// egress.allow. An entry that asks about other hosts too stays, so that is an error.
func AddHost(policyFile, host string, port int, narrow ...policy.Policy) (entry string, revision policy.Revision, err error) {
	return edit(policyFile, narrow, "allow the host ", func(e *policy.Editor, own policy.Policy, around layers) (string, error) {
		entry, err := around.entry(own, host, port)
		if err == nil {
			_, err = e.RemoveHost(policy.Ask, entry)
		}
		if err != nil {
			return "", err
		}
		return entry, e.AddHosts(policy.Allow, entry)
	})
}

// layers are the policies around the one that is edited.
type layers struct{ outer, inner []policy.Policy }

func find(file string, narrow []policy.Policy) (policy.Policy, layers, error) {
	own, ceiling, err := policy.Find(file)
	return own, between(ceiling, narrow), err
}

func between(ceiling *policy.Policy, narrow []policy.Policy) layers {
	around := layers{inner: narrow}
	if ceiling != nil {
		around.outer = []policy.Policy{*ceiling}
	}
	return around
}

func (l layers) with(own policy.Policy) (all *policy.Classifier, err error) {
	for _, p := range slices.Concat(l.outer, []policy.Policy{own}, l.inner) {
		inner, err := policy.NewClassifier(p)
		if err != nil {
			return nil, err
		}
		all = inner.Within(all)
	}
	return all, nil
}

// rules returns what own lacks for the call to be allowed.
func (l layers) rules(own policy.Policy, call policy.Call) ([]policy.Rule, error) {
	decide := func(added []policy.Rule) (policy.Decision, error) {
		p := own
		p.Rules = slices.Concat(own.Rules, added)
		c, err := l.with(p)
		if err != nil {
			return policy.Decision{}, err
		}
		return c.Decide(call), nil
	}
	var rules []policy.Rule
	for _, match := range policy.Suggest([]policy.Call{call}) {
		rules = append(rules, policy.Rule{Action: policy.Allow, Match: match})
	}
	switch d, err := decide(rules); {
	case err != nil:
		return nil, err
	case d.Action == policy.Allow:
	case d.Rule == "default" && d.File == own.File:
		return nil, errors.New("only a rule for every command would cover this call, as part of it is not known until it runs")
	default:
		where := d.File
		if d.Line > 0 {
			where += ":" + strconv.Itoa(d.Line)
		}
		return nil, fmt.Errorf("an allow rule would change nothing, since %q in %s says %s; change that instead", d.Rule, cmp.Or(where, "the session's policy"), d.Action)
	}
	// Parts of a script may be covered already.
	for i := len(rules) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(rules), i, i+1)
		if d, err := decide(fewer); err == nil && d.Action == policy.Allow {
			rules = fewer
		}
	}
	return rules, nil
}

func describe(rules []policy.Rule) string {
	var matches []string
	for _, r := range rules {
		matches = append(matches, r.Match)
	}
	return strings.Join(matches, ", ")
}

// entry returns the allowlist entry that lets a connection pass, once it has left egress.ask.
func (l layers) entry(own policy.Policy, host string, port int) (string, error) {
	// The sandbox chose the name, which must not pass for a pattern.
	name, err := netpolicy.CanonicalHost(host)
	if err != nil {
		return "", err
	}
	entry, err := netpolicy.CanonicalEntry(net.JoinHostPort(strings.Trim(name, "[]"), strconv.Itoa(port)))
	if err != nil {
		return "", err
	}
	egress := *cmp.Or(own.Egress, new(netpolicy.Policy))
	if (port == 80 || port == 443) && !slices.ContainsFunc(egress.Ask, spells(entry)) {
		entry = name
	}
	egress.Ask = slices.DeleteFunc(slices.Clone(egress.Ask), spells(entry))
	egress.Allow = append(slices.Clone(egress.Allow), entry)
	own.Egress = &egress
	c, err := l.with(own)
	if err != nil {
		return "", err
	}
	if c.DecideHost(host, port).Action == netpolicy.Allow {
		return entry, nil
	}
	return "", fmt.Errorf("to allow %s would change nothing, since %s; change that instead", entry, l.obstacle(own, host, port))
}

// obstacle names the outermost layer that keeps a connection from passing, and its entry.
func (l layers) obstacle(own policy.Policy, host string, port int) string {
	for i, p := range slices.Concat(l.outer, []policy.Policy{own}, l.inner) {
		if p.Egress == nil {
			continue
		}
		where := strings.TrimSpace("the session's scope " + p.File)
		if i < len(l.outer) {
			where = "the machine's ceiling " + p.File
		} else if i == len(l.outer) {
			where = "the policy"
		}
		switch v := p.Egress.Verdict(host, port); {
		case v.Action == netpolicy.Allow:
		case v.Rule == "default":
			return where + " does not allow it"
		default:
			return fmt.Sprintf("the egress entry %q in %s says %s", v.Rule, where, v.Action)
		}
	}
	return "its pinned address is denied"
}

func spells(entry string) func(string) bool {
	return func(text string) bool {
		canonical, _ := netpolicy.CanonicalEntry(text) // The policy has loaded.
		return canonical == entry
	}
}

// edit opens the log first, so that no change is made where none can be recorded.
func edit(file string, narrow []policy.Policy, verb string, change func(*policy.Editor, policy.Policy, layers) (string, error)) (added string, rev policy.Revision, err error) {
	log, err := openLog()
	if err != nil {
		return "", rev, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	rev, err = policy.EditFile(file, func(e *policy.Editor) error {
		own, around, err := find(file, narrow) // Now that other editors wait.
		if err == nil {
			added, err = change(e, own, around)
		}
		return err
	})
	if err != nil {
		return "", rev, err
	}
	if rev.Changed {
		saved := &audit.PolicyChange{File: rev.Policy.File, Summary: verb + added, Old: rev.OldHash, New: rev.NewHash}
		err = log.Append(audit.Record{Policy: rev.NewHash, PolicyChange: saved})
	}
	return added, rev, err
}

func openLog() (*audit.Log, error) {
	sup, err := supervisor.New(supervisor.Config{Backends: []sandbox.Backend{namespace.New(namespace.Options{})}})
	if err != nil {
		return nil, err
	}
	_ = sup.Close() // Its housekeeping is not this change's concern.
	return audit.Open(sup.Home())
}
