package clienttest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/fleettest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

const (
	adminToken = "the-admin-token-of-the-tests"
	// patience only ends tests that would otherwise hang.
	patience = 3 * time.Minute
)

var (
	cordon string
	suite  *fleettest.Suite
)

func TestMain(m *testing.M) {
	bin, err := sandboxtest.Binaries()
	if err != nil {
		log.Fatal(err)
	}
	cordon = bin + "/cordon"
	suite = fleettest.NewSuite(m)
	os.Exit(suite.Run())
}

// A user has a home folder with a project in it.
type user struct {
	*testing.T
	ctx           context.Context
	home, project string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	u := &user{T: t, ctx: ctx, home: t.TempDir()}
	t.Cleanup(func() { u.must(vfs.RemoveAll(u.home)) })
	u.project = u.home + "/project"
	u.write("project/a.txt", "one\n")
	if out, _ := u.command(cordon, "run", "--empty", "--", "true").CombinedOutput(); bytes.Contains(out, []byte("cannot run the tier")) {
		sandboxtest.Skip(t, string(out))
	}
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) write(name, text string) {
	path := filepath.Join(u.home, name)
	u.must(os.MkdirAll(filepath.Dir(path), 0o755))
	u.must(os.WriteFile(path, []byte(text), 0o644))
}

func (u *user) read(name string) string {
	data, err := os.ReadFile(filepath.Join(u.home, name))
	u.must(err)
	return string(data)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = u.project, time.Second
	cmd.Env = []string{"HOME=" + u.home, "PATH=/usr/bin:/bin", "LANG=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1"}
	return cmd
}

// output is that of a command that must succeed.
func (u *user) output(cmd *exec.Cmd) string {
	u.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

func (u *user) cordon(args ...string) string {
	u.Helper()
	return u.output(u.command(cordon, args...))
}

func (u *user) sessions() (list []api.Session) {
	u.Helper()
	u.must(json.Unmarshal([]byte(u.cordon("session", "ls", "--json")), &list))
	return list
}

// serve starts a server on the project, and returns its URL.
func (u *user) serve(args ...string) string {
	if suite.Cluster != nil {
		return u.serveFleet(args)
	}
	cmd := u.command(cordon, append([]string{"serve", "--listen", "127.0.0.1:0", "--workspace", "."}, args...)...)
	cmd.Env = append(cmd.Env, "CORDON_TOKEN="+adminToken)
	stderr, err := cmd.StderrPipe()
	u.must(err)
	u.must(cmd.Start())
	lines := bufio.NewReader(stderr)
	first, _ := lines.ReadString('\n')
	rest := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(lines)
		rest <- text
	}()
	u.Cleanup(func() {
		u.must(cmd.Process.Signal(syscall.SIGTERM))
		text := <-rest
		if err := cmd.Wait(); err != nil || bytes.Contains(text, []byte("level=ERROR")) {
			u.Errorf("the server ended with %v:\n%s", err, text)
		}
	})
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(first)
	if url == "" {
		u.Fatalf("the server said %q", first)
	}
	return url
}

// serveFleet gives one of the fronts the user's state, so that their commands reach the fleet.
func (u *user) serveFleet(args []string) string {
	fleet := suite.Cluster.NewFleet(u)
	// A user's next server goes on with the same fleet, on other workers.
	fleet.Name = fmt.Sprintf("%.8x", sha256.Sum256([]byte(u.home)))
	fleet.Env = []string{"HOME=" + u.home, "CORDON_TOKEN=" + adminToken, "LANG=C.UTF-8"}
	fleet.FrontHomes = []string{u.home + "/.local/state/cordon"}
	fronts := fleet.Fronts(2, append(args, "--workspace", u.project)...)
	fleet.Env = nil
	fleet.Workers(3, "--pool-memory", "0", "--shutdown-grace", "0")
	return fleet.Balance(fronts)
}

func (u *user) contains(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("%q lacks %q", text, part)
		}
	}
}

func equal[T comparable](u *user, got, want T) {
	u.Helper()
	if got != want {
		u.Errorf("got %v, want %v", got, want)
	}
}
