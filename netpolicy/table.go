package netpolicy

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// The limits of a policy that sets none. Bytes have no default limit.
const (
	defaultConnections = 4096
	defaultIdle        = 24 * time.Hour
)

// A Table is a stack of policies, compiled. It never changes, so goroutines may share it.
type Table struct {
	// layers has at least one, and the outermost first.
	layers []*layer
	limits Limits
	roots  []string
}

// Compile stacks policies, outermost first. A connection must pass them all. A
// nil one imposes nothing, but if all are nil only grants allow a host.
func Compile(layers ...*Policy) (*Table, error) {
	t := &Table{}
	for _, p := range layers {
		if p == nil {
			continue
		}
		if err := p.Validate(); err != nil {
			return nil, err
		}
		l, _, err := compileLists(p)
		if err == nil {
			err = l.compileHTTP(p.HTTP)
		}
		if err != nil {
			return nil, err
		}
		t.layers = append(t.layers, l)
		t.limits = Limits{tighter(t.limits.Connections, p.Limits.Connections), tighter(t.limits.Bytes, p.Limits.Bytes), tighter(t.limits.Idle, p.Limits.Idle)}
		for _, root := range p.Roots {
			if !slices.Contains(t.roots, root) {
				t.roots = append(t.roots, root)
			}
		}
	}
	if t.layers == nil {
		t.layers = []*layer{{}}
	}
	t.limits.Connections = cmp.Or(t.limits.Connections, defaultConnections)
	t.limits.Idle = cmp.Or(t.limits.Idle, defaultIdle)
	return t, nil
}

func tighter[T ~int | ~int64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Limits returns the tightest that any layer sets, or else the default. Zero bytes means no limit.
func (t *Table) Limits() Limits { return t.limits }

// Roots returns the files of every layer.
func (t *Table) Roots() []string { return slices.Clone(t.roots) }

// Verdict judges a connection to a name or an address as it is written; Reach
// judges where it leads. Grants are further entries to allow, which a layer's
// deny and ask lists beat. Of the strictest verdicts it returns the innermost,
// or else a denial by a layer with a Source.
func (t *Table) Verdict(host string, port int, grants ...string) Verdict {
	to, err := target(host, port)
	if err != nil {
		return Verdict{Deny, defaultRule, err.Error() + "."}
	}
	var granted list
	if faulty, err := granted.addAll(grants, false); err != nil {
		return faultyEntry(faulty, err)
	}
	pin, _ := t.pin(to.name)
	strictest := Verdict{Action: Allow}
	for _, l := range t.layers {
		v := l.verdict(to, pin, &granted)
		if v.Action == Deny && l.source != "" {
			return v // To change the others would not help.
		}
		if v.Action == Deny || v.Action == strictest.Action || strictest.Action == Allow {
			strictest = v
		}
	}
	return strictest
}

// Pin returns the address that the outermost layer to pin a name gives it.
func (t *Table) Pin(host string) (netip.Addr, bool) {
	name, _ := asciiName(host)
	addr, _ := t.pin(name)
	return addr, addr.IsValid()
}

// pin also returns the index of the layer that pins name, or the number of layers.
func (t *Table) pin(name string) (netip.Addr, int) {
	for i, l := range t.layers {
		if addr, ok := l.pins[name]; ok {
			return addr, i
		}
	}
	return netip.Addr{}, len(t.layers)
}

// CanonicalHost returns the one spelling of a single name or address, such as a sandbox asks for.
func CanonicalHost(host string) (string, error) {
	to, err := target(host, 1)
	to.ports = ports{}
	return to.String(), err
}
