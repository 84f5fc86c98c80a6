package netpolicy

import (
	"net/netip"
	"slices"
	"strings"
)

// An item is one entry of a list, with the text that it came from.
type item struct {
	entry
	text  string
	index int
}

// A list finds entries in a time that depends on the target, not on their number.
type list struct {
	// byHost is keyed by entries without their ports.
	byHost map[entry][]item
	// bits holds each length that a prefix in byHost has.
	bits []int
}

func (l *list) add(it item) {
	if l.byHost == nil {
		l.byHost = map[entry][]item{}
	}
	key := it.entry
	key.ports = ports{}
	l.byHost[key] = append(l.byHost[key], it)
	if it.prefix.IsValid() && !slices.Contains(l.bits, it.prefix.Bits()) {
		l.bits = append(l.bits, it.prefix.Bits())
	}
}

// addAll adds what texts stand for, and returns the first that cannot be read.
func (l *list) addAll(texts []string, everyPort bool) (faulty string, err error) {
	for i, text := range texts {
		entries, err := expand(text)
		if err != nil {
			return text, err
		}
		for _, e := range entries {
			if everyPort {
				e = e.denying()
			}
			l.add(item{e, text, i})
		}
	}
	return "", nil
}

// ofHost returns the items that hold the target's host on any port. The caller must not change them.
func (l *list) ofHost(to entry) (items []item) {
	if len(l.byHost) == 0 {
		return nil
	}
	if to.name == "" {
		for _, bits := range l.bits {
			if prefix, err := to.prefix.Addr().Prefix(bits); err == nil {
				items = append(items, l.byHost[entry{prefix: prefix}]...)
			}
		}
		return items
	}
	items = slices.Clip(l.byHost[entry{name: to.name}])
	for _, parent, ok := strings.Cut(to.name, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
		items = append(items, l.byHost[entry{name: parent, wildcard: true}]...)
	}
	return items
}

// find returns the first item written that holds one of the targets.
func (l *list) find(targets ...entry) (first item, ok bool) {
	for _, to := range targets {
		for _, it := range l.ofHost(to) {
			if it.holdsPorts(to) && (!ok || it.index < first.index) {
				first, ok = it, true
			}
		}
	}
	return first, ok
}

// holdsWithin reports whether an item that is no wider than bound holds the target.
func (l *list) holdsWithin(to entry, bound netip.Prefix) bool {
	return slices.ContainsFunc(l.ofHost(to), func(it item) bool { return it.holdsPorts(to) && it.prefix.Bits() >= bound.Bits() })
}

// A Set is a compiled list of entries, in which one without a port means every port.
type Set struct{ list list }

// NewSet compiles entries.
func NewSet(entries []string) (*Set, error) {
	var s Set
	if _, err := s.list.addAll(entries, true); err != nil {
		return nil, err
	}
	return &s, nil
}

// Contains reports whether an entry holds the host and port.
func (s *Set) Contains(host string, port int) bool {
	to, err := target(host, port)
	_, ok := s.list.find(to)
	return ok && err == nil
}

// Hosts returns the domains and ranges that the set's hosts lie in, in no order.
func (s *Set) Hosts() (domains []string, ranges []netip.Prefix) {
	for e := range s.list.byHost {
		if e.name != "" {
			domains = append(domains, e.name)
		} else {
			ranges = append(ranges, e.prefix)
		}
	}
	return domains, ranges
}
