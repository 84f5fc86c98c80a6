// Package dial finds and reaches hosts, directly or through the machine's own proxy. It decides nothing.
package dial

import (
	"context"
	"net"
	"net/netip"
	"time"
)

const (
	// Timeout bounds the making of a connection, with a proxy's part in it.
	Timeout = 30 * time.Second
	// headStart is how long an address has before the next is tried beside it (RFC 8305).
	headStart = 250 * time.Millisecond
)

// A Func connects to exactly one address.
type Func func(ctx context.Context, to netip.AddrPort) (net.Conn, error)

// TCP is the real Func.
func TCP(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	// DialTCP would bind first, even with no local address, which is slow and uses up ports.
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}

// First returns a connection to the first of addrs that answers, or else the first error. There must be an address.
func (dial Func) First(ctx context.Context, addrs []netip.Addr, port int) (net.Conn, netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if len(addrs) == 1 {
		c, err := dial(ctx, netip.AddrPortFrom(addrs[0], uint16(port)))
		return c, addrs[0], err
	}
	type attempt struct {
		conn net.Conn
		addr netip.Addr
		err  error
	}
	var best attempt
	results := make(chan attempt)
	waiting := alternate(addrs)
	for running := 0; running > 0 || len(waiting) > 0; {
		var next <-chan time.Time
		if len(waiting) > 0 {
			go func(addr netip.Addr) {
				c, err := dial(ctx, netip.AddrPortFrom(addr, uint16(port)))
				results <- attempt{c, addr, err}
			}(waiting[0])
			running, waiting, next = running+1, waiting[1:], time.After(headStart)
		}
		select {
		case <-next:
		case a := <-results:
			switch running--; {
			case a.err == nil && best.conn == nil:
				best, waiting = a, nil
				cancel()
			case a.err == nil:
				_ = a.conn.Close()
			case !best.addr.IsValid():
				best = attempt{nil, a.addr, a.err}
			}
		}
	}
	return best.conn, best.addr, best.err
}

// alternate takes turns between the first address's family and the other.
func alternate(addrs []netip.Addr) (mixed []netip.Addr) {
	var same, other []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() == addrs[0].Is4() {
			same = append(same, addr)
		} else {
			other = append(other, addr)
		}
	}
	for i := range addrs {
		if i < len(same) {
			mixed = append(mixed, same[i])
		}
		if i < len(other) {
			mixed = append(mixed, other[i])
		}
	}
	return mixed
}
