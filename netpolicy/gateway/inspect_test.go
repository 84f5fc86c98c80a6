package gateway_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
)

var ruled = netpolicy.Policy{
	Allow: []string{"api.test:*"},
	HTTP:  []netpolicy.HTTPRule{{Host: "api.test", Allow: []string{"GET", "POST /open/**"}, Deny: []string{"/admin/**"}}},
}

// everyHTTP runs a test in each version of HTTP, with TLS and without. Clients are made after the rules are set.
func everyHTTP(t *testing.T, test func(b *bench, secure bool, client func() *http.Client)) {
	for _, name := range []string{"http/1.1", "http/1.1+tls", "h2", "h2+tls"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			test(b, strings.HasSuffix(name, "tls"), func() *http.Client {
				if name == "h2" {
					return withoutTLS2(b.client(true))
				}
				return b.client(name == "h2+tls")
			})
		})
	}
}

func TestHTTPRules(t *testing.T) {
	everyHTTP(t, func(b *bench, secure bool, client func() *http.Client) {
		b.set(ruled)
		var served atomic.Int32
		url, _ := b.web(secure, func(w http.ResponseWriter, r *http.Request) {
			served.Add(1)
			hello(w, r)
		})
		c := client()
		b.wantAnswer(fetch(c, "GET", url+"/x"), 200, "hello")
		b.wantAnswer(fetch(c, "DELETE", url+"/x?key=1"), 403, `add "DELETE /x"`)
		if e := b.wantRefusal("DELETE /x"); e.Request != "DELETE /x" {
			b.Errorf("the refusal is %+v", e)
		}
		for _, path := range []string{"/admin", "//admin/x", "/open/../admin", "/open/%2e%2e/admin", "/admin%2Fx"} {
			b.wantAnswer(fetch(c, "GET", url+path), 403, "Cordon: ")
		}
		b.wantAnswer(fetch(c, "POST", url+"/open/x", "X-HTTP-Method-Override", "DELETE"), 403, "DELETE")
		b.wantAnswer(fetch(c, "GET", url, "Host", "other.test"), 403, "other.test")
		b.wantAnswer(fetch(c, "POST", url+"/open/x"), 200, "hello")
		b.set(netpolicy.Policy{Allow: ruled.Allow, HTTP: []netpolicy.HTTPRule{{Host: "api.test", Deny: []string{"POST"}}}})
		b.wantAnswer(fetch(c, "POST", url+"/open/x"), 403, "denied")
		c.CloseIdleConnections()
		if end := b.waitClosed(1)[0]; served.Load() != 2 || end.Sent == 0 || end.Received == 0 || end.Address != public {
			b.Errorf("%d requests were served, and the end is %+v", served.Load(), end)
		}
	})
}

func TestHostWithRulesTakesOnlyHTTP(t *testing.T) {
	b := newBench(t)
	b.set(ruled)
	_, port := b.web(false, hello)
	c := b.connect("api.test", port, 0)
	must(io.WriteString(c, "SSH-2.0-x\r\n"))
	b.wantReset(c)
	b.wantRefusal("not HTTP")
	for says, config := range map[string]*tls.Config{"not HTTP": {ServerName: "api.test", NextProtos: []string{"imap"}}, "other.test": {ServerName: "other.test"}} {
		if tls.Client(b.connect("api.test", port, 0), config).Handshake() == nil {
			t.Error("the handshake passed")
		}
		b.wantRefusal(says)
	}
	inside := tls.Client(b.connect("api.test", port, 0), &tls.Config{InsecureSkipVerify: true})
	must(io.WriteString(inside, "\x00\x01 binary\r\n\r\n"))
	_, _ = io.ReadAll(inside)
	if e := b.wantRefusal("not HTTP"); len(b.find(isRefusal)) != 4 {
		t.Errorf("what is not HTTP inside TLS went unrecorded; the last refusal is %+v", e)
	}
	for request, want := range map[string]string{
		"GET /admin#x HTTP/1.1\r\n": "403", "CONNECT api.test:22 HTTP/1.1\r\n": "403", "GET http://api.test/admin HTTP/1.1\r\n": "403",
		"GET http://other.test/ HTTP/1.1\r\n": "403", "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: SPDY/3.1\r\n": "403",
		"GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n": "200", "GET http://api.test HTTP/1.1\r\n": "200",
	} {
		c := b.connect("api.test", port, 0)
		must(io.WriteString(c, request+"Host: api.test\r\nConnection: close\r\n\r\n"))
		_ = c.CloseWrite()
		b.wantRead(c, "HTTP/1.1 "+want)
	}
}

func TestRequestsArriveUnchanged(t *testing.T) {
	everyHTTP(t, func(b *bench, secure bool, client func() *http.Client) {
		url, _ := b.web(secure, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			fmt.Fprintf(w, "%s %s", r.RequestURI, must(httputil.DumpRequest(r, true)))
		})
		send := func() string {
			r := must(http.NewRequest(http.MethodPost, url+"/open/a%2Fb/%7E?z=1;y&a=%zz", strings.NewReader("body")))
			r.Header = http.Header{"User-Agent": {""}, "X-Many": {"1", "2"}, "Forwarded": {"for=me"}}
			return fmt.Sprint(do(client(), r))
		}
		b.set(allow("api.test:*"))
		direct := send()
		b.set(ruled, token)
		if inspected := send(); inspected != direct || !strings.Contains(direct, "body") {
			b.Errorf("got\n%s\nwant\n%s", inspected, direct)
		}
	})
}

func TestProxyHeadersStopAtAnInspection(t *testing.T) {
	everyHTTP(t, func(b *bench, secure bool, client func() *http.Client) {
		url, _ := b.web(secure, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Proxy-Authenticate", "Basic")
			fmt.Fprint(w, r.Header.Get("Proxy-Authorization"))
		})
		passed := func() string {
			got := fetch(client(), "GET", url, "Proxy-Authorization", "dummy")
			return fmt.Sprint(got.status, " ", got.body, got.header.Get("Proxy-Authenticate"))
		}
		b.set(allow("api.test:*"))
		tunnelled := passed()
		b.set(ruled)
		if inspected := passed(); tunnelled != "200 dummyBasic" || inspected != "200 " {
			b.Errorf("a tunnel passed %q, and an inspection %q", tunnelled, inspected)
		}
	})
}

func TestStreamsAndTrailers(t *testing.T) {
	everyHTTP(t, func(b *bench, secure bool, client func() *http.Client) {
		b.set(ruled, token)
		url, _ := b.web(secure, func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); {
				fmt.Fprintln(w, lines.Text())
				_ = control.Flush()
			}
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", r.Trailer.Get("Sum")+r.Header.Get("Te"))
		})
		body, send := io.Pipe()
		r := must(http.NewRequest(http.MethodPost, url+"/open/chat", body))
		r.Header.Set("Te", "trailers")
		r.Trailer = http.Header{"Sum": {"7"}}
		go fmt.Fprintln(send, "one")
		got := must(client().Do(r)) //nolint:bodyclose // It is, below.
		defer got.Body.Close()
		b.wantRead(got.Body, "one\n")
		fmt.Fprintln(send, "two")
		b.wantRead(got.Body, "two\n")
		_ = send.Close()
		if must(io.ReadAll(got.Body)); got.Trailer.Get("Grpc-Status") != "7trailers" {
			b.Errorf("the trailers are %v", got.Trailer)
		}
	})
}

func TestContinue(t *testing.T) {
	b := newBench(t)
	b.set(ruled)
	_, port := b.web(false, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(must(io.ReadAll(r.Body))) })
	c := b.connect("api.test", port, 0)
	must(io.WriteString(c, "POST /open/x HTTP/1.1\r\nHost: api.test\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"))
	b.wantRead(c, "HTTP/1.1 100 Continue\r\n\r\n")
	must(io.WriteString(c, "hi"))
	b.wantRead(c, "HTTP/1.1 200 OK")
}

func TestBrokenAnswerStaysBroken(t *testing.T) {
	b := newBench(t)
	b.set(ruled)
	port := serve(t, func(c *net.TCPConn) {
		must(http.ReadRequest(bufio.NewReader(c)))
		_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
	})
	for _, connection := range []string{"keep-alive", "close"} {
		b.wantAnswer(fetch(b.client(false), "GET", fmt.Sprint("http://api.test:", port), "Connection", connection), 0, "EOF")
	}
}

func TestServersCertificate(t *testing.T) {
	b := newBench(t)
	b.env = nil
	url, port := b.web(true, hello)
	b.set(allow("*.test:*"))
	if added, bundle, err := b.Trust(); added != nil || bundle != nil || err != nil {
		t.Error("there is something to trust, though no host is inspected")
	}
	trustsOnlyServer := b.client(false)
	b.set(ruled)
	b.wantAnswer(fetch(b.client(true), "GET", url), 502, "egress.roots")
	b.wantFailure("not trusted")
	b.wantAnswer(fetch(trustsOnlyServer, "GET", url), 0, "certificate")
	b.waitClosed(1)
	b.wantFailure("session's own authority")

	b.set(netpolicy.Policy{Allow: []string{"*.test:*"}, Roots: []string{b.rootFile}, HTTP: []netpolicy.HTTPRule{{Host: "*.test", Allow: []string{"GET"}}}})
	b.wantAnswer(fetch(b.client(true), "GET", url), 200, "hello")
	b.wantAnswer(fetch(b.client(true), "GET", fmt.Sprint("https://other.test:", port)), 502, "not other.test")
	if added, bundle, _ := b.Trust(); strings.Count(string(added), "BEGIN") != 2 || !strings.HasPrefix(string(bundle), string(added)) || strings.Contains(string(bundle), "PRIVATE KEY") {
		t.Errorf("it adds %s", added)
	}
	for _, root := range []string{t.TempDir(), "harness_test.go", "missing.pem"} {
		if err := b.Update(gateway.Rules{Table: must(netpolicy.Compile(&netpolicy.Policy{Roots: []string{root}}))}); !strings.Contains(fmt.Sprint(err), root) {
			t.Errorf("the root %s gives %v", root, err)
		}
	}
}
