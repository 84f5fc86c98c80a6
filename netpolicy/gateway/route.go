package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/dial"
)

// proxiedLookup is short, since a machine behind a proxy may have no DNS at all.
const proxiedLookup = 2 * time.Second

// A route is how a link reaches its host. It is set before the first dial.
type route struct {
	// addrs have been judged. Behind a proxy there may be none, and then lookup says why.
	addrs  []netip.Addr
	lookup error
	// fixed means that the host is an address or is pinned to one.
	fixed bool
	// plain is the proxy for plain HTTP, and other the one for all else.
	plain, other *dial.Proxy
}

func (r *route) proxied() bool { return r.plain != nil || r.other != nil }

func (l *link) fixedAddress(table *netpolicy.Table) (netip.Addr, bool) {
	if addr, err := netip.ParseAddr(l.host); err == nil {
		return addr, true
	}
	return table.Pin(l.host)
}

// forwards reports whether plain HTTP goes to a proxy as whole requests. Many
// will not tunnel to port 80, but one that is given the name would pass over a pin.
func (l *link) forwards() bool {
	r := &l.route
	return r.plain != nil && r.plain.SpeaksHTTP() && (!r.fixed || r.addrs[0].String() == l.host)
}

// plan looks up the host and judges its addresses.
func (l *link) plan() error {
	r := &l.route
	r.plain, r.other = l.g.proxies().For(l.host, l.port)
	if addr, ok := l.fixedAddress(l.g.rules.Load().table); ok {
		r.fixed = true
		if addr.IsLoopback() {
			r.plain, r.other = l.ifLocal(r.plain), l.ifLocal(r.other)
		}
		return l.choose([]netip.Addr{addr})
	}
	ctx := l.ctx
	if r.proxied() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxiedLookup)
		defer cancel()
	}
	addrs, err := l.g.resolver.Resolve(ctx, l.host)
	if r.lookup = err; err != nil && !r.proxied() {
		return err
	}
	return l.choose(addrs)
}

// ifLocal drops a proxy on another machine, whose loopback is not the one that is meant.
func (l *link) ifLocal(p *dial.Proxy) *dial.Proxy {
	if p == nil || p.Err != nil {
		return p
	}
	if addrs, _ := l.g.resolver.Resolve(l.ctx, p.URL.Hostname()); slices.ContainsFunc(addrs, netip.Addr.IsLoopback) {
		return p
	}
	return nil
}

// choose keeps the addresses that the link may reach.
func (l *link) choose(addrs []netip.Addr) error {
	g := l.g
	g.mu.Lock()
	defer g.mu.Unlock()
	var denied error
	for _, addr := range addrs {
		v := g.rules.Load().table.Reach(l.host, l.port, addr, g.resolver.Own, g.granted(l.owner)...)
		if v.Action == netpolicy.Allow {
			l.route.addrs = append(l.route.addrs, addr)
		} else if denied == nil {
			denied = &refused{verdict: v}
		}
	}
	l.reached = l.route.addrs
	if l.reached == nil || l.route.proxied() { // A proxy might pick any of them.
		return denied
	}
	return nil
}

// dial connects to the host, through a proxy if p is not nil.
func (l *link) dial(ctx context.Context, p *dial.Proxy) (net.Conn, error) {
	if p != nil {
		// Proxies have rules of their own about names, so they get the name unless the policy fixes the address.
		to := l.String()
		if l.route.fixed {
			to = net.JoinHostPort(l.route.addrs[0].String(), strconv.Itoa(l.port))
			l.setAddress(l.route.addrs[0])
		}
		return l.dialProxy(ctx, p, to)
	}
	if l.route.addrs == nil {
		return nil, l.route.lookup
	}
	c, addr, err := dial.Func(l.g.config.Dial).First(ctx, l.route.addrs, l.port)
	l.setAddress(addr)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s did not take the connection: %w", l, err)
	}
	return c, nil
}

func (l *link) setAddress(addr netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.address = addr.String()
}

// dialProxy connects to a proxy, and through it to a host and port unless to is empty.
func (l *link) dialProxy(ctx context.Context, p *dial.Proxy, to string) (_ net.Conn, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the host's proxy, which %s names, failed: %w", p.Variable, err)
		}
	}()
	if p.Err != nil {
		return nil, p.Err
	}
	ctx, cancel := context.WithTimeout(ctx, dial.Timeout)
	defer cancel()
	addrs, err := l.g.resolver.Resolve(ctx, p.URL.Hostname())
	if err != nil {
		return nil, err
	}
	raw, _, err := dial.Func(l.g.config.Dial).First(ctx, addrs, p.Port)
	if err != nil {
		return nil, err
	}
	c, err := p.Secure(ctx, raw, l.g.rules.Load().pool)
	if err == nil && to != "" {
		err = p.Tunnel(ctx, c, to)
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return c, nil
}
