package netpolicy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func compile(t testing.TB, layers ...*Policy) *Table {
	t.Helper()
	table, err := Compile(layers...)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestLayers(t *testing.T) {
	outer := &Policy{Allow: []string{"*.a.test", "b.test"}, Ask: []string{"ask.a.test"}, Deny: []string{"no.a.test"}, Limits: Limits{Connections: 9000, Bytes: 5}, Roots: []string{"a", "b"}}
	inner := &Policy{Allow: []string{"x.a.test", "*.a.test", "c.test"}, Limits: Limits{Bytes: 7, Idle: time.Minute}, Roots: []string{"b", "c"}}
	table := compile(t, nil, outer, nil, inner)
	outer.Deny[0] = "x.a.test"
	for host, want := range map[string]string{
		"x.a.test": "allow x.a.test", "ask.a.test": "ask ask.a.test", "no.a.test": "deny no.a.test", "b.test": "deny default", "c.test": "deny default", "g.test": "allow g.test",
	} {
		if v := table.Verdict(host, 443, "g.test", "no.a.test", "ask.a.test"); string(v.Action)+" "+v.Rule != want {
			t.Errorf("%s gives %+v", host, v)
		}
	}
	if table.Limits() != (Limits{9000, 5, time.Minute}) || !slices.Equal(table.Roots(), []string{"a", "b", "c"}) {
		t.Errorf("the limits are %+v and the roots %v", table.Limits(), table.Roots())
	}
	none := compile(t, nil)
	if none.Verdict("a.test", 80).Action != Deny || none.Verdict("a.test", 80, "a.test").Action != Allow || none.Verdict("a.test", 80, "a.test", "*").Action != Deny {
		t.Error("without a policy, sound grants alone must allow")
	}
	if none.Limits() != (Limits{defaultConnections, 0, defaultIdle}) {
		t.Errorf("the default limits are %+v", none.Limits())
	}
}

func TestFaultyPoliciesDoNotCompile(t *testing.T) {
	for says, p := range map[string]*Policy{
		"every host": {Allow: []string{"*"}}, "negative": {Limits: Limits{Idle: -1}}, "root is empty": {Roots: []string{""}},
		"no requests": {HTTP: []HTTPRule{{Host: "a.test"}}}, "no known method": {HTTP: []HTTPRule{{Host: "a.test", Deny: []string{"DELET"}}}},
		"pinned twice": {Hosts: map[string]string{"a.test": "192.0.2.1", "A.test": "192.0.2.2"}},
	} {
		if _, err := Compile(p); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v; want %q", err, says)
		}
	}
}

func TestAddressClasses(t *testing.T) {
	table := compile(t, &Policy{Mode: Report, Allow: []string{"0.0.0.0/1", "128.0.0.0/1", "::/1", "8000::/1"}})
	own := func(addr netip.Addr) bool { return addr.String() == "198.51.100.9" }
	for says, addrs := range map[string]string{
		"":         "203.0.113.7 ::ffff:203.0.113.7 2001:db8::1 172.32.0.0 100.128.0.0 9.255.255.255",
		"loopback": "127.0.0.1 127.255.0.1 ::1 ::ffff:127.0.0.1", "unspecified": "0.0.0.0 0.1.2.3 ::",
		"metadata": "169.254.169.254 ::ffff:169.254.169.254 fd00:ec2::254 100.100.100.200 168.63.129.16", "link-local": "169.254.0.1 fe80::1 fe80::1%eth0",
		"private": "10.0.0.1 172.16.0.1 172.31.255.255 192.168.0.1 fc00::1 fdff::1 fec0::1", "carrier": "100.64.0.1 100.127.255.255",
		"multicast": "224.0.0.1 239.255.255.250 ff02::1", "NAT64": "64:ff9b::a00:1 64:ff9b:1::1", "6to4": "2002:a00:1::1 192.88.99.1", "Teredo": "2001::1",
		"reserved": "255.255.255.255 240.0.0.1 198.18.0.1 ::10.0.0.1 ::ffff:0:10.0.0.1 100::1", "host itself": "198.51.100.9 ::ffff:198.51.100.9",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if v := table.Reach("a.test", 443, netip.MustParseAddr(addr), own); (v.Action == Allow) != (says == "") || !strings.Contains(v.Reason, says) {
				t.Errorf("%s gives %+v", addr, v)
			}
		}
	}
}

func TestWhoOpensAnAddress(t *testing.T) {
	name := &Policy{Allow: []string{"a.test"}}
	with := func(entry string) *Policy { return &Policy{Allow: []string{"a.test", entry}} }
	pin := func(addr string) *Policy {
		return &Policy{Allow: name.Allow, Hosts: map[string]string{"A.test.": addr}}
	}
	for what, c := range map[string]struct {
		layers []*Policy
		addr   string
		want   Action
	}{
		"a pin":                       {[]*Policy{pin("10.0.0.1")}, "10.0.0.1", Allow},
		"another than the pin":        {[]*Policy{pin("10.0.0.1")}, "10.0.0.2", Deny},
		"a parent's pin":              {[]*Policy{pin("10.0.0.1"), name}, "10.0.0.1", Allow},
		"an overruled pin":            {[]*Policy{pin("10.0.0.1"), pin("10.0.0.2")}, "10.0.0.2", Deny},
		"an inner pin":                {[]*Policy{name, pin("10.0.0.1")}, "10.0.0.1", Deny},
		"an inner pin, to the public": {[]*Policy{name, pin("192.0.2.1")}, "192.0.2.1", Deny},
		"the same in report mode":     {[]*Policy{{Mode: Report}, pin("192.0.2.1")}, "192.0.2.1", Allow},
		"an inner pin within a range": {[]*Policy{with("10.0.0.0/8"), pin("10.0.0.1")}, "10.0.0.1", Allow},
		"a pin under no section":      {[]*Policy{nil, pin("10.0.0.1")}, "10.0.0.1", Allow},
		"a pin that is denied within": {[]*Policy{pin("10.0.0.1"), {Deny: []string{"10.0.0.0/8"}}}, "10.0.0.1", Deny},
		"an inner range":              {[]*Policy{name, with("10.0.0.0/8")}, "10.0.0.1", Deny},
		"an outer range alone":        {[]*Policy{with("10.0.0.0/8"), name}, "10.0.0.1", Deny},
		"a range in both":             {[]*Policy{with("10.0.0.0/8"), with("10.0.0.1")}, "10.0.0.1", Allow},
		"a range for another port":    {[]*Policy{with("10.0.0.0/8:22")}, "10.0.0.1", Deny},
		"a range that needs approval": {[]*Policy{{Ask: []string{"10.0.0.0/8"}}}, "10.0.0.1", Deny},
		"metadata within a range":     {[]*Policy{with("169.254.0.0/16")}, "169.254.169.254", Deny},
		"metadata by itself":          {[]*Policy{with("169.254.169.254")}, "169.254.169.254", Allow},
	} {
		if v := compile(t, c.layers...).Reach("a.test", 443, netip.MustParseAddr(c.addr), nil); v.Action != c.want {
			t.Errorf("%s gives %+v", what, v)
		}
	}
}

func TestPresetsHoldTheirDownloadHosts(t *testing.T) {
	for preset, hosts := range map[string]string{
		"go": "storage.googleapis.com", "huggingface": "us.aws.cdn.hf.co cas-bridge.xethub.hf.co transfer.xethub-eu.hf.co",
		"github": "codeload.github.com release-assets.githubusercontent.com", "crates": "static.crates.io",
	} {
		for host := range strings.FieldsSeq(hosts) {
			if v := compile(t, &Policy{Allow: []string{"preset:" + preset}}).Verdict(host, 443); v.Action != Allow {
				t.Errorf("%s gives %+v", host, v)
			}
		}
	}
}

func BenchmarkVerdict(b *testing.B) {
	for _, size := range []int{1, 10000} {
		var p Policy
		for i := range size {
			p.Allow, p.Deny = append(p.Allow, fmt.Sprintf("*.h%d.test", i)), append(p.Deny, fmt.Sprintf("10.%d.%d.0/24", i/256, i%256))
		}
		table := compile(b, &p)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				table.Verdict("a.h0.test", 443)
			}
		})
	}
}
