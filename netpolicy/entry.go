package netpolicy

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// An entry is a set of hosts and ports. It has a name or a prefix, never both.
type entry struct {
	name string
	// wildcard means the names below name, at any depth, and not name itself.
	wildcard bool
	prefix   netip.Prefix
	ports    ports
}

// ports is an inclusive range. The zero value is "none written".
type ports struct{ low, high int }

const maxPort = 65535

func (p ports) ranges() []ports {
	if p == (ports{}) {
		return []ports{{80, 80}, {443, 443}}
	}
	return []ports{p}
}

// denying returns e as a deny list means it: who denies a host does not expect
// its other ports to stay open.
func (e entry) denying() entry {
	if e.ports == (ports{}) {
		e.ports = ports{1, maxPort}
	}
	return e
}

func (e entry) holdsPorts(to entry) bool {
	return slices.ContainsFunc(e.ports.ranges(), func(r ports) bool { return r.low <= to.ports.low && to.ports.high <= r.high })
}

func (e entry) holdsHost(other entry) bool {
	switch e.name {
	case "":
		return other.prefix.IsValid() && e.prefix.Bits() <= other.prefix.Bits() && e.prefix.Contains(other.prefix.Addr())
	case other.name:
		return e.wildcard == other.wildcard
	}
	return e.wildcard && below(other.name, e.name)
}

func below(name, parent string) bool {
	rest, ok := strings.CutSuffix(name, parent)
	return ok && strings.HasSuffix(rest, ".")
}

func (e entry) String() string {
	host := e.name
	switch {
	case e.wildcard:
		host = "*." + host
	case e.prefix.IsSingleIP():
		host = e.prefix.Addr().String()
	case e.prefix.IsValid():
		host = e.prefix.String()
	}
	if e.ports == (ports{}) {
		return host
	}
	if e.prefix.Addr().Is6() {
		host = "[" + host + "]"
	}
	switch e.ports {
	case ports{1, maxPort}:
		return host + ":*"
	case ports{e.ports.low, e.ports.low}:
		return host + ":" + strconv.Itoa(e.ports.low)
	}
	return host + ":" + strconv.Itoa(e.ports.low) + "-" + strconv.Itoa(e.ports.high)
}
