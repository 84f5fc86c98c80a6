// Package netpolicy decides which hosts a sandbox may connect to. It judges
// names and addresses as they are written, and never resolves or dials one.
package netpolicy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// An Action is what happens to a connection. Any value but these three denies it.
type Action string

// Deny beats Ask, and Ask beats Allow.
const (
	Deny  Action = "deny"
	Ask   Action = "ask"
	Allow Action = "allow"
)

// A Mode says what happens to a host that no entry names.
type Mode string

// Enforce, like the zero Mode, denies such a host. Report lets it through, to
// learn what a job needs. Deny and Ask entries hold in both.
const (
	Enforce Mode = "enforce"
	Report  Mode = "report"
)

// A Policy is an allowlist. A nil one stands for "no egress section", and like
// an empty one it denies every host.
type Policy struct {
	Mode Mode `json:"mode,omitempty"`
	// Each list holds entries in a form that CanonicalEntry takes. One without a
	// port means 80 and 443, but in Deny it means every port.
	Allow []string `json:"allow,omitempty"`
	Ask   []string `json:"ask,omitempty"`
	Deny  []string `json:"deny,omitempty"`
	// Hosts pins names to addresses. A pin allows nothing by itself.
	Hosts map[string]string `json:"hosts,omitempty"`
	// HTTP bounds the requests that allowed hosts get. It allows no host by itself.
	HTTP   []HTTPRule `json:"http,omitempty"`
	Limits Limits     `json:"limits,omitzero"`
	// Roots are PEM files of authorities to trust beside the host's own.
	Roots []string `json:"roots,omitempty"`
	// Source, if set, tells in a refusal where the policy is, such as "the scope review.yaml".
	Source string `json:"-"`
}

// An HTTPRule says which requests a host may get. Each is written as a method,
// a path or both, such as "GET /repos/acme/**".
type HTTPRule struct {
	// Host is an entry. Without a port it means every port.
	Host string `json:"host"`
	// Allow, if set, holds the only requests that pass. Deny beats it.
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// Limits bound a session's connections. Zero leaves a limit at its default.
type Limits struct {
	// Connections is how many may be open at once.
	Connections int `json:"connections,omitempty"`
	// Bytes counts both directions of all connections.
	Bytes int64 `json:"bytes,omitempty"`
	// Idle is how long a connection may carry nothing.
	Idle time.Duration `json:"idle,omitempty"`
}

// A Verdict is the answer for one host and port.
type Verdict struct {
	Action Action `json:"action"`
	// Rule is the entry that decided, or "default".
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

const defaultRule = "default"

// Validate names every entry, pin, rule and limit that cannot be read.
func (p *Policy) Validate() error {
	if p == nil {
		return nil
	}
	var errs []error
	if p.Mode != "" && p.Mode != Enforce && p.Mode != Report {
		errs = append(errs, fmt.Errorf("%q is not an egress mode; write enforce or report", p.Mode))
	}
	for _, text := range slices.Concat(p.Allow, p.Ask, p.Deny) {
		_, err := expand(text)
		errs = append(errs, err)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Hosts)) {
		_, _, err := CanonicalPin(name, p.Hosts[name])
		errs = append(errs, err)
	}
	for _, rule := range p.HTTP {
		_, err := rule.compile()
		errs = append(errs, err)
	}
	if p.Limits.Connections < 0 || p.Limits.Bytes < 0 || p.Limits.Idle < 0 {
		errs = append(errs, errors.New("an egress limit is negative; write a positive one, or leave it out for the default"))
	}
	if slices.Contains(p.Roots, "") {
		errs = append(errs, errors.New("an egress root is empty; write the path of a PEM file"))
	}
	return errors.Join(errs...)
}

// Verdict judges a connection to a name or an address. An entry that cannot be
// read denies, since it may have been meant to. To judge many, use Compile.
func (p *Policy) Verdict(host string, port int) Verdict {
	if p == nil {
		p = &Policy{}
	}
	l, faulty, err := compileLists(p)
	if err != nil {
		return faultyEntry(faulty, err)
	}
	return (&Table{layers: []*layer{l}}).Verdict(host, port)
}

// Covers reports whether a narrower policy may hold the entry: whether all that
// it names is on the Allow list, or the mode is Report, and it is not wholly
// denied. Deny and Ask may still apply to a part of it, so the narrower policy
// must keep both lists.
func (p *Policy) Covers(text string) bool {
	wanted, err := expand(text)
	if p == nil || err != nil || p.Validate() != nil {
		return false
	}
	allowed, denied := expandAll(p.Allow), expandAll(p.Deny)
	for i := range denied {
		denied[i] = denied[i].denying()
	}
	some := false
	for _, e := range wanted {
		if p.Mode != Report && !within(e, allowed) {
			return false
		}
		some = some || !within(e, denied)
	}
	return some
}

// within reports whether each port of e is in one or another of the entries that hold its hosts.
func within(e entry, entries []entry) bool {
	var held []ports
	for _, other := range entries {
		if other.holdsHost(e) {
			held = append(held, other.ports.ranges()...)
		}
	}
	slices.SortFunc(held, func(a, b ports) int { return a.low - b.low })
	for _, want := range e.ports.ranges() {
		next := want.low
		for _, r := range held {
			if r.low <= next {
				next = max(next, r.high+1)
			}
		}
		if next <= want.high {
			return false
		}
	}
	return true
}

// expandAll is for lists that are known to be valid.
func expandAll(texts []string) (all []entry) {
	for _, text := range texts {
		entries, _ := expand(text)
		all = append(all, entries...)
	}
	return all
}
