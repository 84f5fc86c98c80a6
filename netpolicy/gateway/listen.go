package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/cordon-run/cordon/netpolicy/gateway/internal/sniff"
)

const (
	// A client that is silent for firstWord may be waiting for the server to speak.
	firstWord = 20 * time.Millisecond
	// One that stops for nextWord, in what is not yet HTTP, may be waiting for an answer.
	nextWord = 500 * time.Millisecond
	// One that is silent for awaitedGreeting, on a port that is not the web's, speaks no HTTP.
	awaitedGreeting = 10 * time.Second
)

// A probe is a connection made while the client is silent, in case the server speaks first.
type probe struct {
	conn     net.Conn
	greeting []byte
	err      error
}

func (p *probe) drop() {
	if p != nil && p.conn != nil {
		_ = p.conn.Close()
	}
}

// listen serves a link whose handling depends on its protocol: one that is inspected or has a proxy.
func (l *link) listen() error {
	var said []byte
	var heard *probe
	if l.scrutiny != onlyHTTP {
		said, heard = l.firstWords()
		defer heard.drop()
		if len(said) == 0 || heard != nil && len(heard.greeting) > 0 {
			return l.tunnel(said, heard)
		}
	}
	var silence *time.Timer
	if l.scrutiny == onlyHTTP && l.port != 80 && l.port != 443 {
		silence = time.AfterFunc(awaitedGreeting, func() { l.fail(l.notHTTP()) })
	}
	said, protocol, hello, err := l.opening(l.client, said, l.scrutiny == onlyHTTP)
	if silence != nil {
		silence.Stop()
	}
	switch {
	case err != nil:
		return err
	case len(said) == 0:
		l.end(ending{orderly: true})
		return nil
	case protocol == sniff.TLS && l.scrutiny != namesOnly && offersHTTP(hello):
		if _, same := l.isHost(hello.Name); !same && hello.Name != "" {
			return l.mismatch(sniff.Claim{Protocol: sniff.TLS, Host: hello.Name})
		}
		return l.inspect(said, protocol, heard)
	case protocol == sniff.HTTP1 && l.forwards(), (protocol == sniff.HTTP1 || protocol == sniff.HTTP2) && l.scrutiny != namesOnly:
		return l.inspect(said, protocol, heard)
	case protocol == sniff.HTTP1 && l.route.plain != l.route.other:
		heard.drop()
		heard = &probe{}
		heard.conn, heard.err = l.dial(l.ctx, l.route.plain)
	case l.scrutiny == onlyHTTP:
		return l.notHTTP()
	}
	return l.tunnel(said, heard)
}

func (l *link) notHTTP() error {
	return &refused{verdict: refusal(ruleProtocol, "%s has HTTP rules or a secret, and this connection is not HTTP. To allow other protocols, give the host in egress.http or in secrets the port that HTTP uses.", l)}
}

func offersHTTP(hello sniff.Hello) bool {
	return len(hello.Protocols) == 0 || slices.ContainsFunc(hello.Protocols, func(p string) bool { return p == "h2" || p == "http/1.1" || p == "http/1.0" })
}

// firstWords waits for either side to speak or to hang up.
func (l *link) firstWords() (said []byte, heard *probe) {
	wait := firstWord
	if l.port == 80 || l.port == 443 {
		wait = nextWord
	}
	said = make([]byte, 512)
	_ = l.client.SetReadDeadline(time.Now().Add(wait))
	n, err := l.client.Read(said)
	_ = l.client.SetReadDeadline(time.Time{})
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return said[:n], nil
	}
	heard = &probe{}
	dialling, stopDialling := context.WithCancel(l.ctx)
	defer stopDialling()
	silent, spoke := context.WithCancel(l.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if heard.conn, heard.err = l.dial(dialling, l.route.other); heard.err != nil {
			// Plain HTTP takes another route, so a client that is merely slow may still get through.
			_ = l.client.SetReadDeadline(time.Now().Add(nextWord))
			return
		}
		heard.greeting = readUntil(silent, heard.conn)
		_ = l.client.SetReadDeadline(time.Now())
	}()
	n, _ = l.client.Read(said) // An error comes again with the next read.
	if spoke(); sniff.Detect(said[:n]) == sniff.HTTP1 && l.route.plain != l.route.other {
		stopDialling()
	}
	<-done
	_ = l.client.SetReadDeadline(time.Time{})
	return said[:n], heard
}

// readUntil reads once, unless ctx ends first.
func readUntil(ctx context.Context, c net.Conn) []byte {
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.SetReadDeadline(time.Now())
		close(stopped)
	})
	b := make([]byte, 512)
	n, _ := c.Read(b)
	if !stop() {
		<-stopped
		_ = c.SetReadDeadline(time.Time{})
	}
	return b[:n]
}

// opening reads until it knows the protocol, and for TLS the ClientHello.
func (l *link) opening(client net.Conn, said []byte, httpOnly bool) (_ []byte, protocol sniff.Protocol, hello sniff.Hello, err error) {
	defer client.SetReadDeadline(time.Time{}) //nolint:errcheck // A broken connection fails again when it is read.
	var limit time.Time                       // A client may connect long before it has a request.
	for {
		size := 0
		if protocol = sniff.Detect(said); protocol == sniff.TLS {
			if hello, size, err = sniff.ReadHello(said); err != nil {
				return nil, protocol, hello, l.malformed(err)
			}
		}
		if size > 0 || protocol != sniff.TLS && protocol != sniff.Undecided {
			return said, protocol, hello, nil
		}
		if len(said) > 0 && limit.IsZero() {
			limit = time.Now().Add(headTimeout)
		}
		deadline, mayBeOther := limit, protocol == sniff.Undecided && !httpOnly
		if mayBeOther {
			deadline = time.Now().Add(nextWord)
		}
		_ = client.SetReadDeadline(deadline)
		said = slices.Grow(said, 2048)
		n, err := client.Read(said[len(said):cap(said)])
		switch said = said[:len(said)+n]; {
		case n > 0:
		case mayBeOther, errors.Is(err, io.EOF):
			return said, sniff.Other, hello, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, protocol, hello, l.tooSlow()
		default:
			return nil, protocol, hello, nil
		}
	}
}
