package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/cordon-run/cordon/netpolicy/gateway/internal/sniff"
)

// maxStreams bounds the requests that one HTTP/2 connection has under way, and so its connections to the server.
const maxStreams = 100

// An inspection serves a link request by request.
type inspection struct {
	*link
	// secure means TLS on both sides.
	secure bool
	// forwarded means that requests go whole to the machine's proxy.
	forwarded bool
	transport *http.Transport
	// spare holds a connection to the server that nothing has used.
	spare chan net.Conn
}

// inspect serves the link to its end, starting with what the client has said.
func (l *link) inspect(said []byte, protocol sniff.Protocol, heard *probe) error {
	l.g.mu.Lock()
	l.inspected, l.requests = true, map[*request]struct{}{}
	l.g.mu.Unlock()
	l.announce()
	in := &inspection{link: l, secure: protocol == sniff.TLS, spare: make(chan net.Conn, 1)}
	if heard != nil && heard.conn != nil && (in.secure || !l.route.proxied()) {
		in.spare <- heard.conn
	}
	var client net.Conn = &metered{Conn: l.client, in: in, unread: said}
	h2 := protocol == sniff.HTTP2
	if in.secure {
		secured, err := in.handshake(client)
		if err != nil {
			return err
		}
		client, h2 = secured, secured.ConnectionState().NegotiatedProtocol == "h2"
	}
	if err := in.makeTransport(h2); err != nil {
		return err
	}
	defer in.transport.CloseIdleConnections()
	server := &http.Server{
		Handler: in, Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		ReadHeaderTimeout: headTimeout, MaxHeaderBytes: sniff.MaxHead, DisableGeneralOptionsHandler: true,
		BaseContext: func(net.Listener) context.Context { return l.ctx }, ErrorLog: log.New(io.Discard, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(h2)
	server.Protocols.SetUnencryptedHTTP2(h2 && !in.secure)
	_ = server.Serve(&oneConn{conn: client}) // It returns once it has taken the connection.
	<-l.ctx.Done()
	return nil
}

func (in *inspection) handshake(client net.Conn) (*tls.Conn, error) {
	leaf, err := in.g.authority.Leaf(in.host)
	if err != nil {
		return nil, err
	}
	secured := tls.Server(client, &tls.Config{Certificates: []tls.Certificate{*leaf}, NextProtos: []string{"h2", "http/1.1", "http/1.0"}, SessionTicketsDisabled: true})
	defer time.AfterFunc(headTimeout, func() { in.fail(in.tooSlow()) }).Stop()
	if err := secured.Handshake(); err != nil {
		return nil, fmt.Errorf("the program broke off TLS (%.100v). %s has HTTP rules or a secret, so its certificate comes from the session's own authority, "+
			"which the program must trust: point it at the file that SSL_CERT_FILE names", err.Error(), in.host)
	}
	return secured, nil
}

// makeTransport speaks HTTP/2 to the server only if the client does.
func (in *inspection) makeTransport(h2 bool) error {
	t := &http.Transport{
		DialContext: in.dialServer, Protocols: new(http.Protocols), DisableCompression: true, MaxIdleConnsPerHost: 4,
		TLSHandshakeTimeout: headTimeout, ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
	t.Protocols.SetHTTP1(in.secure || !h2)
	t.Protocols.SetHTTP2(in.secure && h2)
	t.Protocols.SetUnencryptedHTTP2(!in.secure && h2)
	if in.secure {
		pool, err := in.g.rules.Load().pool()
		if err != nil {
			return err
		}
		t.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	// Many proxies will not tunnel to port 80. But one that is given the name would pass over a pin.
	if p := in.route.plain; !in.secure && !h2 && p != nil && p.SpeaksHTTP() {
		if _, pinned := in.g.rules.Load().table.Pin(in.host); !pinned {
			in.forwarded, t.Proxy = true, http.ProxyURL(&url.URL{Scheme: "http", Host: p.URL.Host, User: p.URL.User})
		}
	}
	in.transport = t
	return nil
}

// dialServer goes by the link's route, whatever the request names.
func (in *inspection) dialServer(context.Context, string, string) (c net.Conn, err error) {
	select {
	case c = <-in.spare:
	default:
		switch {
		case in.forwarded:
			c, err = in.dialProxy(in.ctx, in.route.plain, "")
		case in.secure:
			c, err = in.dial(in.ctx, in.route.other)
		default:
			c, err = in.dial(in.ctx, in.route.plain)
		}
	}
	if err != nil {
		return nil, err
	}
	return &owned{c, context.AfterFunc(in.ctx, func() { _ = c.Close() })}, nil
}

// An owned connection closes with its link at the latest.
type owned struct {
	net.Conn
	disown func() bool
}

func (c *owned) Close() error {
	c.disown()
	return c.Conn.Close()
}

func (c *owned) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

// A metered connection is the client's as an HTTP server sees it. It counts bytes, and to close it ends the link.
type metered struct {
	Conn
	in     *inspection
	unread []byte
}

func (c *metered) Read(p []byte) (n int, err error) {
	if len(c.unread) > 0 {
		n = copy(p, c.unread)
		c.unread = c.unread[n:]
	} else if n, err = c.Conn.Read(p); n == 0 {
		return 0, err
	}
	if err := c.in.countSent(n); err != nil {
		return 0, err
	}
	return n, err
}

func (c *metered) Write(p []byte) (int, error) {
	if err := c.in.countReceived(len(p)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *metered) Close() error {
	c.in.end(ending{orderly: true})
	return nil
}

// A oneConn is a listener that has one connection to give.
type oneConn struct{ conn net.Conn }

func (o *oneConn) Accept() (net.Conn, error) {
	c := o.conn
	if o.conn = nil; c == nil {
		return nil, net.ErrClosed
	}
	return c, nil
}

func (*oneConn) Close() error { return nil }

func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }
