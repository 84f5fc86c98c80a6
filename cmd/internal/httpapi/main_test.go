package httpapi

import (
	"context"
	"encoding/json"
	"errors"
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

	"go.uber.org/goleak"

	"github.com/cordon-run/cordon/cmd/internal/fleettest"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/vfs"
)

const adminToken = "the-admin-token-of-the-tests"

// patience only ends tests that would otherwise hang.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	bin, err := sandboxtest.Binaries()
	if err == nil {
		err = os.Setenv("CORDON_GUEST", bin+"/cordon-guest")
	}
	if err != nil {
		log.Fatal(err)
	}
	// Whatever a test leaves running, such as the work of a client that has gone, fails them all.
	suite = fleettest.NewSuite(m)
	goleak.VerifyTestMain(suite)
}

// A site is a machine's folders, on which servers may come and go.
type site struct {
	*testing.T
	ctx                       context.Context
	home, project, policyFile string
	serving                   service.Serving
	limits                    service.Limits
	options                   Options
	fleet                     *fleettest.Fleet
	workers                   []*fleettest.Member
}

func newSite(t *testing.T, policyText string) *site {
	t.Parallel()
	dir := t.TempDir()
	t.Cleanup(func() { check(t, vfs.RemoveAll(dir)) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, home: dir + "/state", project: dir + "/project", policyFile: dir + "/policy.yaml"}
	write(t, s.policyFile, "version: 1\n"+policyText)
	write(t, s.project+"/a.txt", "one\n")
	s.serving = service.Serving{Base: spec.Session{PolicyFile: s.policyFile}, Shares: []api.Share{{Path: s.project}}, AdminToken: adminToken}
	return s
}

// A running is a server, with a client that has the admin's token.
type running struct {
	*site
	*api.Client
	url  string
	stop func()
}

func (s *site) start() *running {
	r, start := &running{site: s}, s.startServer
	if inFleet() {
		start = s.startFronts
	}
	url, stop := start()
	r.url, r.stop = url, sync.OnceFunc(stop)
	s.Cleanup(r.stop)
	r.Client = r.client(adminToken)
	return r
}

func (s *site) startServer() (url string, stop func()) {
	serving := s.serving
	svc, err := service.Open(service.Config{Serving: &serving, Limits: s.limits, Version: "test", Supervisor: func(spec.Machine) (*supervisor.Supervisor, error) {
		backend := namespace.New(namespace.Options{})
		return supervisor.New(supervisor.Config{Home: s.home, Backends: []sandbox.Backend{backend}})
	}})
	check(s.T, err)
	server := New(svc, s.options)
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	server.Serve(l, nil)
	must(server.ServePrivately())
	return "http://" + l.Addr().String(), func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		check(s.T, server.Close(ended))
	}
}

func (r *running) client(token string) *api.Client {
	config := api.Config{URL: r.url, Token: token}
	if inFleet() { // Each request goes to the other front.
		config.Transport = &http.Transport{DisableKeepAlives: true}
	}
	c := must(api.NewClient(config))
	r.Cleanup(c.Close)
	return c
}

// asAgent returns the same server with a client that has a new token.
func (r *running) asAgent(name string) *running {
	other := *r
	other.Client = r.client(must(r.NewToken(r.ctx, api.NewToken{Name: name, Role: api.Agent})).Secret)
	return &other
}

// open makes a session on the project.
func (r *running) open() string {
	r.Helper()
	session, err := r.NewSession(r.ctx, api.NewSession{Session: spec.Session{Workspace: r.project}})
	sandboxtest.Started(r.T, err)
	return session.ID
}

func bash(id, command string) supervisor.Call {
	return supervisor.Call{ID: id, Name: "Bash", Input: must(json.Marshal(map[string]string{"command": command}))}
}

func (r *running) do(session string, call supervisor.Call) supervisor.Result {
	r.Helper()
	result, err := r.Do(r.ctx, session, call, api.CallOptions{})
	check(r.T, err)
	return result
}

// prints runs a command, which must succeed with this output.
func (r *running) prints(session, command, want string) {
	r.Helper()
	if result := r.do(session, bash("", command)); result.Status != supervisor.OK || result.Stdout.Text != want {
		r.Fatalf("%s gave %s: %q, want %q", command, result.Status, result.Content, want)
	}
}

// begin starts a call, and returns once it has printed something.
func (r *running) begin(ctx context.Context, session string, call supervisor.Call) <-chan supervisor.Result {
	r.Helper()
	printed, done := make(chan struct{}), make(chan supervisor.Result, 1)
	first := sync.OnceFunc(func() { close(printed) })
	call.Stdout = writerFunc(func(p []byte) (int, error) { first(); return len(p), nil })
	go func() {
		result, err := r.Do(ctx, session, call, api.CallOptions{})
		if err != nil {
			result = supervisor.ErrorResult("", err)
		}
		done <- result
	}()
	select {
	case <-printed:
	case result := <-done:
		r.Fatalf("the call ended too soon: %+v", result)
	}
	return done
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

type response struct {
	status int
	header http.Header
	body   string
}

// request sends one with the admin's token, unless the pairs of header name another.
func (r *running) request(method, path, body string, header ...string) response {
	r.Helper()
	req := must(http.NewRequestWithContext(r.ctx, method, r.url+path, strings.NewReader(body)))
	req.Close = true
	req.Header.Set("Authorization", "Bearer "+adminToken)
	for i := 0; i < len(header); i += 2 {
		if req.Header.Set(header[i], header[i+1]); header[i] == "Host" {
			req.Host = header[i+1]
		}
	}
	resp, err := http.DefaultClient.Do(req)
	check(r.T, err)
	defer resp.Body.Close()
	return response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (s *site) isProblem(got response, status int, says string) {
	s.Helper()
	var p api.Problem
	if json.Unmarshal([]byte(got.body), &p) != nil || got.status != status || p.Status != status || p.Code == "" ||
		got.header.Get("Content-Type") != problemType || !strings.Contains(p.Detail, says) {
		s.Errorf("got %+v, want a problem with %d and %q", got, status, says)
	}
}

func (s *site) refused(err error, code api.Code, says string) api.Problem {
	s.Helper()
	p, ok := errors.AsType[*api.Problem](err)
	if !ok || p.Code != code || !strings.Contains(p.Detail, says) {
		s.Fatalf("got %#v, want the code %s and %q", err, code, says)
	}
	return *p
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		if s.ctx.Err() != nil {
			s.Fatal("gave up waiting until", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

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
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
