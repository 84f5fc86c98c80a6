package clienttest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}` + "\n"

func bashLine(command string) string {
	quoted, _ := json.Marshal(command)
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"Bash","arguments":{"command":%s}}}`+"\n", quoted)
}

// A child is "cordon mcp" with a client that is written by hand.
type child struct {
	*user
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr strings.Builder
}

func (u *user) start(args ...string) *child {
	u.Helper()
	c := &child{user: u, cmd: u.command(cordon, append([]string{"mcp"}, args...)...)}
	out, err := c.cmd.StdoutPipe()
	u.must(err)
	c.in, err = c.cmd.StdinPipe()
	u.must(err)
	c.out, c.cmd.Stderr = bufio.NewReader(out), &c.stderr
	u.must(c.cmd.Start())
	u.Cleanup(func() {
		c.in.Close()
		_ = c.cmd.Wait()
	})
	u.contains(c.ask(initialize), "serverInfo")
	return c
}

func (c *child) send(line string) {
	_, err := io.WriteString(c.in, line)
	c.must(err)
}

func (c *child) ask(line string) string {
	c.Helper()
	c.send(line)
	answer, err := c.out.ReadString('\n')
	if err != nil {
		_ = c.cmd.Wait()
		c.Fatalf("%v: %s", err, &c.stderr)
	}
	return answer
}

func (c *child) bash(command string) string {
	c.Helper()
	var answer struct {
		Result struct{ Content []struct{ Text string } }
	}
	c.must(json.Unmarshal([]byte(c.ask(bashLine(command))), &answer))
	return answer.Result.Content[0].Text
}

// end closes the input, or sends a signal, and returns all that was said on standard error.
func (c *child) end(signal syscall.Signal, status int) string {
	c.Helper()
	if signal == 0 {
		c.in.Close()
	} else {
		c.must(c.cmd.Process.Signal(signal))
	}
	rest, _ := io.ReadAll(c.out)
	for line := range strings.Lines(string(rest)) {
		c.contains(line, `{"jsonrpc":"2.0"`)
	}
	_ = c.cmd.Wait()
	if got := c.cmd.ProcessState.ExitCode(); got != status {
		c.Errorf("the exit status is %d, want %d: %s", got, status, &c.stderr)
	}
	return c.stderr.String()
}

func TestWorkOutlastsTheClient(t *testing.T) {
	t.Parallel()
	for signal, status := range map[syscall.Signal]int{0: 0, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t)
			u.start().end(signal, status)
			c := u.start()
			c.bash("echo two >a.txt; sleep 600 >/dev/null 2>&1 &")
			c.send(bashLine("sleep 600"))
			name := regexp.MustCompile(`cordon session apply ([\w-]+)`).FindStringSubmatch(c.end(signal, status))[1]

			// What a kill left without changes goes at the next start.
			next := u.start()
			for len(u.sessions()) > 2 {
				time.Sleep(10 * time.Millisecond)
			}
			next.end(0, 0)
			left := u.sessions()
			equal(u, len(left), 1)
			equal(u, left[0].State, api.Suspended)
			equal(u, left[0].RemoveAt.Before(time.Now().AddDate(0, 0, 15)), true)
			u.contains(u.cordon("session", "diff", name), "-one\n+two\n")
			equal(u, u.read("project/a.txt"), "one\n")
			u.cordon("session", "apply", name)
			equal(u, u.read("project/a.txt"), "two\n")
			u.cordon("session", "rm", name)
			folders, _ := os.ReadDir(u.home + "/.local/state/cordon/sessions")
			equal(u, len(folders), 0)
		})
	}
}

func TestACommitIsWork(t *testing.T) {
	u := newUser(t)
	const git = "git -c user.name=T -c user.email=t@example.test "
	u.output(u.command("sh", "-c", "git init -q && git add . && "+git+"commit -qm one"))
	c := u.start()
	c.bash("git status")
	c.end(0, 0)
	equal(u, len(u.sessions()), 0)

	c = u.start()
	c.bash("git switch -qc side && echo two >a.txt && " + git + "commit -qam two && git switch -q -")
	u.contains(c.end(0, 0), "is kept")
	u.cordon("session", "apply", u.sessions()[0].ID)
	equal(u, u.output(u.command("git", "show", "side:a.txt")), "two\n")
}

func TestApplyAtTheEnd(t *testing.T) {
	u := newUser(t)
	piped := u.command(cordon, "mcp", "--apply")
	piped.Stdin = strings.NewReader(initialize + `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	u.contains(u.output(piped), `"id":1,"result"`)

	c := u.start("--apply")
	c.bash("echo two >a.txt")
	u.contains(c.end(0, 0), "Applied 1 change")
	equal(u, u.read("project/a.txt"), "two\n")
	equal(u, len(u.sessions()), 0)

	for signal, status := range map[syscall.Signal]int{0: 0, syscall.SIGTERM: 143} {
		c = u.start("--apply")
		c.bash("echo half >a.txt")
		c.send(bashLine("sleep 600"))
		u.contains(c.end(signal, status), "Nothing was applied", "is kept")
		equal(u, u.read("project/a.txt"), "two\n")
	}

	c = u.start("--apply")
	c.bash("echo theirs >a.txt")
	u.write("project/a.txt", "mine\n")
	u.contains(c.end(0, 125), "a.txt", "is kept")
	equal(u, u.read("project/a.txt"), "mine\n")
	equal(u, len(u.sessions()), 3)
}

func TestANamedSession(t *testing.T) {
	u := newUser(t)
	c := u.start("--session", "work", "--env", "A=1")
	c.bash("echo two >a.txt")
	c.end(syscall.SIGKILL, -1)
	u.cordon("session", "set", "work", "--lifetime", "1ms")

	c = u.start("--session", "work", "--env", "A=1")
	u.contains(c.bash("cat a.txt; sleep 600 >/dev/null 2>&1 & echo $! >/tmp/pid"), "two\n")
	second := u.start("--session", "work")
	equal(u, second.bash("kill -0 $(cat /tmp/pid) && echo $A"), "1\n")
	second.end(0, 0)
	equal(u, c.bash("kill -0 $(cat /tmp/pid) && echo alive"), "alive\n")
	equal(u, u.sessions()[0].IdleTimeoutMS > 24*time.Hour.Milliseconds(), true)
	u.refuses(u.command(cordon, "mcp", "--session", "work", "--env", "A=1", "--plan"), "made with other flags")

	u.cordon("session", "rm", "--force", "work")
	u.contains(c.bash("cat a.txt"), "one\n", "removed the session")
	c.end(0, 0)
	equal(u, u.sessions()[0].IdleTimeoutMS, 30*time.Minute.Milliseconds())
}

func TestAnsweringAtTheCommandLine(t *testing.T) {
	u := newUser(t)
	u.write(".config/cordon/policy.yaml", "version: 1\nrules: [{ask: Bash}]\n")
	c := u.start()
	id := regexp.MustCompile(`cordon approval allow (\w+)`).FindStringSubmatch(c.bash("echo ran"))[1]
	u.cordon("approval", "allow", id)
	equal(u, c.bash("echo ran"), "ran\n")
	u.contains(c.end(0, 0), "cordon approval allow "+id)
}

// refuses checks that both the user and the client are told.
func (u *user) refuses(cmd *exec.Cmd, says string) {
	u.Helper()
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(initialize), &stderr
	out, _ := cmd.Output()
	var answer struct{ Error struct{ Message string } }
	u.must(json.Unmarshal(out, &answer))
	u.contains(answer.Error.Message, says)
	u.contains(stderr.String(), says)
	equal(u, cmd.ProcessState.ExitCode(), 125)
}

func TestFailuresToStart(t *testing.T) {
	u := newUser(t)
	u.write("bad.yaml", "version: 1\ndefault: maybe\n")
	u.refuses(u.command(cordon, "mcp", "--policy", "../bad.yaml"), "bad.yaml:2")
	u.refuses(u.command(cordon, "mcp", "--nothing"), "unknown flag")
	u.refuses(u.command(cordon, "mcp", "--session", "a b"), "cannot be a name")
	atHome := u.command(cordon, "mcp")
	atHome.Dir = u.home
	u.refuses(atHome, "all of your home folder")
	equal(u, len(u.sessions()), 0)
}

func TestMessagesOutlastTheClient(t *testing.T) {
	u := newUser(t)
	c := u.start("--brief")
	u.contains(c.ask(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`+"\n"), "Brief mode is on")
	// This process is the parent of both, as Claude Code would be.
	stop := func() string {
		hook := u.command(cordon, "hook")
		hook.Stdin = strings.NewReader(`{"hook_event_name": "Stop", "stop_hook_active": false}`)
		return u.output(hook)
	}
	u.contains(stop(), `"decision":"block"`)
	u.contains(c.ask(`{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"SendUserMessage","arguments":{"message":"All done."}}}`+"\n"), "Message delivered")
	equal(u, stop(), "{}\n")
	u.contains(c.end(0, 0), "is kept until")
	u.contains(u.cordon("session", "transcript", u.sessions()[0].ID), "All done.")
}

func TestARemovalThatWasCutShortIsFinished(t *testing.T) {
	u := newUser(t)
	c := u.start()
	c.bash("true")
	c.end(syscall.SIGKILL, -1)
	left := u.sessions()[0].ID
	u.must(vfs.RemoveAll(u.home + "/.local/state/cordon/kept/" + left))
	defer u.start().end(0, 0)
	for slices.ContainsFunc(u.sessions(), func(s api.Session) bool { return s.ID == left }) {
		time.Sleep(10 * time.Millisecond)
	}
}
