package httpapi

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

func TestExecCarriesExactBytes(t *testing.T) {
	r := newSite(t, "rules: [{deny: Bash(tac)}]").start()
	s := r.open()
	input := make([]byte, 3<<20)
	must(rand.Read(input))
	var stdout, stderr bytes.Buffer
	result := must(r.Exec(r.ctx, s, api.Exec{Args: []string{"sh", "-c", `cat; echo "$0" >&2; exit 7`, "$HOME; *"}}, api.Streams{Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr}))
	if !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "$HOME; *\n" || *result.ExitCode != 7 {
		t.Errorf("got %d bytes, %q and %+v", stdout.Len(), stderr.String(), result.Status)
	}

	unread := strings.NewReader("for later")
	equal(t, must(r.Exec(r.ctx, s, api.Exec{Script: "tac"}, api.Streams{Stdin: unread})).Status, supervisor.Denied)
	equal(t, unread.Len(), len("for later"))
	// Input that is never taken must not hold the result up.
	equal(t, must(r.Exec(r.ctx, s, api.Exec{Script: "head -c 1 >/dev/null"}, api.Streams{Stdin: rand.Reader})).Status, supervisor.OK)
	r.refused(failure(r.Exec(r.ctx, s, api.Exec{}, api.Streams{})), api.Invalid, "either args or a script")
}

func TestATerminalIsResizedOutlastsTheTimeoutAndEndsWithItsClient(t *testing.T) {
	r := newSite(t, "rules: [{allow: Bash(bash *), limits: {timeout: 200ms}}]").start()
	s := r.open()
	keys, typed := io.Pipe()
	screen, shown := io.Pipe()
	defer func() { _, _ = typed.Close(), screen.Close() }()
	sizes, done := make(chan api.TerminalSize), make(chan error)
	ctx, hangUp := context.WithCancel(r.ctx)
	defer hangUp()
	go func() {
		_, err := r.Exec(ctx, s, api.Exec{Args: []string{"bash", "--norc"}, Terminal: &api.TerminalSize{Rows: 11, Cols: 77}}, api.Streams{Stdin: keys, Stdout: shown, Resized: sizes})
		done <- shown.CloseWithError(err)
	}()
	lines := bufio.NewScanner(screen)
	expect := func(command, want string) {
		t.Helper()
		must(io.WriteString(typed, command+"\n"))
		for lines.Scan() && !strings.Contains(lines.Text(), want) {
			t.Log(lines.Text())
		}
		check(t, lines.Err())
	}
	expect("echo $$ > pid; sleep 0.4; stty size", "11 77")
	sizes <- api.TerminalSize{Rows: 22, Cols: 99}
	expect("until stty size | grep 22; do sleep 0.02; done", "22 99")
	hangUp()
	check(t, screen.Close())
	check(t, <-done)
	r.eventually("the shell has ended", func() bool { return r.do(s, bash("", "test -e /proc/$(cat pid)")).Status == supervisor.Failed })
}

type halves struct {
	io.Reader
	bytes.Buffer
}

func (h *halves) Read(p []byte) (int, error) { return h.Reader.Read(p) }
func (h *halves) CloseWrite() error          { return nil }

func TestATunnelPassesEachEndOn(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	r.refused(r.Tunnel(r.ctx, s, 8000, new(bytes.Buffer)), api.Conflict, "port 8000")
	job := must(r.StartJob(r.ctx, s, api.NewJob{Command: `python3 -uc '
import socket
server = socket.create_server(("127.0.0.1", 8000)); print("listening")
peer = server.accept()[0]; peer.sendall(peer.makefile("rb").read().upper())'`})).Job
	r.eventually("it listens", func() bool {
		return strings.Contains(must(r.ReadJob(r.ctx, s, job, time.Millisecond)).Content, "listening")
	})
	local := &halves{Reader: strings.NewReader(strings.Repeat("abc", 1e6))}
	check(t, r.Tunnel(r.ctx, s, 8000, local))
	equal(t, local.String() == strings.Repeat("ABC", 1e6), true)
}
