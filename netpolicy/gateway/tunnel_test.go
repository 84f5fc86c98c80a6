package gateway_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
)

func bothKinds(t *testing.T, test func(*bench)) {
	for name, wrap := range map[string]bool{"socket": false, "channel": true} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.wrap = wrap
			test(b)
		})
	}
}

func TestBytesPassUnchanged(t *testing.T) {
	bulk := make([]byte, 3<<20)
	must(rand.Read(bulk))
	bulk[0] = 0
	post := "POST /x HTTP/1.1\r\nhOsT:  API.test.:81 \r\n"
	bothKinds(t, func(b *bench) {
		b.set(allow("api.test:*"))
		// It answers only after the client has closed its side.
		port := serve(t, func(c *net.TCPConn) { _, _ = c.Write(must(io.ReadAll(c))) })
		for i, text := range []string{
			string(bulk),
			fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s%s\r\n", post, len(bulk), bulk, post),
			fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x;a=b\r\n%s\r\n0\r\nSum: 1\r\n\r\n%s\r\n", post, len(bulk), bulk, post),
		} {
			c := b.connect("API.Test.", port, 7)
			must(io.WriteString(c, text))
			_ = c.CloseWrite()
			if got := must(io.ReadAll(c)); string(got) != text {
				b.Fatalf("stream %d came back as %d bytes of %d", i, len(got), len(text))
			}
			end, size := b.waitClosed(i + 1)[i], int64(len(text))
			if want := (gateway.Event{Owner: 7, Host: "api.test", Port: port, Action: netpolicy.Allow, Rule: "api.test:*", Address: public, Sent: size, Received: size, Closed: true}); end != want {
				b.Errorf("the end is %+v; want %+v", end, want)
			}
		}
		if all := noted(b, &b.events); len(all) != 6 || all[0].Closed || all[0].Address != public || len(noted(b, &b.looked)) == 0 {
			b.Errorf("the events are %+v", all)
		}
	})
}

func TestOtherProtocols(t *testing.T) {
	for name, secrets := range map[string][]gateway.Secret{"plain": nil, "with a secret": {token}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.set(allow("api.test:*"), secrets...)
			c := b.connect("api.test", serve(t, func(c *net.TCPConn) {
				_, _ = io.WriteString(c, "220 ready\r\n")
				echo(c)
			}), 0)
			b.wantRead(c, "220 ready\r\n")
			b.wantEcho(c, "EHLO other.test\r\n")
			c = b.connect("api.test", serve(t, echo), 0)
			b.wantEcho(c, "PING")
			b.wantEcho(c, " again")
		})
	}
}

func TestServerClosesItsSideFirst(t *testing.T) {
	b := newBench(t)
	b.set(allow("api.test:*"))
	heard := make(chan []byte, 1)
	c := b.connect("api.test", serve(t, func(c *net.TCPConn) {
		_ = c.CloseWrite()
		heard <- must(io.ReadAll(c))
	}), 0)
	must(io.ReadAll(c))
	must(io.WriteString(c, "late"))
	_ = c.CloseWrite()
	if got := <-heard; string(got) != "late" {
		t.Errorf("the server heard %q", got)
	}
}

func TestServersResetIsPassedOn(t *testing.T) {
	b := newBench(t)
	b.set(allow("api.test:*"))
	c := b.connect("api.test", serve(t, func(c *net.TCPConn) {
		_, _ = c.Read(make([]byte, 1))
		_ = c.SetLinger(0)
	}), 0)
	must(c.Write([]byte{0}))
	b.wantReset(c)
}

func TestServerName(t *testing.T) {
	b := newBench(t)
	b.set(allow("api.test:*", "other.test:*", public+":*"))
	url, port := b.web(true, hello)
	b.wantAnswer(fetch(b.client(true), "GET", url), 200, "hello")
	for _, c := range []struct {
		host, name string
		passes     bool
	}{{"api.test", "API.test", true}, {"api.test", "", true}, {"api.test", "other.test", false}, {public, "api.test", true}, {public, "unlisted.test", false}} {
		conn := tls.Client(b.connect(c.host, port, 0), &tls.Config{ServerName: c.name, InsecureSkipVerify: true})
		if err := conn.Handshake(); (err == nil) != c.passes {
			t.Fatalf("%+v: %v", c, err)
		}
		if !c.passes {
			b.wantRefusal(`TLS server name is "` + c.name)
		} else if !bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, must(b.world.Leaf("api.test")).Certificate[0]) {
			t.Error("the certificate is not the server's own")
		}
	}
}

func TestHostOfEveryRequest(t *testing.T) {
	bothKinds(t, func(b *bench) {
		b.set(allow("api.test:*"))
		var strangers atomic.Int32
		_, port := b.web(false, func(w http.ResponseWriter, r *http.Request) {
			if r.Host != "api.test" {
				strangers.Add(1)
			}
			hello(w, r)
		})
		good, bad := "GET / HTTP/1.1\r\nHost: api.test\r\n\r\n", "GET /b?key=1 HTTP/1.1\r\nHost: other.test\r\n\r\n"
		for requests, want := range map[string]string{bad: "403 ", good + good + bad + good: "200 200 403 "} {
			c := b.connect("api.test", port, 0)
			must(io.WriteString(c, requests))
			got, body := "", ""
			for r := bufio.NewReader(c); !strings.Contains(got, "403"); {
				answer := must(http.ReadResponse(r, nil)) //nolint:bodyclose // It is, below.
				got, body = got+answer.Status[:4], string(must(io.ReadAll(answer.Body)))
				answer.Body.Close()
			}
			if e := b.wantRefusal(`HTTP Host is "other.test"`); got != want || e.Request != "GET /b" || !strings.Contains(body, e.Reason) || strangers.Load() > 0 {
				b.Errorf("got %s, %q and %+v; want %s", got, body, e, want)
			}
		}
	})
}

func TestHostOfPlainHTTP2(t *testing.T) {
	b := newBench(t)
	b.set(allow("api.test:*"))
	url, _ := b.web(false, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })
	c := withoutTLS2(b.client(true))
	b.wantAnswer(fetch(c, "GET", url), 200, "HTTP/2.0")
	b.wantAnswer(fetch(c, "GET", url), 200, "HTTP/2.0")
	b.wantAnswer(fetch(c, "GET", url, "Host", "other.test"), 0, "")
	b.wantRefusal("other.test")
}

func withoutTLS2(c *http.Client) *http.Client {
	t := c.Transport.(*http.Transport)
	t.Protocols = new(http.Protocols)
	t.Protocols.SetUnencryptedHTTP2(true)
	return c
}

func TestBadClientsCostOnlyThemselves(t *testing.T) {
	b := newBench(t)
	b.set(allow("api.test:*"))
	port := serve(t, echo)
	must(b.connect("api.test", port, 0).Write([]byte{22, 3, 1, 1, 0, 1})) // And no more.
	c := b.connect("api.test", port, 0)
	must(c.Write([]byte{22, 3, 1, 0, 5, 1, 0, 0, 1, 0}))
	b.wantReset(c)
	b.wantRefusal("malformed TLS")
	b.wantEcho(b.connect("api.test", port, 0), "fine\n")
}

var token = gateway.Secret{Name: "TOKEN", Value: "dummy/value+0123456789", Hosts: []string{"api.test"}}
