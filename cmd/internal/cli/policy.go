package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// adjust lays the flags that were given over a policy.
func (s *sessionFlags) adjust(p *policy.Policy) {
	to, from := &p.Limits, s.limits
	for flag, set := range map[string]func(){
		"tier":           func() { p.Tier = sandbox.Tier(s.tier) },
		"plan":           func() { p.Mode = policy.Plan },
		"allow":          func() { p.Egress = allowing(p.Egress, s.allow) },
		"timeout":        func() { to.Timeout = from.Timeout },
		"memory":         func() { to.Memory = from.Memory },
		"cpus":           func() { to.CPUs = from.CPUs },
		"pids":           func() { to.Pids = from.Pids },
		"disk":           func() { to.Disk = from.Disk },
		"max-output":     func() { to.Output = int(s.output) },
		"require-limits": func() { to.Require = true },
	} {
		if s.given(flag) {
			set()
		}
	}
}

func allowing(egress *netpolicy.Policy, entries []string) *netpolicy.Policy {
	wider := *cmp.Or(egress, new(netpolicy.Policy))
	wider.Allow = slices.Concat(wider.Allow, entries)
	return &wider
}

// scopes reads the files of --scope.
func (s *sessionFlags) scopes() (narrow []policy.Policy, err error) {
	for _, file := range s.scopeFiles {
		p, err := policy.LoadCeiling(file)
		if err != nil {
			return nil, fmt.Errorf("--scope: %w", err)
		}
		narrow = append(narrow, p)
	}
	return narrow, nil
}
