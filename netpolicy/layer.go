package netpolicy

import (
	"fmt"
	"net/netip"
	"strings"
)

// A layer is one compiled Policy.
type layer struct {
	report           bool
	source           string
	allow, ask, deny list
	pins             map[string]netip.Addr
	// httpHosts indexes http.
	httpHosts list
	http      []httpRule
}

// compileLists returns p without its HTTP rules, or the first entry that cannot be read.
func compileLists(p *Policy) (l *layer, faulty string, err error) {
	l = &layer{report: p.Mode == Report, source: p.Source, pins: map[string]netip.Addr{}}
	for _, part := range []struct {
		into  *list
		texts []string
	}{{&l.deny, p.Deny}, {&l.ask, p.Ask}, {&l.allow, p.Allow}} {
		if faulty, err := part.into.addAll(part.texts, part.into == &l.deny); err != nil {
			return nil, faulty, err
		}
	}
	for text, address := range p.Hosts {
		name, address, err := CanonicalPin(text, address)
		if err != nil {
			return nil, text, err
		}
		addr := netip.MustParseAddr(address)
		if other, ok := l.pins[name]; ok && other != addr {
			return nil, text, fmt.Errorf("%s is pinned twice, in two spellings; keep one", name)
		}
		l.pins[name] = addr
	}
	return l, "", nil
}

func faultyEntry(text string, err error) Verdict {
	return Verdict{Deny, text, "The egress policy is faulty: " + err.Error() + "."}
}

// verdict judges a target, whose name is pinned to pin if that is valid.
func (l *layer) verdict(to entry, pin netip.Addr, grants *list) Verdict {
	by := func(action Action, it item, says string) Verdict {
		return Verdict{action, it.text, fmt.Sprintf("%s %s by the egress entry %q.", to, says, it.text)}
	}
	denied := []entry{to}
	if pin.IsValid() { // A pin is no way round a denied address.
		denied = append(denied, to.at(pin))
	}
	if it, ok := l.deny.find(denied...); ok {
		return by(Deny, it, "is denied")
	}
	if it, ok := l.ask.find(to); ok {
		return by(Ask, it, "needs approval")
	}
	for _, allowed := range []*list{&l.allow, grants} {
		if it, ok := allowed.find(to); ok {
			return by(Allow, it, "is allowed")
		}
	}
	advice := suggest(to, &l.allow, grants)
	if l.source != "" {
		advice = strings.TrimSuffix(advice, ".") + " of " + l.source + "."
	}
	if l.report {
		return Verdict{Allow, defaultRule, fmt.Sprintf("%s is not on the allowlist, and passes only because egress is in report mode. %s", to, advice)}
	}
	return Verdict{Deny, defaultRule, fmt.Sprintf("%s is not on the allowlist. %s", to, advice)}
}

// at returns the target's port at an address.
func (e entry) at(addr netip.Addr) entry {
	return entry{prefix: netip.PrefixFrom(addr, addr.BitLen()), ports: e.ports}
}

// shortest returns the simplest entry that allows a target.
func (e entry) shortest() entry {
	if (entry{}).holdsPorts(e) {
		e.ports = ports{}
	}
	return e
}

// suggest names the entry that would allow to, and an entry that nearly does.
func suggest(to entry, lists ...*list) string {
	advice := fmt.Sprintf("To allow it, add %q to egress.allow.", to.shortest())
	for _, l := range lists {
		if near := l.ofHost(to); len(near) > 0 {
			return fmt.Sprintf("The entry %q does not cover port %d. %s", near[0].text, to.ports.low, advice)
		}
		if near := l.byHost[entry{name: to.name, wildcard: true}]; len(near) > 0 {
			return fmt.Sprintf("The entry %q covers the names below %s, and not that name itself. %s", near[0].text, to.name, advice)
		}
		for _, parent, ok := strings.Cut(to.name, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
			if near := l.byHost[entry{name: parent}]; len(near) > 0 {
				return fmt.Sprintf("The entry %q does not cover the names below %s. %s", near[0].text, parent, advice)
			}
		}
	}
	return advice
}
