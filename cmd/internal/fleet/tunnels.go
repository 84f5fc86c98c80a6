package fleet

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cordon-run/cordon/cmd/internal/service"
)

// tunnels are a Node's connections to and from others. Each end hears at tunnel.NODE.TUNNEL.
type tunnels struct {
	transport *http.Transport
	incoming  chan net.Conn

	mu     sync.Mutex
	open   map[string]*tunnel
	closed bool
}

// backlog is how many tunnels may wait to be accepted.
const backlog = 4096

func (n *Node) openTunnels() error {
	ts := &n.tunnels
	ts.open, ts.incoming = map[string]*tunnel{}, make(chan net.Conn, backlog)
	ts.transport = &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DisableCompression: true, WriteBufferSize: frameSize,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			id, _, _ := strings.Cut(address, ":")
			// The other end's name differs, so that a Node can dial itself.
			name := service.NewID()
			return n.newTunnel(name, n.subject("tunnel", id, name+"-"))
		},
	}
	subscription, err := n.nats.Subscribe(n.subject("tunnel", n.id, "*"), n.hear)
	if err != nil {
		return err
	}
	n.every(pingInterval, ts.ping)
	// Each tunnel's window bounds what waits.
	return subscription.SetPendingLimits(-1, -1)
}

// Transport takes requests whose URL has a member's id as its host.
func (n *Node) Transport() http.RoundTripper { return n.tunnels.transport }

func (n *Node) newTunnel(name, peer string) (net.Conn, error) {
	ts := &n.tunnels
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.closed {
		return nil, net.ErrClosed
	}
	t, conn := startTunnel(n.nats, n.subject("tunnel", n.id, name), peer, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(ts.open, name)
	})
	ts.open[name] = t
	return conn, nil
}

func (ts *tunnels) find(name string) *tunnel {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.open[name]
}

func (n *Node) hear(m *nats.Msg) {
	ts, name := &n.tunnels, m.Subject[strings.LastIndex(m.Subject, ".")+1:]
	f, ok := parseFrame(m.Data)
	t := ts.find(name)
	if t == nil && ok && f.kind == dataFrame && f.sent == 1 && strings.HasSuffix(name, "-") && len(ts.incoming) < backlog {
		if conn, err := n.newTunnel(name, m.Reply); err == nil {
			t = ts.find(name)
			ts.incoming <- conn
		}
	}
	switch {
	case t != nil && ok:
		t.hear(f)
	case t != nil: // NATS says so when no one listens.
		t.fail()
	case ok && f.kind != closeFrame:
		_ = n.nats.Publish(m.Reply, nil) // Otherwise it times out.
	}
}

func (ts *tunnels) all() (all []*tunnel) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.open {
		all = append(all, t)
	}
	return all
}

func (ts *tunnels) ping() {
	for _, t := range ts.all() {
		t.ping()
	}
}

func (ts *tunnels) closeAll() {
	ts.mu.Lock()
	ts.closed = true
	ts.mu.Unlock()
	for _, t := range ts.all() {
		t.close()
	}
}

// A listener accepts the tunnels that other members open.
type listener struct {
	incoming <-chan net.Conn
	closed   context.Context
	close    context.CancelFunc
}

// Listen returns the Node's one listener.
func (n *Node) Listen() net.Listener {
	l := &listener{incoming: n.tunnels.incoming}
	l.closed, l.close = context.WithCancel(n.ended)
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return nil
}

func (*listener) Addr() net.Addr { return &net.UnixAddr{Net: "nats", Name: "fleet"} }
