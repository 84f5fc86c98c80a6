package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

const (
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
	ping       = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

func rawBash(id, command string) string {
	return `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"Bash","arguments":{"command":"` + command + `"}},"id":` + id + `}`
}

// A reply is a response that the test's end closes.
type reply struct {
	status int
	link   string
	header http.Header
	body   io.ReadCloser
}

func (r reply) text() string { return string(must(io.ReadAll(r.body))) }

func (s *site) send(method, token, path, link, body string) reply {
	req := must(http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body)))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, sessionHeader: {link}}
	resp, err := bearer{token, s.http}.RoundTrip(req)
	check(s.T, err)
	s.Cleanup(func() { resp.Body.Close() })
	return reply{resp.StatusCode, resp.Header.Get(sessionHeader), resp.Header, resp.Body}
}

func (s *site) post(token, link, body string) reply {
	return s.send(http.MethodPost, token, "/mcp", link, body)
}

func (s *site) link(token string) string {
	r := s.post(token, "", initialize)
	contains(s.T, r.text(), "serverInfo")
	return r.link
}

func TestTokensAreApart(t *testing.T) {
	s := newSite(t, "")
	ann, bob, viewer := s.token("ann", api.Agent), s.token("bob", api.Agent), s.token("viewer", api.Viewer)
	made := s.dial(ann, "/mcp", firstNew, mcp.ClientOptions{}).call(bash("mkdir out; echo secret >out/s"))
	artifact := &mcp.ReadResourceParams{URI: artifactURI(made.Artifacts[0].ID)}
	s.dial(ann, "/mcp", lastOld, mcp.ClientOptions{}).prints("cat out/s", "secret\n")
	// An admin sees the others' sessions of that name: first one, then two.
	for _, token := range []string{adminToken, s.token("second", api.Admin), bob} {
		p := s.dial(token, "/mcp", firstNew, mcp.ClientOptions{})
		equal(t, len(must(p.ListResources(s.ctx, nil)).Resources), 0)
		p.prints("ls", "a.txt\n")
		_, err := p.ReadResource(s.ctx, artifact)
		fails(t, err, "not found")
	}

	path, link := "/v1/sessions/"+made.Session+"/mcp", s.link(ann)
	equal(t, s.send(http.MethodPost, bob, path, "", initialize).status, http.StatusNotFound)
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		equal(t, s.send(method, bob, "/mcp", link, ping).status, http.StatusNotFound)
		equal(t, s.send(method, adminToken, "/mcp", link, ping).status, http.StatusNotFound)
		equal(t, s.send(method, ann, path, link, ping).status, http.StatusNotFound)
	}
	equal(t, s.post(ann, link, ping).status, http.StatusOK)
	equal(t, s.post("", link, ping).status, http.StatusUnauthorized)

	equal(t, s.post(viewer, "", initialize).status, http.StatusForbidden)
	watcher := s.dial(viewer, path, lastOld, mcp.ClientOptions{})
	equal(t, len(watcher.tools()), 0)
	contains(t, watcher.call(bash("rm a.txt")).text, "agent or admin")
	contains(t, watcher.call(params("Rollback", `{"checkpoint": "start"}`)).text, "agent or admin")
	equal(t, must(watcher.ReadResource(s.ctx, artifact)).Contents[0].Text, "secret\n")
}

func TestFirstCallsShareOneSession(t *testing.T) {
	p := newSite(t, "").connect(newHTTP, mcp.ClientOptions{})
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { p.call(bash("echo >>n")) })
	}
	calls.Wait()
	p.prints("wc -l <n", "8\n")
}

func TestAnExpiredSessionIsCarriedOn(t *testing.T) {
	s := newSite(t, "")
	p := s.dial(s.token("agent", api.Agent), "/mcp", lastOld, mcp.ClientOptions{})
	work := func() *mcp.CallToolParams { return with(bash("mkdir -p out; echo x >>out/n"), idKey, "a") }
	before := p.call(work())
	must(s.svc.SetTerms(service.User, before.Session, api.Terms{LifetimeMS: 1}))
	s.until("it expired", func() bool { return must(s.svc.Session(service.User, before.Session)).State == api.Expired })

	p.tools()
	after := p.call(work())
	contains(t, after.text, "lifetime ended")
	equal(t, after.Status, supervisor.OK)
	equal(t, must(s.svc.Session(service.User, ownName)).ID, after.Session)
	equal(t, must(s.svc.Session(service.User, "mcp-expired-"+before.Session)).ID, before.Session)
	p.prints("cat out/n", "x\n")
	equal(t, must(p.ReadResource(s.ctx, &mcp.ReadResourceParams{URI: artifactURI(before.Artifacts[0].ID)})).Contents[0].Text, "x\n")
}

func TestASessionThatAnotherProcessHolds(t *testing.T) {
	s := newSite(t, "rules: [{ask: 'Bash(touch *)'}]")
	holder := s.open(nil)
	s.serve(holder, nil)
	must(holder.NewSession(s.ctx, service.User, api.NewSession{Session: spec.Session{Workspace: s.project, PolicyFile: s.policyFile}, Terms: api.Terms{Name: ownName}}))
	user := newPerson()
	p := s.dial(adminToken, "/v1/sessions/mcp/mcp", lastOld, user.options())
	equal(t, len(p.tools()), len(supervisor.Tools())+4)
	p.start(bash("echo started; sleep 600"))()
	p.awaitCancelled()
	user.answers <- choose("once")
	p.call(bash("touch b"))
	equal(t, p.call(params("Changes", "{}")).text, "added b\n")
	equal(t, s.svc.Holding(), false)

	must(holder.Suspend(service.User, ownName))
	contains(t, p.call(bash("ls")).text, "a.txt\nb\n")
	equal(t, s.svc.Holding(), true)
}

func (s *site) awaitLinks(n int) {
	s.Helper()
	s.until("the links ended", func() bool {
		s.web.links.mu.Lock()
		defer s.web.links.mu.Unlock()
		return len(s.web.links.byID) == n && len(slices.Collect(s.sdk.Sessions())) == n
	})
}

func TestLinksDoNotPileUp(t *testing.T) {
	s := newSite(t, "", func(s *site) { s.web.links.most = 3 })
	agent := s.token("agent", api.Agent)
	others, listening := s.link(agent), s.link(adminToken)
	stream := s.send(http.MethodGet, adminToken, "/mcp", listening, "")
	first := s.link(adminToken)
	for range 5 {
		s.link(adminToken)
	}
	s.awaitLinks(4)
	equal(t, s.post(adminToken, first, ping).status, http.StatusNotFound)
	equal(t, s.post(adminToken, listening, ping).status, http.StatusOK)

	s.web.links.mu.Lock()
	s.web.links.idle = time.Millisecond
	s.web.links.mu.Unlock()
	equal(t, s.post(agent, others, ping).status, http.StatusOK)
	stream.body.Close()
	s.awaitLinks(2)
}

// The heartbeat's first comment brings the response's header, before the call has ended.
func TestWhatEndsAQuietCall(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(s *site, token, link string, r reply){
		"going": func(_ *site, _, _ string, r reply) { r.body.Close() },
		"deleting": func(s *site, token, link string, _ reply) {
			s.send(http.MethodDelete, token, "/mcp", link, "")
			s.awaitLinks(0)
		},
		"revoking": func(s *site, _, _ string, _ reply) { check(s.T, s.svc.RemoveToken(service.User, "agent")) },
		"cancelling": func(s *site, token, link string, _ reply) {
			s.post(token, link, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":5}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "", func(s *site) { s.heartbeat, s.reissueGrace = 10*time.Millisecond, time.Hour })
			token := s.token("agent", api.Agent)
			link, call := s.link(token), rawBash("5", "sleep 600")
			if name != "going" {
				call = strings.Replace(call, `"name"`, `"_meta":{"cordon/id":"a"},"name"`, 1)
			}
			r := s.post(token, link, call)
			equal(t, must(bufio.NewReader(r.body).ReadString('\n')), ":\n")
			equal(t, r.header.Get("X-Accel-Buffering"), "no")
			s.until("the call ran", func() bool { return len(must(s.svc.Calls(service.User, ownName, 0))) > 0 })
			end(s, token, link, r)
			s.awaitCancelled()
		})
	}
}

func TestBadRequests(t *testing.T) {
	s := newSite(t, "")
	link := s.link(adminToken)
	for body, says := range map[string]string{
		"": "not JSON", `{"id":4,"method":`: `"id":4`, "[]": "empty", `{"id":"a","method":"ping"}`: "JSON-RPC 2.0", strings.Repeat("[", 1<<20): "depth",
	} {
		r := s.post(adminToken, link, body)
		equal(t, r.status, http.StatusBadRequest)
		contains(t, r.text(), says)
	}
	recorder := httptest.NewRecorder()
	_, ok := readMessage(recorder, httptest.NewRequest(http.MethodPost, "/mcp", io.MultiReader(bytes.NewReader(make([]byte, maxMessage+1)))))
	equal(t, ok, false)
	equal(t, recorder.Code, http.StatusRequestEntityTooLarge)

	// A JSON-RPC id says nothing of whether a call has run.
	contains(t, s.post(adminToken, link, rawBash("1", "echo >>n; wc -l <n")).text(), `"text":"1\n"`)
	contains(t, s.post(adminToken, link, "\uFEFF"+rawBash("1", "echo >>n; wc -l <n")).text(), `"text":"2\n"`)
}

func TestStoppingLetsCallsFinish(t *testing.T) {
	s := newSite(t, "", func(s *site) { s.heartbeat = 10 * time.Millisecond })
	link := s.link(adminToken)
	stream := s.send(http.MethodGet, adminToken, "/mcp", link, "")
	call := s.post(adminToken, link, rawBash("1", "sleep 600"))
	s.until("the call ran", func() bool { return len(must(s.svc.Calls(service.User, ownName, 0))) > 0 })
	grace, expire := context.WithCancel(s.ctx)
	var stopping sync.WaitGroup
	stopping.Go(func() { _ = s.svc.Stop(grace) })
	stream.text()
	equal(t, must(s.svc.Calls(service.User, ownName, 0))[0].State, api.Running)
	expire()
	contains(t, call.text(), "interrupted")
	stopping.Wait()
	s.awaitLinks(0)
}
