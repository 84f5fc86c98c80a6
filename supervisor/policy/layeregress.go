package policy

import (
	"slices"

	"github.com/cordon-run/cordon/netpolicy"
)

// grants returns the entries that one layer grants the call and no other rules
// out. Inner layers count too, so that a scope's hosts bound its parent's grants.
func (c *Classifier) grants(verdicts []verdict) []string {
	var kept []string
	for _, v := range verdicts {
		for _, entry := range v.grants {
			permitted := !slices.Contains(kept, entry)
			for i, l := range c.layers {
				permitted = permitted && l.permitsGrant(entry, verdicts[i].grants)
			}
			if permitted {
				kept = append(kept, entry)
			}
		}
	}
	return kept
}

// permitsGrant reports whether the layer's allowlist, with its own grants to the call, holds an entry.
func (l *layer) permitsGrant(entry string, own []string) bool {
	if l.Egress == nil {
		return true
	}
	granted := *l.Egress
	granted.Allow = slices.Concat(granted.Allow, own)
	return granted.Covers(entry)
}

func (c *Classifier) compileEgress() (*netpolicy.Table, error) {
	var sections []*netpolicy.Policy
	for _, l := range c.layers {
		sections = append(sections, l.Egress)
	}
	return netpolicy.Compile(sections...)
}

// Egress returns the egress sections of all layers, as a gateway takes them.
func (c *Classifier) Egress() (*netpolicy.Table, error) { return c.egress() }

// DecideHost judges a connection by every layer that has an egress section. If
// none has, it is denied. Grants are the entries that running calls hold; a
// layer's deny and ask lists beat them.
func (c *Classifier) DecideHost(host string, port int, grants ...string) netpolicy.Verdict {
	table, err := c.egress()
	if err != nil {
		return netpolicy.Verdict{Action: netpolicy.Deny, Rule: "default", Reason: "The egress policy is faulty: " + err.Error() + "."}
	}
	return table.Verdict(host, port, grants...)
}
