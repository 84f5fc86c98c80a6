package gateway_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
)

func TestRefusalsNeedNoLookup(t *testing.T) {
	b := newBench(t)
	port := serve(t, echo)
	b.connect("api.test", port, 0)
	b.wantRefusal("not on the allowlist")
	b.set(netpolicy.Policy{Allow: []string{"*.api.test:*"}, Deny: []string{"no.api.test"}, Ask: []string{"ask.test:*"}})
	for host, says := range map[string]string{
		"api.test": "not that name itself", "no.api.test": "is denied", "ask.test": "Nobody can be asked", "a b": "not a host", strings.Repeat("a", 5000): "not a host",
	} {
		c := b.connect(host, port, 3)
		if e := b.wantRefusal(says); e.Owner != 3 || e.Port != port || len(e.Host) > 255 {
			t.Errorf("the refusal is %+v", e)
		}
		b.wantReset(c)
	}
	if looked := noted(b, &b.looked); len(looked) > 0 || len(b.find(isClosed)) > 0 {
		t.Errorf("it looked up %v, or recorded an end", looked)
	}
	for range 3 {
		b.wantEcho(b.connect("x.api.test", port, 0), "hi\n")
	}
	if looked := noted(b, &b.looked); !slices.Equal(looked, []string{"x.api.test"}) {
		t.Errorf("it looked up %v", looked)
	}
}

func TestResolvedAddresses(t *testing.T) {
	b := newBench(t)
	port := serve(t, echo)
	b.set(netpolicy.Policy{Mode: netpolicy.Report, Allow: []string{"10.9.0.0/16:*"}, Deny: []string{"192.0.2.0/24"}, Hosts: map[string]string{"pin.test": "127.0.0.9"}})
	for name, c := range map[string]struct{ addrs, says string }{
		"a.test": {"127.0.0.1 ::1", "loopback"}, "b.test": {"::ffff:169.254.169.254", "metadata"}, "c.test": {"10.8.0.1", `pin it with "c.test: 10.8.0.1"`},
		"d.test": {"198.51.100.9", "host itself"}, "e.test": {"192.0.2.1", `"192.0.2.0/24"`}, "127.0.0.1": {"", "loopback"},
	} {
		b.names[name] = strings.Fields(c.addrs)
		b.wantReset(b.connect(name, port, 0))
		b.wantRefusal(c.says)
	}
	b.names["named.test"], b.names["mixed.test"] = []string{"10.9.0.1"}, []string{"10.8.0.1", public}
	for _, name := range []string{"named.test", "mixed.test", "pin.test"} {
		b.wantEcho(b.connect(name, port, 0), "hi\n")
	}
	if got := noted(b, &b.dialled); !slices.Equal(got, []string{"10.9.0.1", public, "127.0.0.9"}) || slices.Contains(noted(b, &b.looked), "pin.test") {
		t.Errorf("it dialled %v and looked up %v", got, noted(b, &b.looked))
	}
}

func TestFallsBackFromASilentAddress(t *testing.T) {
	b := newBench(t, func(c *gateway.Config) {
		c.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.Addr().Is6() {
				<-ctx.Done()
			}
			return dialLoopback(ctx, to)
		}
	})
	b.names["api.test"] = []string{"2001:db8::1", "2001:db8::2", public}
	b.set(allow("api.test:*"))
	b.wantEcho(b.connect("api.test", serve(t, echo), 0), "hi\n")
	if e := noted(b, &b.events)[0]; e.Address != public {
		t.Errorf("the admission is %+v", e)
	}
}

func TestFailures(t *testing.T) {
	b := newBench(t)
	b.set(allow("*.test:*"))
	b.names["gone.test"] = nil
	b.wantReset(b.connect("gone.test", 80, 0))
	b.wantFailure("no such host")
	shut := listen(t)
	_ = shut.Close()
	b.wantReset(b.connect("api.test", portOf(shut), 0))
	b.wantFailure("connection refused")
	if all := noted(b, &b.events); len(all) != 4 {
		t.Errorf("the events are %+v", all)
	}
}

func TestApproval(t *testing.T) {
	waiting := make(chan struct{})
	b := newBench(t, func(c *gateway.Config) {
		c.Approve = func(ctx context.Context, owner uint64, _ string, _ int) bool {
			if owner == 3 {
				close(waiting)
				<-ctx.Done()
			}
			return owner != 2
		}
	})
	port := serve(t, echo)
	asking := netpolicy.Policy{Ask: []string{"api.test:*"}}
	b.set(asking)
	b.wantReset(b.connect("api.test", port, 2))
	if b.wantRefusal("not approved"); len(noted(b, &b.looked)) > 0 {
		t.Error("a name was looked up without approval")
	}
	c := b.connect("api.test", port, 1)
	b.wantEcho(c, "hi\n")
	b.set(asking)
	b.wantEcho(c, "still\n")
	c = b.connect("api.test", port, 3)
	<-waiting
	_ = b.Close()
	b.wantRefusal("not approved in time")
	b.wantReset(c)
}

func TestGrants(t *testing.T) {
	b := newBench(t)
	port := serve(t, echo)
	b.set(netpolicy.Policy{Allow: []string{"always.test:*"}, Deny: []string{"no.test"}})
	revoke := b.Grant(1, []string{"*.test:*"})
	defer b.Grant(1, []string{"twice.test:*"})()
	defer b.Grant(0, []string{"*.test:*"})()
	b.wantReset(b.connect("api.test", port, 2))
	b.wantReset(b.connect("api.test", port, 0))
	b.wantReset(b.connect("no.test", port, 1))
	granted, always, twice := b.connect("api.test", port, 1), b.connect("always.test", port, 1), b.connect("twice.test", port, 1)
	b.wantEcho(granted, "hi\n")
	revoke()
	if ends := b.find(isClosed); len(ends) != 1 || ends[0].Host != "api.test" || ends[0].Sent != 3 || len(b.find(isRefusal)) != 3 {
		t.Errorf("the events are %+v", noted(b, &b.events))
	}
	revoke()
	b.wantReset(granted)
	b.wantEcho(always, "hi\n")
	b.wantEcho(twice, "hi\n")
	b.wantReset(b.connect("api.test", port, 1))
}

func TestUpdateAndClose(t *testing.T) {
	b := newBench(t)
	port := serve(t, echo)
	b.names["moved.test"] = []string{"192.0.2.1"}
	b.set(allow("*.test:*"))
	open := map[string]net.Conn{}
	for _, name := range []string{"kept", "removed", "moved", "asked", "ruled", "api"} {
		open[name] = b.connect(name+".test", port, 0)
		b.wantEcho(open[name], "hi\n")
	}
	if b.Update(gateway.Rules{Secrets: []gateway.Secret{{Name: "EMPTY", Hosts: token.Hosts}}}) == nil || len(b.find(isClosed)) > 0 {
		t.Fatal("faulty rules took effect")
	}
	b.set(netpolicy.Policy{
		Allow: []string{"kept.test:*", "moved.test:*", "ruled.test:*", "api.test:*"}, Ask: []string{"asked.test:*"}, Deny: []string{"192.0.2.1"},
		HTTP: []netpolicy.HTTPRule{{Host: "ruled.test", Allow: []string{"GET"}}},
	}, token)
	if len(b.find(isClosed)) != 5 || len(b.find(isRefusal)) != 3 {
		t.Errorf("the events are %+v", noted(b, &b.events))
	}
	for name, c := range open {
		if name != "kept" {
			b.wantReset(c)
		}
	}
	b.wantEcho(open["kept"], "hi\n")
	if _ = b.Close(); len(b.find(isClosed)) != 6 {
		t.Error("Close left a connection unrecorded")
	}
	b.wantReset(open["kept"])
	b.wantReset(b.connect("kept.test", port, 0))
	b.wantRefusal("session has ended")
}

func TestRequestsDoNotCountAsConnections(t *testing.T) {
	b, one := newBench(t), ruled
	one.Limits.Connections = 1
	b.set(one)
	url, port := b.web(true, hello)
	c := b.client(true)
	for range 3 {
		b.wantAnswer(fetch(c, "GET", url), 200, "hello")
	}
	b.wantReset(b.connect("api.test", port, 0))
	b.wantRefusal("egress.limits.connections")
}

func TestLimits(t *testing.T) {
	b := newBench(t)
	port := serve(t, echo)
	limit := func(l netpolicy.Limits) { b.set(netpolicy.Policy{Allow: []string{"api.test:*"}, Limits: l}) }

	limit(netpolicy.Limits{Connections: 1})
	c := b.connect("api.test", port, 0)
	b.wantReset(b.connect("api.test", port, 0))
	b.wantRefusal("egress.limits.connections")
	_ = c.Close()
	b.waitClosed(1)
	c = b.connect("api.test", port, 0)
	b.wantEcho(c, "hi\n")

	limit(netpolicy.Limits{Idle: 20 * time.Millisecond})
	b.wantReset(c)
	b.wantRefusal("egress.limits.idle")

	limit(netpolicy.Limits{Bytes: 4 << 20})
	b.wantEcho(b.connect("api.test", port, 0), "hi\n")
	got, err := io.Copy(io.Discard, b.connect("api.test", serve(t, func(c *net.TCPConn) { _, _ = c.Write(make([]byte, 8<<20)) }), 0))
	if b.wantRefusal("egress.limits.bytes"); got > 4<<20 || err == nil {
		t.Errorf("it carried %d bytes, and ended with %v", got, err)
	}
	b.wantReset(b.connect("api.test", port, 0))
}
