package netpolicy

import (
	"fmt"
	"strings"
	"testing"
)

var spellings = map[string]string{
	" API.Example.COM. ":          "api.example.com",
	"*.Example.org:443":           "*.example.org:443",
	"https://a.test/":             "a.test:443",
	"HTTP://a.test:8080":          "a.test:8080",
	"Bücher.test":                 "xn--bcher-kva.test",
	"İ.test":                      "xn--i-9bb.test",
	"*.faß.test":                  "*.xn--fa-hia.test",
	"ａ。test":                      "a.test",
	"_svc.r3---x.test":            "_svc.r3---x.test",
	"a.test:1-65535":              "a.test:*",
	"a.test:8000-8100":            "a.test:8000-8100",
	"192.0.2.1/32":                "192.0.2.1",
	"10.0.0.0/8:22":               "10.0.0.0/8:22",
	"2001:DB8:0::1":               "2001:db8::1",
	"[2001:db8::/32]:22":          "[2001:db8::/32]:22",
	"[::ffff:192.0.2.1]:80":       "192.0.2.1:80",
	"https://[2001:db8::1]:8443/": "[2001:db8::1]:8443",
	"Preset: NPM":                 "preset:npm",
}

func TestCanonical(t *testing.T) {
	for text, want := range spellings {
		if got, err := CanonicalEntry(text); got != want || err != nil {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	for text, says := range map[string]string{
		"": "empty", "*": "every host", "*:443": "every host", "*.*": "every host", "0.0.0.0/0": "every host", "::/0": "every host", "::ffff:0:0/96": "every host",
		"*a.test": "whole first label", "a.*.test": "whole first label", "10.0.*.*": "10.0.0.0/8", "*.1": "before an address",
		".a.test": `"*.a.test"`, "a..test": "not a host", "a.test..": "not a host", "＊.test": "not a host", `a.test\b`: "not a host", "\xb0.test": "not a host",
		"https://a.test/v1": `write "a.test:443"`, "a.test/v1": `write "a.test"`, "https://10.0.0.0/8": "has a path", "a.test?x": "has a path",
		"ftp://a.test": "a.test:PORT", "https://me:dummy@a.test": "no user", "a.test b.test": "of its own", "a.test,b.test": "of its own",
		"a.test:": "bad port", "a.test:0": "bad port", "a.test:65536": "bad port", "a.test:9-1": "bad port", "a.test:+1": "bad port",
		"127.1": "not an address", "0x7f000001": "not an address", "010.0.0.1": "not an address", "fe80::1%eth0": "not an address",
		"10.1.2.3/8": `"10.1.2.3" or "10.0.0.0/8"`, "[a.test]": "brackets", "[::1]80": "brackets",
		"preset:pip": `"preset:pypi"`, "preset:": "the presets are", strings.Repeat("a", 64) + ".test": "not a host",
	} {
		if got, err := CanonicalEntry(text); !strings.Contains(fmt.Sprint(err), says) || strings.Contains(fmt.Sprint(err), "dummy") {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, says)
		}
	}
}

func TestVerdict(t *testing.T) {
	p := &Policy{
		Allow: []string{"*.a.test:443", "b.test", "*.c.test:*", "192.0.2.0/24:22", "preset:pypi", "bücher.test"},
		Ask:   []string{"ask.c.test", "no.c.test"},
		Deny:  []string{"no.c.test", "192.0.2.9"},
		Hosts: map[string]string{"pin.c.test": "192.0.2.9", "only-pinned.test": "192.0.2.1"},
	}
	for _, c := range []struct {
		host string
		port int
		want Action
		says string
	}{
		{"a.test", 443, Deny, `not that name itself. To allow it, add "a.test"`},
		{"x.a.test", 443, Allow, "*.a.test:443"},
		{"X.y.a.test.", 443, Allow, ""},
		{"xa.test", 443, Deny, `allowlist. To allow it, add "xa.test"`},
		{"x.a.test", 22, Deny, `does not cover port 22. To allow it, add "x.a.test:22"`},
		{"b.test", 80, Allow, ""}, {"b.test", 81, Deny, ""}, {"www.b.test", 80, Deny, "names below b.test"},
		{"ask.c.test", 443, Ask, ""}, {"no.c.test", 443, Deny, ""}, {"no.c.test", 22, Deny, ""},
		{"pin.c.test", 443, Deny, "192.0.2.9"}, {"only-pinned.test", 22, Deny, ""},
		{"::ffff:192.0.2.1", 22, Allow, ""}, {"::ffff:192.0.2.9", 22, Deny, ""},
		{"files.pythonhosted.org", 443, Allow, "preset:pypi"}, {"xn--bcher-kva.test", 443, Allow, ""},
		{"*.c.test", 443, Deny, "not a host"}, {"b.test:80", 80, Deny, "not a host"}, {"b.test", 0, Deny, "not a port"},
	} {
		if v := p.Verdict(c.host, c.port); v.Action != c.want || !strings.Contains(v.Reason, c.says) || v.Rule == "" {
			t.Errorf("%s:%d gives %+v", c.host, c.port, v)
		}
	}
	p.Mode = Report
	if p.Verdict("new.test", 22).Action != Allow || p.Verdict("no.c.test", 443).Action != Deny {
		t.Error("report mode must pass only what no entry denies")
	}
	if p.Deny = []string{"a b"}; p.Verdict("b.test", 80).Action != Deny || p.Validate() == nil {
		t.Error("a faulty deny entry was passed over")
	}
	if (*Policy)(nil).Verdict("b.test", 80).Action != Deny {
		t.Error("no policy allows")
	}
}

func TestCovers(t *testing.T) {
	p := &Policy{Allow: []string{"*.a.test", "b.test:80", "b.test:81-443", "10.0.0.0/8", "preset:npm", "pypi.org"}, Deny: []string{"no.a.test"}}
	for entry, want := range map[string]bool{
		"x.a.test": true, "*.a.test:443": true, "*.x.a.test": true, "a.test": false, "x.a.test:22": false, "no.a.test": false,
		"b.test": true, "b.test:80-444": false, "*.b.test": false, "10.1.0.0/16": true, "10.0.0.0/7": false,
		"preset:npm": true, "registry.npmjs.org": true, "preset:pypi": false, "*": false,
	} {
		if p.Covers(entry) != want {
			t.Errorf("%q is not %v", entry, want)
		}
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]string{"A.test": "a.test 443", "http://a.test/x?y": "a.test 80", "[::1]:22": "::1 22", "*.a.test": " 0", "a.test:1-2": " 0"} {
		if host, port, _ := ParseTarget(text); fmt.Sprint(host, " ", port) != want {
			t.Errorf("%q gives %s %d", text, host, port)
		}
	}
}

func FuzzCanonical(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	for _, name := range Presets() {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once, err := CanonicalEntry(text)
		if err != nil {
			return
		}
		if twice, err := CanonicalEntry(once); twice != once {
			t.Fatalf("%q gives %q, then %q, %v", text, once, twice, err)
		}
		if !(&Policy{Allow: []string{text}}).Covers(once) || !(&Policy{Allow: []string{once}}).Covers(text) {
			t.Fatalf("%q and %q differ", text, once)
		}
	})
}
