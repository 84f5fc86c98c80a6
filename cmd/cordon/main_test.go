package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/vfs"
)

// patience only ends tests that would otherwise hang.
const patience = 5 * time.Minute

var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = sandboxtest.Binaries(); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// A user has a home folder with a project in it, and the built cordon on PATH.
type user struct {
	*testing.T
	home, project, state string
	env                  []string
}

func newUser(t *testing.T, needs ...string) *user {
	t.Helper()
	u := &user{T: t, home: t.TempDir()}
	u.project, u.state = u.home+"/project", u.home+"/.local/state/cordon"
	t.Cleanup(func() { u.must(vfs.RemoveAll(u.home)) })
	u.must(os.Mkdir(u.project, 0o755))
	u.must(os.WriteFile(u.home+"/.gitconfig", []byte("[user]\n\tname = Test User\n\temail = user@example.test\n"), 0o644))
	path := "/usr/bin:/bin"
	for _, program := range needs {
		found, err := exec.LookPath(program)
		if err != nil {
			sandboxtest.Skip(t, err.Error())
		}
		path += ":" + filepath.Dir(found)
	}
	u.env = []string{"HOME=" + u.home, "PATH=" + path, "LANG=C.UTF-8", "CORDON=" + bin + "/cordon"}
	if r := u.sh("cordon run --empty -- true"); strings.Contains(r.stderr, "cannot run the tier") {
		sandboxtest.Skip(t, r.stderr)
	}
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.Context(), patience)
	u.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "-c", "cordon() { \"$CORDON\" \"$@\"; }\n"+script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.project, u.env, time.Second
	return cmd
}

type outcome struct {
	stdout, stderr string
	status         int
}

func (u *user) pipe(input, script string) outcome {
	u.Helper()
	var stdout, stderr bytes.Buffer
	cmd := u.command(script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (u *user) sh(script string) outcome { u.Helper(); return u.pipe("", script) }

// ok runs a script in which every command must succeed, and returns its output.
func (u *user) ok(script string) string {
	u.Helper()
	r := u.sh("set -eo pipefail\n" + script)
	if r.status != 0 {
		u.Fatalf("%s\ngave %+v", script, r)
	}
	return r.stdout
}

func (u *user) prints(script, want string) {
	u.Helper()
	if got := u.ok(script); got != want {
		u.Errorf("%s\nprinted %q, want %q", script, got, want)
	}
}

func (u *user) fails(script string, status int, says string) {
	u.Helper()
	if r := u.sh(script); r.status != status || !strings.Contains(r.stderr, says) {
		u.Errorf("%s\ngave %+v, want status %d and %q", script, r, status, says)
	}
}

func (u *user) write(files map[string]string) {
	u.Helper()
	for name, text := range files {
		path := filepath.Join(u.project, name)
		u.must(os.MkdirAll(filepath.Dir(path), 0o755))
		u.must(os.WriteFile(path, []byte(text), 0o755))
	}
}

func (u *user) decode(r outcome) (results []supervisor.Result) {
	u.Helper()
	for line := range strings.Lines(r.stdout) {
		var result supervisor.Result
		if err := json.Unmarshal([]byte(line), &result); err != nil {
			u.Fatalf("%v in %+v", err, r)
		}
		results = append(results, result)
	}
	return results
}

// result runs "cordon run --json" with further arguments.
func (u *user) result(args string) (supervisor.Result, int) {
	u.Helper()
	r := u.sh("cordon run --json " + args)
	results := u.decode(r)
	if len(results) != 1 {
		u.Fatalf("%s gave %+v", args, r)
	}
	return results[0], r.status
}

// calls runs "cordon call" on lines, and expects a result for each.
func (u *user) calls(flags string, lines ...string) []supervisor.Result {
	u.Helper()
	r := u.pipe(strings.Join(lines, "\n"), "cordon call "+flags)
	results := u.decode(r)
	if r.status != 0 || len(results) != len(lines) {
		u.Fatalf("%d results for %d calls: %.2000v", len(results), len(lines), r)
	}
	return results
}

func bash(command string) string {
	quoted, _ := json.Marshal(command)
	return `{"name":"Bash","input":{"command":` + string(quoted) + `}}`
}

func (u *user) expect(r supervisor.Result, status supervisor.Status, says ...string) {
	u.Helper()
	ok := r.Status == status && r.IsError == (status != supervisor.OK)
	for _, text := range says {
		ok = ok && strings.Contains(r.Content, text)
	}
	if !ok {
		u.Errorf("got %s and %.3000q, want %s and %q", r.Status, r.Content, status, says)
	}
}

func (u *user) eventually(what string, happened func() bool) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatal("gave up waiting until " + what)
		}
	}
}
