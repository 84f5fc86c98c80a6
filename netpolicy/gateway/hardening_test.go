package gateway

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
)

// A rig is a Gateway with no socket, so that a test's clock can be a fake one.
// It allows every name below "test", and every server echoes.
type rig struct {
	*testing.T
	*Gateway

	mu sync.Mutex
	// address is what names resolve to.
	address string
	dialled []string
	// said has the reason or failure of each event.
	said string
}

type pipe struct{ net.Conn }

func (p pipe) CloseWrite() error { return p.Close() }
func (pipe) SetLinger(int) error { return nil }

// The lookup of silentName and a dial of silentPort are never answered.
const (
	silentName = "silent.test"
	silentPort = 9
)

func newRig(t *testing.T, p netpolicy.Policy) *rig {
	r := &rig{T: t, address: "203.0.113.7"}
	r.Gateway = New(Config{
		Getenv: func(string) string { return "" }, Interfaces: func() ([]netip.Addr, error) { return nil, nil },
		Record: r.record, Lookup: r.lookup, Dial: r.dial,
	})
	t.Cleanup(func() { _ = r.Close() })
	p.Allow = []string{"*.test:*"}
	table, err := netpolicy.Compile(&p)
	if err == nil {
		err = r.Update(Rules{Table: table})
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) record(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.said += e.Reason + e.Failure + "\n"
}

func (r *rig) lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	if name == silentName {
		<-ctx.Done()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return []netip.Addr{netip.MustParseAddr(r.address)}, ctx.Err()
}

func (r *rig) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if to.Port() == silentPort {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dialled = append(r.dialled, to.Addr().String())
	near, far := net.Pipe()
	go io.Copy(far, far) //nolint:errcheck // The client compares.
	return pipe{near}, nil
}

func (r *rig) connect(host string, port int) net.Conn {
	client, caught := net.Pipe()
	r.Handle(pipe{caught}, host, port, 0)
	return client
}

func (r *rig) wantSaid(text string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.Contains(r.said, text) {
		r.Errorf("the events say %q, want %q", r.said, text)
	}
}

func echoes(c net.Conn) bool {
	_, _ = c.Write([]byte{0}) // If it fails, so does the read.
	_, err := c.Read(make([]byte, 1))
	return err == nil
}

func TestEveryWaitEnds(t *testing.T) {
	const halfHello, halfHead = "\x16\x03\x01\x01\x00\x01", "GET / HTTP/1.1\r\nHost: "
	for name, c := range map[string]struct {
		host       string
		port       int
		sent, says string
		after      time.Duration
	}{
		"a lookup":           {silentName, 80, "", "deadline exceeded", 10 * time.Second},
		"a dial":             {"a.test", silentPort, "", "did not take the connection", 30 * time.Second},
		"a hello":            {"a.test", 443, halfHello, "took more than 30s", 30 * time.Second},
		"a head":             {"a.test", 80, halfHead, "took more than 30s", 30 * time.Second},
		"an inspected hello": {"ruled.test", 443, halfHello, "took more than 30s", 30 * time.Second},
		"an inspected head":  {"ruled.test", 80, halfHead, "", 30 * time.Second},
		"a silent client":    {"a.test", 80, "", "egress.limits.idle", 24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, netpolicy.Policy{HTTP: []netpolicy.HTTPRule{{Host: "ruled.test", Allow: []string{"GET"}}}})
				start, client := time.Now(), r.connect(c.host, c.port)
				_ = client.SetDeadline(start.Add(2 * c.after))
				if c.sent != "" {
					_, _ = io.WriteString(client, c.sent)
				}
				if _, err := io.ReadAll(client); err != nil || time.Since(start) != c.after {
					t.Errorf("it ended after %v, with the error %v", time.Since(start), err)
				}
				r.wantSaid(c.says)
				if !echoes(r.connect("a.test", 7)) {
					t.Error("a prompt connection failed")
				}
			})
		})
	}
}

func TestANameThatMovesIsJudgedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, netpolicy.Policy{})
		for _, address := range []string{"203.0.113.7", "127.0.0.1", "203.0.113.8"} {
			r.address = address
			if got := echoes(r.connect("a.test", 7)); got != (address != "127.0.0.1") {
				t.Errorf("%s was reached: %v", address, got)
			}
			time.Sleep(time.Minute) // Until the answer is stale.
		}
		if r.wantSaid("loopback"); !slices.Equal(r.dialled, []string{"203.0.113.7", "203.0.113.8"}) {
			t.Errorf("it dialled %q", r.dialled)
		}
	})
}
