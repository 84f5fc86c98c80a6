package fleettest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

const adminToken = "the-admin-token-of-the-tests"

// shared is for the tests that leave NATS alone.
var shared *Cluster

func TestMain(m *testing.M) {
	shared = must(NewCluster(3))
	m.Run()
	if err := shared.Close(); err != nil {
		log.Fatal(err)
	}
}

// A site is a fleet's fronts on a project, and a witness outside that sandboxes can reach.
type site struct {
	*testing.T
	*Fleet
	*api.Client
	ctx             context.Context
	project, policy string
	fronts, workers []*Member

	witness string
	mu      sync.Mutex
	visits  map[string]int
	// gate holds up the visits to /wait.
	gate chan struct{}
}

// newSite takes a shared or a new cluster, and rules.
func newSite(t *testing.T, own bool, rules string) *site {
	t.Parallel()
	cluster := shared
	if own {
		cluster = must(NewCluster(3))
		t.Cleanup(func() { check(t, cluster.Close()) })
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	s := &site{T: t, Fleet: cluster.NewFleet(t), ctx: ctx, visits: map[string]int{}, gate: make(chan struct{})}
	witness := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.visits[r.URL.Path[1:]]++
		if s.mu.Unlock(); r.URL.Path == "/wait" {
			select {
			case <-s.gate:
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(func() {
		witness.CloseClientConnections()
		witness.Close()
	})
	s.witness = strings.Replace(witness.Listener.Addr().String(), "127.0.0.1", "witness.test", 1)
	s.project, s.policy = s.dir+"/project", fmt.Sprintf("version: 1\negress: {allow: [%q], hosts: {witness.test: 127.0.0.1}}\n", s.witness)
	s.write("project/a.txt", "one\n")
	s.write("policy.yaml", s.policy+"rules: ["+rules+"]\n")
	s.Env = []string{"CORDON_TOKEN=" + adminToken}
	s.fronts = s.Fronts(2, "--policy", s.dir+"/policy.yaml", "--share-writable", s.project)
	s.Client = s.client(s.Balance(s.fronts))
	return s
}

func (s *site) client(url string) *api.Client {
	return must(api.NewClient(api.Config{URL: url, Token: adminToken, Transport: &http.Transport{DisableKeepAlives: true}}))
}

func (s *site) hire(n int, flags ...string) []*Member {
	more := s.Workers(n, append(flags, "--pool-memory", "0")...)
	s.workers = append(s.workers, more...)
	return more
}

func (s *site) write(name, text string) {
	check(s.T, os.MkdirAll(filepath.Dir(s.dir+"/"+name), 0o755))
	check(s.T, os.WriteFile(s.dir+"/"+name, []byte(text), 0o644))
}

func (s *site) open() string {
	s.Helper()
	made, err := s.NewSession(s.ctx, api.NewSession{Session: spec.Session{Workspace: s.project}})
	check(s.T, err)
	return made.ID
}

// holder returns the first worker that has a session's files.
func (s *site) holder(session string) *Member {
	for _, w := range s.workers {
		if _, err := os.Stat(w.Home + "/kept/" + session); err == nil {
			return w
		}
	}
	s.Fatal("no worker has", session)
	return nil
}

// visit is a command that the witness counts.
func (s *site) visit(name string) string { return "curl -fsS http://" + s.witness + "/" + name }

func (s *site) visited(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visits[name]
}

func bash(id, command string) supervisor.Call {
	return supervisor.Call{ID: id, Name: "Bash", Input: must(json.Marshal(map[string]string{"command": command}))}
}

// send repeats a call until it has a result, as a client should.
func (s *site) send(session string, call supervisor.Call) (supervisor.Result, error) {
	for {
		result, err := s.Do(s.ctx, session, call, api.CallOptions{})
		p, refused := errors.AsType[*api.Problem](err)
		if err == nil || s.ctx.Err() != nil || refused && p.Code != api.Busy && p.Code != api.Stopping && p.Code != api.Unavailable {
			return result, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// begin returns once the call waits at the gate.
func (s *site) begin(session string, call supervisor.Call) <-chan supervisor.Result {
	done := make(chan supervisor.Result, 1)
	go func() {
		result, err := s.send(session, call)
		if err != nil {
			result.Content = err.Error()
		}
		done <- result
	}()
	s.eventually("the call waits", func() bool { return s.visited("wait") > 0 })
	return done
}

func (s *site) prints(session, command, want string) supervisor.Result {
	s.Helper()
	result, err := s.Do(s.ctx, session, bash("", command), api.CallOptions{})
	if err != nil || result.Status != supervisor.OK || result.Stdout.Text != want {
		s.Fatalf("%s gave %v, %s: %q, want %q", command, err, result.Status, result.Content, want)
	}
	return result
}

// cli runs cordon with a folder of state, and returns all that it printed.
func (s *site) cli(home string, args ...string) (string, error) {
	cmd := exec.CommandContext(s.ctx, s.cordon, args...)
	cmd.Dir, cmd.Env = s.project, []string{"HOME=" + home, "CORDON_HOME=" + home, "PATH=/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *site) stream(part string) (jetstream.JetStream, jetstream.Stream) {
	nc := must(nats.Connect(s.cluster.URL, nats.RootCAs(s.cluster.Cert), must(nats.NkeyOptionFromSeed(s.cluster.Credentials))))
	s.Cleanup(nc.Close)
	js := must(jetstream.New(nc))
	return js, must(js.Stream(s.ctx, "cordon-"+s.Name+"-"+part))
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

func (s *site) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("%q lacks %q", text, part)
		}
	}
}

func equal[T comparable](s *site, got, want T) {
	s.Helper()
	if got != want {
		s.Errorf("got %v, want %v", got, want)
	}
}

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
