package console

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

const adminToken = "the-admin-token-of-the-tests"

// patience only ends a wait that would otherwise hang.
const patience = 90 * time.Second

var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = sandboxtest.Binaries(); err != nil {
		log.Fatal(err)
	}
	defer closeBrowser()
	m.Run()
}

// A site is the built server, on a project with a.txt in it, and a client with the admin's token.
type site struct {
	testing.TB
	*api.Client
	ctx                       context.Context
	home, project, policyFile string
	// link is the sign-in link that the server printed.
	url, link string
	// stop returns the server's log.
	stop func() string
}

// newSite takes the policy after its version, and further variables for the server.
func newSite(t testing.TB, policyText string, env ...string) *site {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return startSite(t, policyText, env...)
}

// startSite is for a test's second server.
func startSite(t testing.TB, policyText string, env ...string) *site {
	home := must(os.MkdirTemp("", "console")) // A socket's path must be short.
	t.Cleanup(func() { check(t, vfs.RemoveAll(home)) })
	s := &site{TB: t, ctx: t.Context(), home: home, project: home + "/project", policyFile: home + "/policy.yaml"}
	write(t, s.policyFile, "version: 1\n"+policyText)
	write(t, s.project+"/a.txt", "one\n")

	cmd := exec.Command(bin+"/cordon", "serve", "--listen", "127.0.0.1:0", "--log-level", "debug", "--policy", s.policyFile, "--workspace", s.project)
	cmd.Dir, cmd.Env = home, append([]string{"HOME=" + home, "PATH=/usr/bin:/bin", "CORDON_TOKEN=" + adminToken}, env...)
	var logged bytes.Buffer
	cmd.Stderr = &logged
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	s.stop = sync.OnceValue(func() string {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have failed to start.
		if err := cmd.Wait(); err != nil || strings.Contains(logged.String(), "level=ERROR") {
			t.Errorf("the server ended with %v, and logged:\n%s", err, &logged)
		}
		return logged.String()
	})
	t.Cleanup(func() { s.stop() })
	for s.link == "" && lines.Scan() {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "http://") {
			s.link = line
		}
	}
	if s.url, _, _ = strings.Cut(s.link, basePath); s.url == "" {
		t.Fatal("the server printed no link")
	}
	s.Client = s.client(adminToken)
	return s
}

func (s *site) client(token string) *api.Client {
	c := must(api.NewClient(api.Config{URL: s.url, Token: token}))
	s.Cleanup(c.Close)
	return c
}

// token issues one, and returns its secret.
func (s *site) token(name string, role api.Role) string {
	return must(s.NewToken(s.ctx, api.NewToken{Name: name, Role: role})).Secret
}

// open makes a session on the project, and returns its id.
func (s *site) open(name string) string {
	s.Helper()
	session, err := s.NewSession(s.ctx, api.NewSession{Terms: api.Terms{Name: name}})
	sandboxtest.Started(s.TB, err)
	return session.ID
}

func bash(command string) supervisor.Call {
	return supervisor.Call{Name: "Bash", Input: must(json.Marshal(map[string]string{"command": command}))}
}

func (s *site) do(session string, call supervisor.Call) supervisor.Result {
	s.Helper()
	result, err := s.Do(s.ctx, session, call, api.CallOptions{})
	check(s, err)
	return result
}

// run is for a command that must succeed.
func (s *site) run(session, command string) {
	s.Helper()
	if result := s.do(session, bash(command)); result.Status != supervisor.OK {
		s.Fatalf("%s gave %s: %s", command, result.Status, result.Content)
	}
}

type response struct {
	status int
	header http.Header
	body   string
}

// request sends one with pairs of headers, and no token unless they have one.
func (s *site) request(method, path, body string, header ...string) response {
	s.Helper()
	req := must(http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	check(s, err)
	defer resp.Body.Close()
	return response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			s.Fatal("gave up waiting until", what)
		}
	}
}

func write(t testing.TB, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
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
