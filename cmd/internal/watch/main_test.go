package watch

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/model"
	"github.com/cordon-run/cordon/cmd/internal/model/modeltest"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/published"
	"github.com/cordon-run/cordon/vfs"
)

const (
	adminToken = "the-admin-token-of-the-tests"
	page       = "<h1>Cordon</h1>\n<button>Get</button>\n"
	wish       = "replace Get with Download"
	// patience only ends tests that would otherwise hang.
	patience = 5 * time.Minute
)

type (
	request = modeltest.Request
	answer  = modeltest.Reply
)

var bin string

func TestMain(m *testing.M) {
	bin = must(sandboxtest.Binaries())
	if err := os.Setenv("CORDON_GUEST", bin+"/cordon-guest"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// A site is a server with one artifact, a designer who comments on it, and a model.
type site struct {
	testing.TB
	ctx             context.Context
	dir, url, id    string
	admin, designer *api.Client
	agentToken      string
	clock           *clockwork.FakeClock
	model           *modeltest.Server
	api             model.API
	script          atomic.Pointer[func(request) answer]
	// front, if set, stands before the requests that have the agent's token.
	front atomic.Pointer[func(http.ResponseWriter, *http.Request, http.HandlerFunc)]

	mu      sync.Mutex
	notices []string
}

func newSite(t testing.TB, policyText string) *site {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	s := &site{TB: t, ctx: ctx, dir: t.TempDir(), clock: clockwork.NewFakeClock(), api: model.OpenAI}
	s.setPolicy(policyText)
	svc := must(service.Open(service.Config{
		Serving: &service.Serving{Base: spec.Session{PolicyFile: s.dir + "/policy.yaml"}, AdminToken: adminToken},
		Supervisor: func(spec.Machine) (*supervisor.Supervisor, error) {
			return supervisor.New(supervisor.Config{Home: s.dir + "/state", Backends: []sandbox.Backend{namespace.New(namespace.Options{})}})
		},
	}))
	server := httpapi.New(svc, httpapi.Options{Front: func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if front := s.front.Load(); front != nil && strings.Contains(r.Header.Get("Authorization"), "cordon_agent_") {
				(*front)(w, r, next)
			} else {
				next(w, r)
			}
		}
	}})
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	server.Serve(l, nil)
	t.Cleanup(func() {
		cancel()
		check(t, server.Close(ctx))
		check(t, vfs.RemoveAll(s.dir))
	})
	s.url = "http://" + l.Addr().String()
	s.admin = s.client(adminToken)
	s.designer, s.agentToken = s.client(s.token("designer", api.Commenter)), s.token("watcher", api.Agent)
	s.id = s.publish(page)
	s.play(modeltest.Editor)
	s.model = modeltest.Start(t, func(r request) answer { return (*s.script.Load())(r) })
	return s
}

func (s *site) client(token string) *api.Client {
	c := must(api.NewClient(api.Config{URL: s.url, Token: token}))
	s.Cleanup(c.Close)
	return c
}

func (s *site) token(name string, role api.Role) string {
	return must(s.admin.NewToken(s.ctx, api.NewToken{Name: name, Role: role})).Secret
}

func (s *site) publish(content string) string {
	return must(s.admin.Publish(s.ctx, "", published.Draft{Name: "page.html", Content: []byte(content)})).ID
}

func (s *site) setPolicy(text string) {
	check(s, os.WriteFile(s.dir+"/new.yaml", []byte("version: 1\n"+text), 0o600))
	check(s, os.Rename(s.dir+"/new.yaml", s.dir+"/policy.yaml"))
}

func (s *site) play(script func(request) answer) { s.script.Store(&script) }

// at has the model answer one stage so, and the others well.
func (s *site) at(stage string, script func(request) answer) {
	s.play(func(r request) answer {
		if r.Stage() == stage {
			return script(r)
		}
		return modeltest.Editor(r)
	})
}

// during does something when a stage is first asked for.
func (s *site) during(stage string, do func()) {
	do = sync.OnceFunc(do)
	s.at(stage, func(r request) answer { do(); return modeltest.Editor(r) })
}

func (s *site) intercept(front func(http.ResponseWriter, *http.Request, http.HandlerFunc)) {
	s.front.Store(&front)
}

// A hasty clock lets no one wait for a timer.
type hasty struct{ *clockwork.FakeClock }

func (c hasty) NewTimer(d time.Duration) clockwork.Timer {
	defer c.Advance(d)
	return c.FakeClock.NewTimer(d)
}

// config is that of a watch with the agent's token.
func (s *site) config() Config {
	return Config{
		Client: s.client(s.agentToken), Artifact: s.id, Dir: s.dir + "/watch", Clock: hasty{s.clock},
		Model: model.Client{Path: bin + "/" + model.Program, Endpoint: must(model.Endpoint{API: s.api, Name: "scripted", URL: s.model.URL}.Complete())},
		Notify: func(text string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.notices = append(s.notices, text)
		},
	}
}

// watch starts one that scans when it is told to, and has it make its first.
func (s *site) watch(adjust ...func(*Config)) *Watch {
	c := s.config()
	for _, f := range adjust {
		f(&c)
	}
	w := New(c)
	w.state = must(w.loadState(s.ctx))
	s.Cleanup(w.state.close)
	sandboxtest.Started(s.TB, w.start(s.ctx))
	s.scan(w)
	return w
}

func (s *site) scan(w *Watch) time.Duration {
	s.Helper()
	next, err := w.scan(s.ctx)
	check(s, err)
	return next
}

// ask hands a comment over in a new thread, and returns the thread.
func (s *site) ask(text string) string {
	return must(s.designer.Comment(s.ctx, s.id, published.NewComment{Text: text, ToAgent: true})).Thread
}

func (s *site) askAgain(thread string) { must(s.designer.HandOver(s.ctx, s.id, thread+"c1")) }

func (s *site) write(thread, text string) {
	must(s.designer.Comment(s.ctx, s.id, published.NewComment{Text: text, Thread: thread}))
}

// has checks what agents have written in a thread, by a part of each comment.
func (s *site) has(thread string, parts ...string) {
	s.Helper()
	var got []string
	for _, c := range must(s.admin.Thread(s.ctx, s.id, thread)).Comments {
		if c.Author.Agent {
			got = append(got, c.Text)
		}
	}
	if len(got) != len(parts) {
		s.Fatalf("%s has %q, want %q. The notices: %q", thread, got, parts, s.notices)
	}
	for i, part := range parts {
		contains(s, got[i], part)
	}
}

func (s *site) content() string {
	var content bytes.Buffer
	check(s, s.admin.PublishedContent(s.ctx, s.id, 0, &content))
	return content.String()
}

func (s *site) version() int { return must(s.admin.Published(s.ctx, s.id)).Newest.Number }

// trace is that of a thread's first comment, in short.
func (s *site) trace(thread string) string {
	var steps []string
	for _, step := range must(s.admin.Trace(s.ctx, s.id, thread+"c1")) {
		steps = append(steps, step.Stage+":"+step.Outcome)
	}
	return strings.Join(steps, " ")
}

// stages lists what the model has been asked for.
func (s *site) stages() string {
	var stages []string
	for _, r := range s.model.Requests() {
		stages = append(stages, r.Stage())
	}
	return strings.Join(stages, " ")
}

// told counts the notices with this in them.
func (s *site) told(part string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(strings.Join(s.notices, "\n"), part)
}

// otherAgent makes a call of the Artifact tool in a session of the admin's.
func (s *site) otherAgent(fields string) supervisor.Result {
	session := must(s.admin.NewSession(s.ctx, api.NewSession{Empty: true}))
	return must(s.admin.Do(s.ctx, session.ID, supervisor.Call{Name: "Artifact", Input: fmt.Appendf(nil, `{"id": %q, %s}`, s.id, fields)}, api.CallOptions{}))
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		if s.ctx.Err() != nil {
			s.Fatal("gave up waiting until", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func check(t testing.TB, err error) {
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

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
