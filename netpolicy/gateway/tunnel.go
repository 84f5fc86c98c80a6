package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/relay"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/sniff"
)

const (
	// headTimeout bounds a ClientHello, a handshake or a request's head, once it has begun.
	headTimeout = 30 * time.Second
	// farewell is how long a refused request waits for earlier answers, and then for its client to hang up.
	farewell = 2 * time.Second
)

// A tunnel carries bytes unchanged, and sees to it that the client names no other host.
type tunnel struct {
	*link
	sniff.Watcher
	server net.Conn
	// slow runs while the Watcher holds bytes.
	slow *time.Timer
	// refusing keeps the client's side open for a 403.
	refusing atomic.Bool
	// answered is closed when the server has no more to say.
	answered chan struct{}
}

// tunnel serves the link to its end. It starts with what the client has said and what a probe has heard, if anything.
func (l *link) tunnel(said []byte, heard *probe) error {
	if heard == nil {
		heard = &probe{}
		heard.conn, heard.err = l.dial(l.ctx, l.route.other)
	}
	if heard.err != nil {
		return heard.err
	}
	if !l.attach(heard.conn) {
		return nil
	}
	t := &tunnel{link: l, server: heard.conn, answered: make(chan struct{})}
	t.Check = l.checkName
	go t.download(heard.greeting)
	t.upload(said)
	<-t.answered
	l.end(ending{orderly: true})
	return nil
}

// attach gives the link its server and records it, unless it has ended.
func (l *link) attach(server net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		reset(server)
		return false
	}
	l.upstream = server
	l.announceLocked()
	return true
}

func (t *tunnel) download(first []byte) {
	defer close(t.answered)
	err := (&relay.Copy{From: t.server, To: t.client, Count: t.countReceived, Pipes: &t.g.pipes}).Run(first)
	if !t.refusing.Load() && (err != nil || t.client.CloseWrite() != nil) {
		t.end(ending{})
	}
}

func (t *tunnel) upload(first []byte) {
	err := (&relay.Copy{From: t.client, To: t.server, Count: t.countSent, Filter: t, Pipes: &t.g.pipes}).Run(first)
	if t.slow != nil {
		t.slow.Stop()
	}
	if errors.Is(err, sniff.ErrMalformed) {
		err = t.malformed(err)
	}
	switch r, isRefused := errors.AsType[*refused](err); {
	case isRefused && t.Protocol() == sniff.HTTP1:
		t.forbid(r)
	case isRefused:
		t.fail(r)
	case errors.Is(err, relay.ErrWrite): // The server's last words may still be on their way.
	case err != nil:
		t.end(ending{})
	default:
		closeWrite(t.server)
	}
	close(t.uploaded)
}

func (l *link) malformed(err error) error {
	return &refused{verdict: refusal(ruleProtocol, "The connection to %s was closed for a %v.", l, err)}
}

func closeWrite(c net.Conn) {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // If it is broken, the reader finds out.
	}
}

// Feed is the Watcher's, with a limit on how long a client may take over one head.
func (t *tunnel) Feed(p []byte) ([]byte, error) {
	pass, err := t.Watcher.Feed(p)
	if t.slow != nil && len(pass) > 0 {
		t.slow.Stop()
		t.slow = nil
	}
	if t.slow == nil && t.Holding() {
		t.slow = time.AfterFunc(headTimeout, func() { t.fail(t.tooSlow()) })
	}
	return pass, err
}

func (l *link) tooSlow() error {
	return &refused{verdict: refusal(ruleProtocol, "The connection to %s was closed because its TLS hello or its request's headers took more than %s.", l, headTimeout)}
}

// forbid answers a plain HTTP request with a 403, after the answers to earlier ones.
func (t *tunnel) forbid(r *refused) {
	t.record(r.verdict, r.request, "")
	t.refusing.Store(true)
	defer time.AfterFunc(farewell, func() { t.end(ending{}) }).Stop()
	if t.sent.Load() == 0 {
		_ = t.server.Close()
	} else {
		closeWrite(t.server)
	}
	<-t.answered
	body := explain(r.verdict.Reason)
	fmt.Fprintf(t.client, "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(body), body)
	// To close with bytes unread would reset the connection, and could lose the answer.
	_ = t.client.CloseWrite()
	_ = t.client.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, t.client)
}

func explain(reason string) string { return "Cordon: " + reason + "\n" }

// isHost reports whether a name from TLS or HTTP, perhaps with a port, is the link's own host.
func (l *link) isHost(named string) (host string, same bool) {
	if host, port, err := net.SplitHostPort(named); err == nil && strings.Trim(port, "0123456789") == "" {
		named = host
	} else if strings.HasPrefix(named, "[") && strings.HasSuffix(named, "]") {
		named = named[1 : len(named)-1]
	}
	if named == l.host {
		return named, true
	}
	if strings.ContainsFunc(named, func(r rune) bool { return r > '~' }) { // A server would not fold it as IDNA does.
		return "", false
	}
	host, err := netpolicy.CanonicalHost(named)
	return host, err == nil && host == l.host
}

// checkName refuses a client that names another host than it connected to. One
// that connected to an address may give it a name that is allowed without inspection.
func (l *link) checkName(c sniff.Claim) error {
	host, same := l.isHost(c.Host)
	if same {
		return nil
	}
	if _, err := netip.ParseAddr(l.host); err == nil {
		l.g.mu.Lock()
		defer l.g.mu.Unlock()
		r := l.g.rules.Load()
		if r.table.Verdict(host, l.port, l.g.granted(l.owner)...).Action == netpolicy.Allow && r.scrutiny(host, l.port) == namesOnly {
			return nil
		}
	}
	return l.mismatch(c)
}

func (l *link) mismatch(c sniff.Claim) *refused {
	where := "HTTP Host"
	if c.Protocol == sniff.TLS {
		where = "TLS server name"
	}
	named := c.Host[strings.LastIndexByte(c.Host, '@')+1:] // What precedes it may be a password.
	return &refused{refusal(ruleName, "The connection is to %s, but its %s is %.255q. Connect to that host by its own name, which egress.allow must hold.", l, where, named), c.Request}
}
