package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// adjust lays the flags that were given over a policy.
func (s *sessionFlags) adjust(p *policy.Policy) {
	to, from := &p.Limits, s.limits
	for flag, set := range map[string]func(){
		"tier":           func() { p.Tier = sandbox.Tier(s.tier) },
		"plan":           func() { p.Mode = policy.Plan },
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

// mayLeaveDefaultTier reports whether a session could need what only fullProgram has.
func (s *sessionFlags) mayLeaveDefaultTier() bool {
	other := func(tier sandbox.Tier) bool { return tier != "" && tier != sandbox.Namespace }
	for _, file := range append([]string{cmp.Or(s.policyFile, policy.UserFile()), policy.CeilingFile}, s.scopeFiles...) {
		info, err := os.Stat(file)
		if err != nil {
			continue
		}
		if !info.Mode().IsRegular() {
			return true // A pipe can be read only once.
		}
		p, _ := policy.LoadCeiling(file) // The session says what is wrong with it.
		if other(p.Tier) || slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return other(r.Tier) }) {
			return true
		}
	}
	return other(sandbox.Tier(s.tier))
}
