package netpolicy

import (
	"fmt"
	"strings"
	"testing"
)

func TestCanonicalRequest(t *testing.T) {
	for text, want := range map[string]string{" get   /a//b/ ": "GET /a/b", "post": "POST", "/a/*.zip": "/a/*.zip", "* /a": "/a", "*": "/**", "/a%20b,c": "/a%20b,c"} {
		if got, err := CanonicalRequest(text); got != want || err != nil {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	for text, says := range map[string]string{
		"": "empty", "GET a/b": `write "GET /a/b"`, "GET https://a.test/v1/**": `write "GET /v1/**"`, "/a?b=1": `write "/a"`, "GET,POST /a": "of its own",
		"/repos/{owner}/x": `write "/repos/*/x"`, "/a**": `write "/a*/**"`, "repos": "no known method", "/a/../b": "dot segment", "/%zz": "bad escape", "/%2a": "bad escape",
	} {
		if got, err := CanonicalRequest(text); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, says)
		}
	}
}

func TestRequests(t *testing.T) {
	table := compile(t,
		&Policy{HTTP: []HTTPRule{{Host: "*.test", Deny: []string{"/admin/**", "DELETE", "/repos/*/keys"}}}},
		&Policy{HTTP: []HTTPRule{{Host: "a.test:443", Allow: []string{"GET", "DELETE", "POST /repos/*/issues", "PUT /@scope/**", "PUT /[x]"}}}},
	)
	for want, requests := range map[Action][]string{
		Allow: {"GET /", "HEAD /x", "GET /administer", "GET /a..b/100%25", "POST /repos/x/issues", "POST /repos/x/%69ssues/", "PUT /@scope%2fname", "PUT /[x]"},
		Deny: {
			"DELETE /x", "get /x", "POST /repos/x/y/issues", "POST /Repos/x/issues", "PUT /x", "GET /admin", "GET /admin/", "GET //admin//x", "GET /ADMIN", "GET /%61dmin",
			"GET /%2561dmin", "GET /%25252561dmin", "GET /admin%2fx", `GET /admin\x`, "GET /admin;a=b/x", "GET /admin%00", "GET /./admin", "GET /x/../admin", "GET /x/%2E%2e/admin",
			"GET /x/..;/admin", "GET /x%2fy/../admin", "GET /repos/a%2Fb/keys", "PUT /@scope/../x", "GET /" + strings.Repeat("a", maxPath),
		},
	} {
		for _, request := range requests {
			method, path, _ := strings.Cut(request, " ")
			if v := table.Request("a.test", 443, method, path); v.Action != want {
				t.Errorf("%.50s gives %+v", request, v)
			}
		}
	}
	if table.Request("a.test", 22, "PUT", "/x").Action != Allow || !table.HasHTTPRules("a.test", 22) || table.HasHTTPRules("a.example", 443) {
		t.Error("a rule must hold for its own hosts and ports alone")
	}
	if table.Verdict("a.test", 443).Action != Deny {
		t.Error("an HTTP rule allowed a host")
	}
}
