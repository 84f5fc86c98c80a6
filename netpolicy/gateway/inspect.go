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
		// Servers soon hang up on a connection that brings no request.
		time.AfterFunc(nextWord, func() {
			select {
			case stale := <-in.spare:
				_ = stale.Close()
			default:
			}
		})
	}
	var client net.Conn = &metered{replayed{l.client, said}, l}
	h2 := protocol == sniff.HTTP2
	if in.secure {
		secured, err := in.handshake(client)
		if err != nil {
			return err
		}
		if client, h2 = secured, secured.ConnectionState().NegotiatedProtocol == "h2"; !h2 {
			if client, err = in.firstRequest(secured); client == nil {
				return err
			}
		}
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
			"which the program must trust: point it at the file that SSL_CERT_FILE names, or for Java import the first certificate of that with keytool", err.Error(), in.host)
	}
	return secured, nil
}

// firstRequest waits for HTTP/1 inside TLS. It returns nil if the link is to end.
func (in *inspection) firstRequest(secured *tls.Conn) (net.Conn, error) {
	said, protocol, _, err := in.opening(secured, nil, true)
	switch {
	case err != nil:
		return nil, err
	case len(said) == 0:
		_ = secured.Close()
		return nil, nil
	case protocol != sniff.HTTP1:
		return nil, in.notHTTP()
	}
	return &replayed{secured, said}, nil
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
	if in.forwarded = !in.secure && !h2 && in.forwards(); in.forwarded {
		t.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: in.route.plain.URL.Host, User: in.route.plain.URL.User})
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
