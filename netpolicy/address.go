package netpolicy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// A special range is one that a policy must name before a sandbox reaches it.
type special struct {
	prefix netip.Prefix
	what   string
}

// specials lists a range before any that holds it.
var specials = sync.OnceValue(func() (all []special) {
	for _, kind := range [...]struct{ what, ranges string }{
		{"a cloud metadata address", "169.254.169.254/32 169.254.170.2/32 169.254.170.23/32 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32 " +
			"fd00:ec2::254/128 fd00:ec2::23/128 fd20:ce::254/128"},
		{"a loopback address", "127.0.0.0/8 ::1/128"},
		{"an unspecified address", "0.0.0.0/8 ::/128"},
		{"a link-local address", "169.254.0.0/16 fe80::/10"},
		{"a private address", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10"},
		{"a carrier-grade NAT address", "100.64.0.0/10"},
		{"a multicast address", "224.0.0.0/4 ff00::/8"},
		{"a NAT64 address", "64:ff9b::/96 64:ff9b:1::/48"},
		{"a 6to4 address", "2002::/16 192.88.99.0/24"},
		{"a Teredo address", "2001::/32"},
		// The last three are all that lies outside IPv6's global unicast range.
		{"a reserved address", "192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/3 4000::/2 8000::/1"},
	} {
		for text := range strings.FieldsSeq(kind.ranges) {
			all = append(all, special{netip.MustParsePrefix(text), kind.what})
		}
	}
	return all
})

func classify(addr netip.Addr, own func(netip.Addr) bool) (special, bool) {
	all := specials()
	if i := slices.IndexFunc(all, func(s special) bool { return s.prefix.Contains(addr) }); i >= 0 {
		return all[i], true
	}
	if own != nil && own(addr) {
		return special{netip.PrefixFrom(addr, addr.BitLen()), "an address of the host itself"}, true
	}
	return special{}, false
}

// Reach judges the address that a host which has passed Verdict leads to. Own,
// if not nil, tells the machine's own addresses. The answer is never Ask.
//
// A denied address stays denied under any name. One that is not public must be
// named by each layer, in report mode too, with an entry that lies inside its
// range, so that 128.0.0.0/1 opens no private network. A pin names its address
// for its own layer and those within; the layers outside must allow that address,
// or else a pin would turn a name that they allow into any server.
func (t *Table) Reach(host string, port int, addr netip.Addr, own func(netip.Addr) bool, grants ...string) Verdict {
	to, err := target(host, port)
	if err != nil || !addr.IsValid() {
		return Verdict{Deny, defaultRule, fmt.Sprintf("%.300q at %s is not a host.", host, addr)}
	}
	var granted list
	if faulty, err := granted.addAll(grants, false); err != nil {
		return faultyEntry(faulty, err)
	}
	addr = addr.WithZone("").Unmap()
	at := to.at(addr)
	subject := func() string {
		if to.name == "" {
			return to.String()
		}
		return fmt.Sprintf("%s leads to %s, which", to, addr)
	}
	for _, l := range t.layers {
		if it, ok := l.deny.find(at); ok {
			return Verdict{Deny, it.text, fmt.Sprintf("%s is denied by the egress entry %q.", subject(), it.text)}
		}
	}
	kind, isSpecial := classify(addr, own)
	outer := t.layers
	pin, pinner := t.pin(to.name)
	if pin == addr {
		outer = outer[:pinner]
	}
	for _, l := range outer {
		switch {
		case !isSpecial && (pin != addr || l.report):
		case l.allow.holdsWithin(at, kind.prefix), granted.holdsWithin(at, kind.prefix):
		case to.name == "" && l.ask.holdsWithin(at, kind.prefix):
		case pin == addr:
			return Verdict{Deny, defaultRule, fmt.Sprintf("%s is pinned to %s, which an outer policy does not name. To allow it, add %q to egress.allow in that policy, or move the pin there.", to, addr, at.shortest())}
		default:
			advice := fmt.Sprintf("add %q to egress.allow", at.shortest())
			if to.name != "" {
				advice = fmt.Sprintf("pin it with \"%s: %s\" in egress.hosts, or %s", to.name, addr, advice)
			}
			return Verdict{Deny, defaultRule, fmt.Sprintf("%s is %s, and the policy does not name it. To allow it, %s.", subject(), kind.what, advice)}
		}
	}
	return Verdict{Action: Allow, Rule: defaultRule}
}
