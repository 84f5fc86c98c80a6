package mcpserver

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/vfs"
)

const (
	adminToken = "the-admin-token-of-the-tests"
	// patience only ends tests that would otherwise hang.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	bin, err := sandboxtest.Binaries()
	if err == nil {
		err = os.Setenv("CORDON_GUEST", bin+"/cordon-guest")
	}
	if err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

// A site is a server on a project, with real sandboxes.
type site struct {
	*testing.T
	*Server
	ctx                       context.Context
	web                       *web
	home, project, policyFile string
	url                       string
	http                      *http.Transport
}

// newSite lets adjust change a server that has no clients yet.
func newSite(t *testing.T, policyText string, adjust ...func(*site)) *site {
	t.Parallel()
	dir := t.TempDir()
	t.Cleanup(func() { check(t, vfs.RemoveAll(dir)) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, home: dir + "/state", project: dir + "/project", policyFile: dir + "/policy.yaml", http: new(http.Transport)}
	s.write(s.policyFile, "version: 1\n"+policyText)
	s.write(s.project+"/a.txt", "one\n")
	svc := s.open(&service.Serving{
		Base: spec.Session{Workspace: s.project, PolicyFile: s.policyFile}, Shares: []api.Share{{Path: s.project}}, AdminToken: adminToken,
	})
	s.Server = New(svc, Options{Version: "test"})
	mounts := s.Mounts("")
	s.web = mounts["/mcp"].(*web)
	for _, f := range adjust {
		f(s)
	}
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s.serve(svc, mounts).Serve(l, nil)
	s.url = "http://" + l.Addr().String()
	t.Cleanup(s.http.CloseIdleConnections)
	return s
}

func (s *site) open(serving *service.Serving) *service.Service {
	return must(service.Open(service.Config{Serving: serving, Supervisor: func(spec.Machine) (*supervisor.Supervisor, error) {
		return supervisor.New(supervisor.Config{Home: s.home, Backends: []sandbox.Backend{namespace.New(namespace.Options{})}})
	}}))
}

func (s *site) serve(svc *service.Service, mounts map[string]http.Handler) *httpapi.Server {
	server := httpapi.New(svc, httpapi.Options{Mounts: mounts})
	must(server.ServePrivately())
	s.Cleanup(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		check(s.T, server.Close(ended))
	})
	return server
}

func (s *site) write(path, text string) {
	check(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.T, os.WriteFile(path, []byte(text), 0o644))
}

func (s *site) token(name string, role api.Role) string {
	return must(s.svc.NewToken(service.User, api.NewToken{Name: name, Role: role})).Secret
}

func (s *site) until(what string, done func() bool) {
	s.Helper()
	for !done() {
		select {
		case <-s.ctx.Done():
			s.Fatal("it never happened that " + what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

// A way is a transport and a revision.
type way struct {
	stdio    bool
	revision string
}

var oldHTTP, newHTTP = way{false, lastOld}, way{false, firstNew}

func everyWay(t *testing.T, test func(*testing.T, way)) {
	t.Parallel()
	for name, w := range map[string]way{"old HTTP": oldHTTP, "new HTTP": newHTTP, "old stdio": {true, lastOld}, "new stdio": {true, firstNew}} {
		t.Run(name, func(t *testing.T) { test(t, w) })
	}
}

// A peer is the SDK's client.
type peer struct {
	*mcp.ClientSession
	*site
	progress chan string
}

// connect is as the admin, in the session "mcp".
func (s *site) connect(w way, o mcp.ClientOptions) *peer {
	if !w.stdio {
		return s.dial(adminToken, "/mcp", w.revision, o)
	}
	in, out := s.stdio()
	return s.over(&mcp.IOTransport{Reader: out, Writer: in}, w.revision, o)
}

func (s *site) stdio() (io.WriteCloser, io.ReadCloser) {
	must(s.svc.NewSession(s.ctx, service.User, api.NewSession{
		Session: spec.Session{Workspace: s.project, PolicyFile: s.policyFile}, Terms: api.Terms{Name: ownName},
	}))
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() {
		must(s.Serve(s.ctx, Stdio{In: serverIn, Out: serverOut, Place: named{s.svc, service.User, ownName}, OnPending: func(string) {}}))
		check(s.T, serverOut.Close())
	})
	s.Cleanup(func() {
		_, _ = in.Close(), out.Close()
		serving.Wait()
	})
	return in, out
}

func (s *site) dial(token, path, revision string, o mcp.ClientOptions) *peer {
	return s.over(&mcp.StreamableClientTransport{Endpoint: s.url + path, HTTPClient: &http.Client{Transport: bearer{token, s.http}}, MaxRetries: -1}, revision, o)
}

func (s *site) over(transport mcp.Transport, revision string, o mcp.ClientOptions) *peer {
	p := &peer{site: s, progress: make(chan string, 10_000)}
	o.ProgressNotificationHandler = func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { p.progress <- r.Params.Message }
	p.ClientSession = must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &o).Connect(s.ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	s.Cleanup(func() { _ = p.Close() })
	equal(s.T, p.InitializeResult().ProtocolVersion, revision)
	return p
}

// An answer is a result as the model and a program see it.
type answer struct {
	*mcp.CallToolResult
	facts
	text string
}

func params(tool, input string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(input), Meta: mcp.Meta{}}
}

func bash(command string) *mcp.CallToolParams {
	return params("Bash", string(must(json.Marshal(map[string]string{"command": command}))))
}

func with(p *mcp.CallToolParams, key string, value any) *mcp.CallToolParams {
	p.Meta[key] = value
	return p
}

func (p *peer) call(params *mcp.CallToolParams) answer {
	p.Helper()
	result, err := p.CallTool(p.ctx, params)
	check(p.T, err)
	a := answer{CallToolResult: result, text: result.Content[0].(*mcp.TextContent).Text}
	check(p.T, json.Unmarshal(must(json.Marshal(result.Meta[resultKey])), &a.facts))
	equal(p.T, a.IsError, a.Status != supervisor.OK)
	return a
}

func (p *peer) prints(command, want string) {
	p.Helper()
	equal(p.T, p.call(bash(command)).text, want)
}

func (p *peer) awaitProgress(text string) {
	p.Helper()
	var all string
	for !strings.Contains(all, text) {
		select {
		case message := <-p.progress:
			all += message
		case <-p.ctx.Done():
			p.Fatalf("the progress was %q, without %q", all, text)
		}
	}
}

// start returns once the command has printed "started".
func (p *peer) start(params *mcp.CallToolParams) (cancel func()) {
	ctx, stop := context.WithCancel(p.ctx)
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = p.CallTool(ctx, with(params, "progressToken", "t")) })
	p.awaitProgress("started")
	cancel = func() {
		stop()
		calling.Wait()
	}
	p.Cleanup(cancel)
	return cancel
}

func (s *site) awaitCancelled() {
	s.Helper()
	s.until("a call was cancelled", func() bool {
		return must(s.svc.Calls(service.User, ownName, 0))[0].Status == supervisor.Cancelled
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.2000q lacks %q", text, part)
		}
	}
}

func fails(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got the error %v, want %q", err, says)
	}
}
