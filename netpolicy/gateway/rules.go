package gateway

import (
	"crypto/x509"
	"net/netip"
	"slices"
	"sync"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/mask"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/trust"
)

// Rules are what may change while a session runs. A nil Table allows only what is granted.
type Rules struct {
	Table   *netpolicy.Table
	Secrets []Secret
}

// rules are Rules, ready for use. They never change.
type rules struct {
	table   *netpolicy.Table
	secrets []secret
	// masks has earlier rules' secrets too, since a server may remember them.
	masks mask.Set
	// inspects reports whether any host has HTTP rules or a secret.
	inspects   bool
	extraRoots []byte
	pool       func() (*x509.CertPool, error)
}

// A scrutiny is how closely a host's traffic is read.
type scrutiny int

const (
	namesOnly scrutiny = iota
	// ifHTTP is for a secret's hosts, to which other protocols pass.
	ifHTTP
	onlyHTTP
)

func (r *rules) scrutiny(host string, port int) scrutiny {
	switch {
	case !r.inspects:
		return namesOnly
	case r.table.HasHTTPRules(host, port):
		return onlyHTTP
	case len(r.secretsFor(host, port)) > 0:
		return ifHTTP
	}
	return namesOnly
}

// Update puts rules in force, or changes nothing and says why. It closes the
// connections that they refuse, and those that they would inspect but cannot.
// Trust and Placeholders may then have new answers.
func (g *Gateway) Update(with Rules) (err error) {
	r := &rules{table: with.Table}
	if r.table == nil {
		if r.table, err = netpolicy.Compile(); err != nil {
			return err
		}
	}
	if r.secrets, err = compileSecrets(with.Secrets); err != nil {
		return err
	}
	if r.extraRoots, err = trust.Read(r.table.Roots()); err != nil {
		return err
	}
	r.pool = sync.OnceValues(func() (*x509.CertPool, error) {
		machine, err := g.roots()
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(slices.Concat(machine, r.extraRoots))
		return pool, err
	})
	domains, ranges := r.table.HTTPHosts()
	for _, s := range r.secrets {
		d, p := s.hosts.Hosts()
		domains, ranges = append(domains, d...), append(ranges, p...)
	}
	if r.inspects = len(domains)+len(ranges) > 0; r.inspects {
		g.authority.Permit(domains, ranges)
	}
	for l, how := range g.install(r) {
		l.end(how)
	}
	return nil
}

// install returns the links that must end under the new rules.
func (g *Gateway) install(r *rules) map[*link]ending {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.adoptSecrets(r, g.rules.Load())
	g.rules.Store(r)
	ends := map[*link]ending{}
	for l := range g.links {
		if v := g.rejudge(l); v.Action == netpolicy.Deny {
			v.Reason = "The policy changed, and the connection was closed. " + v.Reason
			ends[l] = ending{refused: &refused{verdict: v}}
		} else if !l.inspected && r.scrutiny(l.host, l.port) > l.scrutiny {
			ends[l] = ending{reason: "The policy changed, and the host now has HTTP rules or a secret. Connect again."}
		}
		l.idle.Reset(0)
	}
	return ends
}

// granted needs mu, as do judge and rejudge.
func (g *Gateway) granted(owner uint64) (entries []string) {
	for _, given := range g.grants[owner] {
		entries = append(entries, given.entries...)
	}
	return entries
}

// judge weighs the link's host, and its address if that is known.
func (g *Gateway) judge(l *link) netpolicy.Verdict {
	table, grants := g.rules.Load().table, g.granted(l.owner)
	v := table.Verdict(l.host, l.port, grants...)
	if v.Action == netpolicy.Deny {
		return v
	}
	addrs := l.reached
	if addr, ok := l.fixedAddress(table); ok && addrs == nil {
		addrs = []netip.Addr{addr}
	}
	for _, addr := range addrs {
		if reach := table.Reach(l.host, l.port, addr, g.resolver.Own, grants...); reach.Action == netpolicy.Deny {
			return reach
		}
	}
	return v
}

// rejudge weighs a link that was admitted, and the requests that it is serving.
func (g *Gateway) rejudge(l *link) netpolicy.Verdict {
	v := g.judge(l)
	if v.Action == netpolicy.Ask && !l.asked {
		return refusal(v.Rule, "%s Connect again to ask for it.", v.Reason)
	}
	for r := range l.requests {
		if v := r.judge(g.rules.Load().table, l); v.Action == netpolicy.Deny {
			return v
		}
	}
	return v
}

// Trust returns in PEM what a sandbox must trust. Added has the session's
// authority, if a host is inspected, and the policy's roots. Bundle has the
// machine's roots as well. Both are nil if there is nothing to add.
//
// The authority may sign only for inspected hosts, so an Update that adds one
// changes its certificate.
func (g *Gateway) Trust() (added, bundle []byte, err error) {
	r := g.rules.Load()
	if r.inspects {
		if added, err = g.authority.PEM(); err != nil {
			return nil, nil, err
		}
	}
	if added = append(added, r.extraRoots...); added == nil {
		return nil, nil, nil
	}
	machine, err := g.roots()
	if err != nil {
		return nil, nil, err
	}
	return added, slices.Concat(added, machine), nil
}
