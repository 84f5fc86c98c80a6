package gateway_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/netpolicy"
)

// upstream starts a proxy that wants git:dummy, and takes every host for loopback. It returns its URL and what it was asked.
func (b *bench) upstream(scheme string) (string, *[]string) {
	asked := new([]string)
	leaf := must(b.world.Leaf("127.0.0.1"))
	port := serve(b, func(tcp *net.TCPConn) {
		var c net.Conn = tcp
		if scheme == "https" {
			c = tls.Server(c, &tls.Config{Certificates: []tls.Certificate{*leaf}})
		}
		r, accept := bufio.NewReader(c), acceptHTTP
		if scheme == "socks5" {
			accept = acceptSOCKS
		}
		verb, to, start := accept(r, c)
		if to == "" {
			return
		}
		note(b, asked, verb+" "+to[:strings.LastIndexByte(to, ':')])
		server := must(net.Dial("tcp", "127.0.0.1"+to[strings.LastIndexByte(to, ':'):]))
		start(server)
		go func() {
			_, _ = io.Copy(server, r)
			_ = server.Close()
		}()
		_, _ = io.Copy(c, server)
	})
	return fmt.Sprintf("%s://git:dummy@127.0.0.1:%d", scheme, port), asked
}

func acceptHTTP(r *bufio.Reader, c net.Conn) (verb, to string, start func(net.Conn)) {
	q, err := http.ReadRequest(r)
	switch {
	case err != nil:
		return "", "", nil
	case q.Header.Get("Proxy-Authorization") != basic("dummy"):
		fmt.Fprint(c, "HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
		return "", "", nil
	case q.Method == http.MethodConnect:
		return q.Method, q.URL.Host, func(net.Conn) { fmt.Fprint(c, "HTTP/1.1 200 OK\r\n\r\n") }
	}
	return q.Method, q.URL.Host, func(server net.Conn) { _ = q.Write(server) }
}

func acceptSOCKS(r *bufio.Reader, c net.Conn) (verb, to string, start func(net.Conn)) {
	take := func(n int) []byte {
		b := make([]byte, n)
		_, _ = io.ReadFull(r, b)
		return b
	}
	counted := func() string { return string(take(int(take(1)[0]))) }
	take(1)
	counted()
	fmt.Fprint(c, "\x05\x02")
	if take(1); counted() != "git" || counted() != "dummy" {
		fmt.Fprint(c, "\x01\x01")
		return "", "", nil
	}
	fmt.Fprint(c, "\x01\x00")
	switch take(4)[3] {
	case 1:
		to = net.IP(take(4)).String()
	case 3:
		to = counted()
	default:
		return "", "", nil
	}
	port := take(2)
	return "CONNECT", fmt.Sprint(to, ":", int(port[0])<<8|int(port[1])), func(net.Conn) { fmt.Fprint(c, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00") }
}

func TestUpstreamProxy(t *testing.T) {
	for scheme, variable := range map[string]string{"http": "HTTPS_PROXY", "https": "https_proxy", "socks5": "ALL_PROXY"} {
		t.Run(scheme, func(t *testing.T) {
			b := newBench(t)
			var asked *[]string
			b.env[variable], asked = b.upstream(scheme)
			b.env["no_proxy"] = "localhost,127.0.0.1,.direct.test"
			b.names["unknown.test"], b.names["inner.test"] = nil, []string{public, "10.0.0.1"}
			b.set(netpolicy.Policy{Allow: []string{"*.test:*"}, Hosts: map[string]string{"api.test": "127.0.0.1"}}, token)
			url, _ := b.web(true, func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+token.Value, r.Header["Proxy-Authorization"])
			})
			b.wantAnswer(fetch(b.client(true), "GET", url, "Authorization", "Bearer "+b.placeholder(0)), 200, "true []")
			port := serve(t, func(c *net.TCPConn) {
				fmt.Fprint(c, "SSH-2.0-x\r\n")
				echo(c)
			})
			for _, host := range []string{"ssh.test", "unknown.test", "x.direct.test"} {
				c := b.connect(host, port, 0)
				b.wantRead(c, "SSH-2.0-x\r\n")
				b.wantEcho(c, "hi\n")
			}
			b.wantReset(b.connect("inner.test", port, 0))
			b.wantRefusal("private")
			if got := noted(b, asked); !slices.Equal(got, []string{"CONNECT 127.0.0.1", "CONNECT ssh.test", "CONNECT unknown.test"}) {
				t.Errorf("the proxy was asked %q", got)
			}
		})
	}
}

func TestPlainHTTPThroughProxy(t *testing.T) {
	b := newBench(t)
	var asked *[]string
	b.env["HTTP_PROXY"], asked = b.upstream("http")
	b.set(netpolicy.Policy{Allow: []string{"*.test:*"}, Hosts: map[string]string{"pin.test": "192.0.2.1"}})
	url, _ := b.web(false, hello)
	b.wantAnswer(fetch(b.client(false), "GET", url, "Host", "api.test:22"), 200, "hello")
	b.wantAnswer(fetch(b.client(false), "GET", url, "Host", "other.test"), 403, "other.test")
	b.wantAnswer(fetch(b.client(false), "GET", strings.Replace(url, "api", "pin", 1)), 200, "hello")
	secure, _ := b.web(true, hello)
	b.wantAnswer(fetch(b.client(false), "GET", secure), 200, "hello")
	if got := noted(b, asked); !slices.Equal(got, []string{"GET api.test", "CONNECT 192.0.2.1"}) {
		t.Errorf("the proxy was asked %q", got)
	}
}

func TestPlainHTTPPassesTheProxyForTLS(t *testing.T) {
	b := newBench(t)
	b.env["HTTPS_PROXY"], _ = b.upstream("http")
	b.set(allow("api.test:*"))
	b.wantEcho(b.connect("api.test", serve(t, echo), 0), "GET / HTTP/1.1\r\nhOsT: api.test\r\n\r\n")
	if dialled := noted(b, &b.dialled); !slices.Contains(dialled, public) {
		t.Errorf("it dialled %v", dialled)
	}
}

func TestLoopbackIsNotAnotherMachines(t *testing.T) {
	b := newBench(t)
	b.env["ALL_PROXY"] = "proxy.test:1"
	b.set(netpolicy.Policy{Allow: []string{"db.test:*"}, Hosts: map[string]string{"db.test": "127.0.0.1"}})
	b.wantEcho(b.connect("db.test", serve(t, echo), 0), "hi\n")
}

func TestFaultyProxyIsNotPassedOver(t *testing.T) {
	for says, spoil := range map[string]*strings.Replacer{"407": strings.NewReplacer("dummy", "dummy2"), "not an http": strings.NewReplacer("http", "ftp")} {
		b := newBench(t)
		url, _ := b.upstream("http")
		b.env["HTTPS_PROXY"] = spoil.Replace(url)
		b.set(allow("api.test:*"))
		b.wantReset(b.connect("api.test", serve(t, echo), 0))
		b.wantFailure(says)
		if all := fmt.Sprint(noted(b, &b.events)); strings.Contains(all, "dummy") || !strings.Contains(all, "HTTPS_PROXY") {
			t.Errorf("the events are %s", all)
		}
	}
}
