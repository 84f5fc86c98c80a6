package gateway_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/trust"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 30 * time.Second
	// public is what names resolve to. The bench's dialer never dials it.
	public = "203.0.113.7"
)

// A bench is a gateway whose every dial goes to loopback, whatever address was asked for.
type bench struct {
	testing.TB
	*gateway.Gateway
	capture *net.TCPListener
	// wrap, if set, hides the client's socket, as a VM's channel does.
	wrap bool
	// world signs the servers' certificates, and rootFile holds it.
	world    trust.Authority
	rootFile string

	pairing sync.Mutex

	mu              sync.Mutex
	env             map[string]string
	names           map[string][]string
	events          []gateway.Event
	looked, dialled []string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func listen(t testing.TB) *net.TCPListener {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

func newBench(t testing.TB, change ...func(*gateway.Config)) *bench {
	b := &bench{TB: t, capture: listen(t), rootFile: filepath.Join(t.TempDir(), "root.pem"), names: map[string][]string{}}
	b.world.Permit([]string{"test"}, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")})
	if err := os.WriteFile(b.rootFile, must(b.world.PEM()), 0o600); err != nil {
		t.Fatal(err)
	}
	b.env = map[string]string{"SSL_CERT_FILE": b.rootFile}
	config := gateway.Config{
		Getenv:     func(name string) string { return b.env[name] },
		Interfaces: func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr("198.51.100.9")}, nil },
		Record:     func(e gateway.Event) { note(b, &b.events, e) },
		Lookup: func(_ context.Context, name string) (addrs []netip.Addr, err error) {
			note(b, &b.looked, name)
			texts, ok := b.names[name]
			if !ok {
				texts = []string{public}
			}
			for _, text := range texts {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			return addrs, nil
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			note(b, &b.dialled, to.Addr().String())
			return dialLoopback(ctx, to)
		},
	}
	for _, f := range change {
		f(&config)
	}
	b.Gateway = gateway.New(config)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func dialLoopback(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(int(to.Port())))
}

func note[T any](b *bench, list *[]T, item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*list = append(*list, item)
}

func noted[T any](b *bench, list *[]T) []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(*list)
}

func (b *bench) set(p netpolicy.Policy, secrets ...gateway.Secret) {
	b.Helper()
	if err := b.Update(gateway.Rules{Table: must(netpolicy.Compile(&p)), Secrets: secrets}); err != nil {
		b.Fatal(err)
	}
}

func allow(entries ...string) netpolicy.Policy { return netpolicy.Policy{Allow: entries} }

// connect is a process in the sandbox making a connection.
func (b *bench) connect(host string, port int, owner uint64) *net.TCPConn {
	b.pairing.Lock()
	client := must(net.DialTCP("tcp", nil, b.capture.Addr().(*net.TCPAddr)))
	var caught gateway.Conn = must(b.capture.AcceptTCP())
	b.pairing.Unlock()
	if b.wrap {
		caught = struct{ gateway.Conn }{caught}
	}
	b.Cleanup(func() { _ = client.Close() })
	_ = client.SetDeadline(time.Now().Add(patience))
	b.Handle(caught, host, port, owner)
	return client
}

// client trusts the session's authority if there is one, and else the servers' own.
func (b *bench) client(h2 bool) *http.Client {
	roots, _, err := b.Trust()
	if err != nil {
		b.Fatal(err)
	}
	if roots == nil {
		roots = must(b.world.PEM())
	}
	t := &http.Transport{
		DisableCompression: true, ForceAttemptHTTP2: h2, TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}, ExpectContinueTimeout: patience,
		DialContext: func(_ context.Context, _, to string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(to)
			return b.connect(host, must(strconv.Atoi(port)), 0), nil
		},
	}
	t.TLSClientConfig.RootCAs.AppendCertsFromPEM(roots)
	b.Cleanup(t.CloseIdleConnections)
	return &http.Client{Transport: t}
}

// web starts a server and returns its URL as api.test, and its port.
func (b *bench) web(secure bool, handler http.HandlerFunc) (string, int) {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	b.Cleanup(s.Close)
	port := portOf(s.Listener)
	if !secure {
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetHTTP1(true)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		s.Start()
		return "http://api.test:" + strconv.Itoa(port), port
	}
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{Certificates: []tls.Certificate{*must(b.world.Leaf("api.test"))}, NextProtos: []string{"h2", "http/1.1"}}
	s.StartTLS()
	return "https://api.test:" + strconv.Itoa(port), port
}

// serve starts a TCP server and returns its port.
func serve(t testing.TB, handle func(*net.TCPConn)) int {
	l := listen(t)
	go func() {
		for {
			c, err := l.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				handle(c)
			}()
		}
	}()
	return portOf(l)
}

func echo(c *net.TCPConn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{c}, struct{ io.Reader }{c}, make([]byte, 2048))
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

type answer struct {
	status          int
	body            string
	header, trailer http.Header
}

func fetch(c *http.Client, method, url string, header ...string) answer {
	r := must(http.NewRequest(method, url, nil))
	for pair := range slices.Chunk(header, 2) {
		if r.Header.Add(pair[0], pair[1]); pair[0] == "Host" {
			r.Host = pair[1]
		}
	}
	return do(c, r)
}

func do(c *http.Client, r *http.Request) answer {
	got, err := c.Do(r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{got.StatusCode, string(body), got.Header, got.Trailer}
}

func (b *bench) wantAnswer(got answer, status int, says string) {
	b.Helper()
	if got.status != status || !strings.Contains(got.body, says) {
		b.Errorf("got %d %.300q; want %d with %q", got.status, got.body, status, says)
	}
}

func (b *bench) wantRead(c io.Reader, want string) {
	b.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); string(got) != want {
		b.Fatalf("read %.200q, %v; want %.200q", got[:n], err, want)
	}
}

func (b *bench) wantEcho(c net.Conn, text string) {
	b.Helper()
	must(io.WriteString(c, text))
	b.wantRead(c, text)
}

func (b *bench) wantReset(c net.Conn) {
	b.Helper()
	if got, err := io.ReadAll(c); !errors.Is(err, syscall.ECONNRESET) {
		b.Fatalf("read %.200q, %v; want a reset", got, err)
	}
}

func (b *bench) find(match func(gateway.Event) bool) []gateway.Event {
	return slices.DeleteFunc(noted(b, &b.events), func(e gateway.Event) bool { return !match(e) })
}

func isClosed(e gateway.Event) bool { return e.Closed }

func isRefusal(e gateway.Event) bool { return e.Action == netpolicy.Deny }

// wantRefusal does not wait: a refusal is recorded before the client sees it.
func (b *bench) wantRefusal(says string) gateway.Event {
	b.Helper()
	all := b.find(isRefusal)
	if len(all) == 0 || !strings.Contains(all[len(all)-1].Reason, says) {
		b.Fatalf("the refusals are %+v; want the last to say %q", all, says)
	}
	return all[len(all)-1]
}

func (b *bench) wantFailure(says string) {
	b.Helper()
	if len(b.find(func(e gateway.Event) bool { return strings.Contains(e.Failure, says) && !isRefusal(e) })) == 0 {
		b.Fatalf("the events are %+v; want a failure that says %q", noted(b, &b.events), says)
	}
}

func (b *bench) waitClosed(n int) []gateway.Event {
	b.Helper()
	for limit := time.Now().Add(patience); len(b.find(isClosed)) < n; time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			b.Fatalf("the events are %+v; want %d ends", noted(b, &b.events), n)
		}
	}
	return b.find(isClosed)
}
