// Package gateway is a sandbox's only way out. It takes the connections that
// were caught inside, judges them by a netpolicy.Table, and carries those that
// pass. It reads TLS only for hosts that have HTTP rules or secrets.
package gateway

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/dial"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/relay"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/trust"
)

// A Conn is the host's end of a connection with a process in a sandbox. A *net.TCPConn is fastest.
type Conn interface {
	net.Conn
	CloseWrite() error
	// SetLinger(0) makes Close reset the connection.
	SetLinger(seconds int) error
}

// Config is what a Gateway needs for its whole life. Every field may be nil.
type Config struct {
	// Record is told of every connection and every refusal, from many goroutines.
	// It must not call the Gateway.
	Record func(Event)
	// Approve decides on a host that needs approval, and must return when ctx is
	// done. Without it such a host is refused.
	Approve func(ctx context.Context, owner uint64, host string, port int) bool
	// Getenv reads the proxy variables, SSL_CERT_FILE and SSL_CERT_DIR. The default is os.Getenv.
	Getenv func(string) string

	// Lookup, Dial and Interfaces replace the machine's resolver, its TCP and the list of its own addresses.
	Lookup     func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial       func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	Interfaces func() ([]netip.Addr, error)
}

// A Gateway serves one session. Until the first Update it refuses everything.
type Gateway struct {
	config    Config
	resolver  dial.Resolver
	proxies   func() *dial.Proxies
	roots     func() ([]byte, error)
	authority trust.Authority
	pipes     relay.Pipes
	running   sync.WaitGroup
	// carried counts the bytes of all connections.
	carried atomic.Int64
	// rules is written under mu.
	rules atomic.Pointer[rules]

	mu           sync.Mutex
	closed       bool
	links        map[*link]struct{}
	grants       map[uint64][]*grant
	placeholders map[string]string
}

// allLinks counts those of every Gateway, which must leave the process descriptors for its other work.
var allLinks atomic.Int64

// maxLinks allows each two sockets and a pipe.
var maxLinks = sync.OnceValue(func() int64 {
	const reserve = 128
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // If it fails, the usual one stays.
	return max((int64(min(limit.Cur, 1<<30))-reserve)/4, 1)
})

// fewLinks is enough for a session to go on with ordinary work.
const fewLinks = 16

// room is how far a Gateway with this many links may fill allLinks. The last
// eighth is for those that have few, so that one session cannot shut out the rest.
func room(links int) int64 {
	if links < fewLinks {
		return maxLinks()
	}
	return maxLinks() - maxLinks()/8
}

type grant struct{ entries []string }

// New does no work until a connection or Trust needs it.
func New(config Config) *Gateway {
	if config.Record == nil {
		config.Record = func(Event) {}
	}
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	if config.Dial == nil {
		config.Dial = dial.TCP
	}
	g := &Gateway{
		config:   config,
		resolver: dial.Resolver{Lookup: config.Lookup, Interfaces: config.Interfaces},
		proxies:  sync.OnceValue(func() *dial.Proxies { return dial.ReadProxies(config.Getenv) }),
		roots:    sync.OnceValues(func() ([]byte, error) { return trust.Machine(config.Getenv) }),
		links:    map[*link]struct{}{}, grants: map[uint64][]*grant{}, placeholders: map[string]string{},
	}
	_ = g.Update(Rules{}) // Empty rules cannot fail.
	return g
}

// Handle takes over a connection that a process made to a name or an address.
// It waits for nothing but Record. A refusal that needs no lookup or approval
// is recorded before it returns, and every refusal before the client can see it.
func (g *Gateway) Handle(c Conn, host string, port int, owner uint64) {
	if canonical, err := netpolicy.CanonicalHost(host); err == nil {
		host = canonical
	} else {
		host = fmt.Sprintf("%.255s", host)
	}
	l := &link{g: g, client: c, host: host, port: port, owner: owner}
	if v := g.admit(l); v.Action == netpolicy.Deny {
		g.config.Record(l.event(v))
		reset(c)
	}
}

// admit starts to serve the link, unless it returns a denial.
func (g *Gateway) admit(l *link) netpolicy.Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.rules.Load()
	v, limits := g.judge(l), r.table.Limits()
	switch {
	case v.Action == netpolicy.Deny:
		return v
	case g.closed:
		return refusal(ruleDefault, "%s was refused because the session has ended.", l)
	case v.Action == netpolicy.Ask && g.config.Approve == nil:
		return refusal(v.Rule, "%s Nobody can be asked in this session. To allow it, move %q from egress.ask to egress.allow.", v.Reason, v.Rule)
	case len(g.links) >= limits.Connections:
		return refusal(ruleConnections, "%s was refused because the session has %d connections open, which is its limit. Close some, or raise %s.", l, limits.Connections, ruleConnections)
	case allLinks.Load() >= room(len(g.links)):
		return refusal(ruleConnections, "%s was refused because Cordon has descriptors for only %d connections, and keeps some for other sessions. Close some, or raise its hard limit (ulimit -Hn).", l, maxLinks())
	case limits.Bytes > 0 && g.carried.Load() >= limits.Bytes:
		return l.overBytes(limits.Bytes)
	}
	l.begin(v, r)
	g.links[l] = struct{}{}
	allLinks.Add(1)
	g.running.Go(l.run)
	return v
}

// Grant allows more entries to the connections of one owner, which zero is not.
// When revoke returns, those that only the grant allowed are closed and recorded.
func (g *Gateway) Grant(owner uint64, entries []string) (revoke func()) {
	if owner == 0 || len(entries) == 0 {
		return func() {}
	}
	given := &grant{slices.Clone(entries)}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.grants[owner] = append(g.grants[owner], given)
	return func() {
		g.mu.Lock()
		g.grants[owner] = slices.DeleteFunc(g.grants[owner], func(other *grant) bool { return other == given })
		if len(g.grants[owner]) == 0 {
			delete(g.grants, owner)
		}
		var lapsed []*link
		for l := range g.links {
			if l.owner == owner && g.rejudge(l).Action == netpolicy.Deny {
				lapsed = append(lapsed, l)
			}
		}
		g.mu.Unlock()
		for _, l := range lapsed {
			l.end(ending{reason: "The call that it was granted to has ended."})
		}
	}
}

// Close ends and records every connection.
func (g *Gateway) Close() error {
	g.mu.Lock()
	g.closed = true
	open := make([]*link, 0, len(g.links))
	for l := range g.links {
		open = append(open, l)
	}
	g.mu.Unlock()
	for _, l := range open {
		l.end(ending{reason: "The session has ended."})
	}
	g.running.Wait()
	g.resolver.Close()
	g.pipes.Close()
	return nil
}

func reset(c net.Conn) {
	if tcp, ok := c.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = c.Close()
}
