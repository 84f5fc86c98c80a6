package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

// An Editor changes the text of a policy, and keeps the rest of it byte for byte.
// Doing what is already done changes nothing. After an error it must be thrown away.
type Editor struct {
	name string
	doc  *yamldoc.Doc
}

// NewEditor takes a policy that is well formed. Its tests may fail, so that an
// edit can be what makes them pass.
func NewEditor(name string, data []byte) (*Editor, error) {
	r, err := newFileReader(name, data)
	if err != nil {
		return nil, err
	}
	r.policy(Policy{})
	if err := r.err(); err != nil {
		return nil, err
	}
	return &Editor{name, r.doc}, nil
}

// Bytes returns the text as it now stands, in the encoding that it came in.
func (e *Editor) Bytes() []byte { return e.doc.Bytes() }

// Policy returns what the text now says. What it omits is zero.
func (e *Editor) Policy() Policy { return (&fileReader{name: e.name, doc: e.doc}).policy(Policy{}) }

// AddRules appends rules, which cannot have Limits. If the policy has one with
// the same action and pattern, however spelt, that one takes the new rule's
// reason, tier and image where they are set, and gains its egress.
func (e *Editor) AddRules(rules ...Rule) error {
	known := map[string]int{}
	have := e.Policy().Rules
	for i, r := range slices.Backward(have) {
		key, _ := editKey(r) // NewEditor checked it.
		known[key] = i
	}
	var added []*yaml.Node
	flush := func() error { // Each edit costs a parse, so new rules go in together.
		if len(added) == 0 {
			return nil
		}
		defer func() { added = nil }()
		return e.doc.Append(e.doc.Root, []string{"rules"}, added...)
	}
	for _, r := range rules {
		r, key, err := cleanForEdit(r)
		if err != nil {
			return err
		}
		i, ok := known[key]
		if !ok {
			known[key], have, added = len(have), append(have, r), append(added, editNode(r))
			continue
		}
		if err = flush(); err == nil {
			err = e.update(i, &have[i], r)
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// editKey is the same for rules that differ only in spelling and in their settings.
func editKey(r Rule) (string, error) {
	compiled, fault := compileTyped(r)
	if fault != nil {
		return "", fault
	}
	return string(r.Action) + " " + compiled.canonical(), nil
}

func cleanForEdit(r Rule) (_ Rule, key string, err error) {
	if r.Limits != (Limits{}) {
		return r, "", errors.New("a rule's limits can only be written by hand")
	}
	r.Match, r.Reason = strings.TrimSpace(r.Match), strings.TrimSpace(r.Reason)
	if r.Egress, err = canonicalHosts(r.Egress, nil); err != nil {
		return r, "", err
	}
	if r.Tier != "" {
		if r.Tier, err = parseFileTier(string(r.Tier)); err != nil {
			return r, "", err
		}
	}
	key, err = editKey(r)
	return r, key, err
}

// canonicalHosts spells entries one way, and leaves out those that are had or repeated.
func canonicalHosts(entries, had []string) (fresh []string, err error) {
	for _, entry := range entries {
		if entry, err = netpolicy.CanonicalEntry(entry); err != nil {
			return nil, err
		}
		if !slices.Contains(had, entry) && !slices.Contains(fresh, entry) {
			fresh = append(fresh, entry)
		}
	}
	return fresh, nil
}

func editNode(r Rule) *yaml.Node {
	n := yamldoc.Map()
	for _, pair := range [][2]string{{string(r.Action), r.Match}, {"reason", r.Reason}, {"tier", string(r.Tier)}, {"image", r.Image}} {
		if pair[1] != "" {
			n.Content = append(n.Content, yamldoc.Text(pair[0]), yamldoc.Text(pair[1]))
		}
	}
	if len(r.Egress) > 0 {
		n.Content = append(n.Content, yamldoc.Text("egress"), yamldoc.List(r.Egress...))
	}
	return n
}

// update merges r into the file's rule i, and into old, which mirrors it.
func (e *Editor) update(i int, old *Rule, r Rule) error {
	node := func() *yaml.Node { return yamldoc.Get(e.doc.Root, "rules").Content[i] }
	for _, field := range []struct {
		key   string
		old   *string
		value string
	}{{"reason", &old.Reason, r.Reason}, {"tier", (*string)(&old.Tier), string(r.Tier)}, {"image", &old.Image, r.Image}} {
		if field.value == "" || field.value == *field.old {
			continue
		}
		*field.old = field.value
		if err := e.doc.Set(node(), []string{field.key}, yamldoc.Text(field.value)); err != nil {
			return err
		}
	}
	fresh, err := canonicalHosts(r.Egress, old.Egress)
	if len(fresh) == 0 {
		return err
	}
	old.Egress = append(old.Egress, fresh...)
	return e.doc.Append(node(), []string{"egress"}, yamldoc.List(fresh...).Content...)
}

// RemoveRule removes the rules with this action and pattern, however spelt, and
// reports whether there were any.
func (e *Editor) RemoveRule(action Action, match string) (bool, error) {
	want, err := editKey(Rule{Action: action, Match: match})
	if err != nil {
		return false, err
	}
	rules := e.Policy().Rules
	return e.remove([]string{"rules"}, len(rules), func(i int) bool {
		key, _ := editKey(rules[i])
		return key == want
	})
}

// AddHosts appends allowlist entries to the egress section's list for an action.
func (e *Editor) AddHosts(action Action, entries ...string) error {
	have, err := e.hosts(action)
	if err != nil {
		return err
	}
	fresh, err := canonicalHosts(entries, have)
	if len(fresh) == 0 {
		return err
	}
	return e.doc.Append(e.doc.Root, []string{"egress", string(action)}, yamldoc.List(fresh...).Content...)
}

// RemoveHost removes an entry from the egress section's list for an action, and
// reports whether it was there.
func (e *Editor) RemoveHost(action Action, entry string) (bool, error) {
	have, err := e.hosts(action)
	if err != nil {
		return false, err
	}
	if entry, err = netpolicy.CanonicalEntry(entry); err != nil {
		return false, err
	}
	return e.remove([]string{"egress", string(action)}, len(have), func(i int) bool { return have[i] == entry })
}

func (e *Editor) hosts(action Action) ([]string, error) {
	egress := e.Policy().Egress
	if egress == nil {
		egress = &netpolicy.Policy{}
	}
	list, ok := map[Action][]string{Allow: egress.Allow, Ask: egress.Ask, Deny: egress.Deny}[action]
	if !ok {
		return nil, fmt.Errorf("%q is not an action; write allow, ask or deny", action)
	}
	return list, nil
}

func (e *Editor) remove(path []string, length int, unwanted func(i int) bool) (found bool, err error) {
	for i := length - 1; i >= 0 && err == nil; i-- {
		if unwanted(i) {
			found, err = true, e.doc.Remove(yamldoc.Get(e.doc.Root, path...), i)
		}
	}
	return found, err
}
