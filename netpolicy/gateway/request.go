package gateway

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway/internal/sniff"
)

// A request is what HTTP rules judge.
type request struct {
	// methods has the real one first, and then any that a header asks the server to use in its place.
	methods []string
	// path is as it was sent.
	path string
	// upgrade is the protocol that it asks to change to, in lower case.
	upgrade string
}

func readRequest(r *http.Request) *request {
	q := &request{methods: []string{r.Method}}
	if q.path, _, _ = strings.Cut(r.RequestURI, "?"); r.URL.Scheme != "" {
		q.path = "/" + strings.TrimPrefix(r.URL.EscapedPath(), "/")
	}
	for name, values := range r.Header {
		switch strings.ToLower(strings.ReplaceAll(name, "_", "-")) {
		case "x-http-method-override", "x-http-method", "x-method-override":
			q.methods = append(q.methods, values...)
		}
	}
	if httpguts.HeaderValuesContainsToken(r.Header["Connection"], "Upgrade") {
		q.upgrade = strings.ToLower(r.Header.Get("Upgrade"))
	}
	if q.upgrade == "h2c" { // Only an offer, and the requests after it would go unseen.
		q.upgrade = ""
		r.Header.Del("Upgrade")
	}
	return q
}

func (q *request) String() string { return q.methods[0] + " " + q.path }

func (q *request) judge(table *netpolicy.Table, l *link) (v netpolicy.Verdict) {
	if q.upgrade != "" && q.upgrade != "websocket" && table.HasHTTPRules(l.host, l.port) {
		return refusal(ruleProtocol, "%s has HTTP rules, so a connection to it can be upgraded only to a WebSocket.", l)
	}
	for _, method := range q.methods {
		if v = table.Request(l.host, l.port, method, q.path); v.Action == netpolicy.Deny {
			break
		}
	}
	return v
}

// ServeHTTP judges one request by the rules of the moment, and forwards it.
func (in *inspection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q := readRequest(r)
	g := in.g
	g.mu.Lock()
	rules := g.rules.Load()
	in.requests[q] = struct{}{}
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(in.requests, q)
	}()
	v := q.judge(rules.table, in.link)
	if _, same := in.isHost(r.Host); !same && r.Host != "" {
		v = in.mismatch(sniff.Claim{Protocol: sniff.HTTP1, Host: r.Host}).verdict
	} else if r.Method == http.MethodConnect || r.URL.Opaque != "" || strings.Contains(q.path, "#") {
		v = refusal(ruleProtocol, "A request to %s must be for a path, without a fragment, and cannot be CONNECT.", in.link)
	}
	if v.Action != netpolicy.Allow {
		in.record(v, q.String(), "")
		http.Error(w, strings.TrimSpace(explain(v.Reason)), http.StatusForbidden)
		return
	}
	(&exchange{inspection: in, ResponseWriter: w, request: q, secrets: rules.secretsFor(in.host, in.port), rules: rules}).forward(r)
}
