package dial

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// A Proxy is one that the machine's environment names.
type Proxy struct {
	// Variable is where it is named. Messages give that, and never the URL, which may hold a password.
	Variable string
	// URL is nil if Err is set.
	URL  *url.URL
	Port int
	Err  error
}

// Proxies are the machine's settings.
type Proxies struct {
	plain, other *Proxy
	applies      func(*url.URL) (*url.URL, error)
}

// ReadProxies reads the usual variables, of which the one in lower case wins.
func ReadProxies(getenv func(string) string) *Proxies {
	all := readProxy(getenv, "ALL_PROXY")
	p := &Proxies{plain: cmp.Or(readProxy(getenv, "HTTP_PROXY"), all), other: cmp.Or(readProxy(getenv, "HTTPS_PROXY"), all)}
	if p.plain != nil || p.other != nil { // The library is asked only about the exceptions.
		p.applies = (&httpproxy.Config{HTTPProxy: "proxy", NoProxy: cmp.Or(getenv("no_proxy"), getenv("NO_PROXY"))}).ProxyFunc()
	}
	return p
}

func readProxy(getenv func(string) string, variable string) *Proxy {
	if lower := strings.ToLower(variable); getenv(lower) != "" {
		variable = lower
	}
	text := strings.TrimSpace(getenv(variable))
	if text == "" {
		return nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	if u, err := url.Parse(text); err == nil && u.Hostname() != "" {
		usual := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[u.Scheme]
		if port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16); err == nil && usual != "" {
			return &Proxy{Variable: variable, URL: u, Port: int(port)}
		}
	}
	return &Proxy{Variable: variable, Err: errors.New("it is not an http, https or socks5 URL; write one such as http://proxy.example.com:3128")}
}

// For returns the proxies for plain HTTP and for all else. Nil means none.
func (p *Proxies) For(host string, port int) (plain, other *Proxy) {
	if p.applies == nil {
		return nil, nil
	}
	if u, _ := p.applies(&url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(port))}); u == nil {
		return nil, nil
	}
	return p.plain, p.other
}

// SpeaksHTTP reports whether the proxy takes whole requests, and not only tunnels.
func (p *Proxy) SpeaksHTTP() bool { return p.URL != nil && strings.HasPrefix(p.URL.Scheme, "http") }

// Secure starts TLS on a connection to the proxy, if its URL asks for that.
func (p *Proxy) Secure(ctx context.Context, c net.Conn, roots func() (*x509.CertPool, error)) (net.Conn, error) {
	if p.URL.Scheme != "https" {
		return c, nil
	}
	pool, err := roots()
	if err != nil {
		return nil, err
	}
	secured := tls.Client(c, &tls.Config{ServerName: p.URL.Hostname(), RootCAs: pool})
	return secured, secured.HandshakeContext(ctx)
}

// Tunnel asks the proxy, over c, to connect c to a host and port.
func (p *Proxy) Tunnel(ctx context.Context, c net.Conn, to string) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	user := p.URL.User
	password, _ := user.Password()
	if !p.SpeaksHTTP() {
		var auth *proxy.Auth
		if user != nil {
			auth = &proxy.Auth{User: user.Username(), Password: password}
		}
		socks, err := proxy.SOCKS5("tcp", p.URL.Host, auth, dialled{c})
		if err == nil {
			_, err = socks.Dial("tcp", to)
		}
		return err
	}
	request := "CONNECT " + to + " HTTP/1.1\r\nHost: " + to + "\r\n"
	if user != nil {
		request += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)) + "\r\n"
	}
	if _, err := c.Write([]byte(request + "\r\n")); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(&byteReader{c, 16 << 10}), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s for %s; if that host is reached directly, add it to NO_PROXY", reply.StatusCode, http.StatusText(reply.StatusCode), to)
	}
	return nil
}

type dialled struct{ conn net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// A byteReader reads no further than it must, since a server's greeting may follow the proxy's answer.
type byteReader struct {
	conn net.Conn
	left int
}

func (r *byteReader) Read(p []byte) (int, error) {
	if r.left--; r.left < 0 {
		return 0, errors.New("its answer is too long")
	}
	return r.conn.Read(p[:1])
}
