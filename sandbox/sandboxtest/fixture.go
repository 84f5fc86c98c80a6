package sandboxtest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// patience only ends tests that would otherwise hang.
const patience = 10 * time.Minute

// images is found before any test changes HOME.
var images = Images()

// A fixture is a host folder and, from its first use on, a sandbox over it.
type fixture struct {
	*testing.T
	backend sandbox.Backend
	// host, options and spec may be changed until the sandbox starts.
	host    string
	options vfs.Options
	spec    sandbox.Spec

	workspace *vfs.Workspace
	running   sandbox.Sandbox
}

func newFixture(t *testing.T, backend sandbox.Backend) *fixture {
	f := &fixture{T: t, backend: backend, host: t.TempDir()}
	f.spec = sandbox.Spec{Dir: t.TempDir(), Images: images, Limits: sandbox.Limits{Memory: 1 << 30, Pids: 256}}
	f.options = vfs.Options{Dir: f.spec.Dir, Home: os.Getenv("HOME"), Journal: filepath.Join(t.TempDir(), "journal")}
	t.Cleanup(func() {
		if f.running != nil {
			f.must(f.running.Close())
		}
		if f.workspace != nil {
			f.must(f.workspace.Close())
		}
		f.must(vfs.RemoveAll(f.spec.Dir))
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) box() sandbox.Sandbox {
	f.Helper()
	var err error
	if f.workspace == nil {
		f.options.Source = f.host
		f.workspace, err = vfs.Open(f.options)
		f.must(err)
		f.workspace.Settle()
		f.spec.Layers = f.workspace.Layers()
	}
	if f.running == nil {
		f.running, err = f.backend.Start(f.Context(), f.spec)
		Started(f, err)
	}
	return f.running
}

// A buffer may be read while it is written.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// start runs a command in the background, in /workspace unless it says otherwise.
// The sandbox's limits are watched during wait.
func (f *fixture) start(ctx context.Context, cmd sandbox.Command) (output *buffer, wait func() sandbox.Exit) {
	f.Helper()
	box, output := f.box(), new(buffer)
	if cmd.Dir == "" {
		cmd.Dir = vfs.Root
	}
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	var exit sandbox.Exit
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		exit, err = box.Exec(ctx, cmd)
	}()
	return output, func() sandbox.Exit {
		f.Helper()
		for {
			select {
			case <-done:
				f.must(err)
				return exit
			case <-time.After(10 * time.Millisecond):
				box.Watch()
			}
		}
	}
}

// exec runs a command and returns both its outputs as one.
func (f *fixture) exec(cmd sandbox.Command) (string, sandbox.Exit) {
	f.Helper()
	output, wait := f.start(f.Context(), cmd)
	exit := wait()
	if exit.Stopped {
		f.Fatalf("%+v hung after printing %q", cmd, output)
	}
	return output.String(), exit
}

// ok runs a script that must succeed, and returns its output.
func (f *fixture) ok(script string) string {
	f.Helper()
	output, exit := f.exec(sandbox.Command{Script: script})
	if exit.Status != 0 {
		f.Fatalf("%s\nended with status %d: %s", script, exit.Status, output)
	}
	return output
}

// prints runs a script that must succeed with exactly this output.
func (f *fixture) prints(script, want string) {
	f.Helper()
	if got := f.ok(script); got != want {
		f.Errorf("%s\nprinted %q, want %q", script, got, want)
	}
}

// refused runs a script that must fail, and for the given reason.
func (f *fixture) refused(script, reason string) {
	f.Helper()
	if output, exit := f.exec(sandbox.Command{Script: script}); exit.Status == 0 || !strings.Contains(output, reason) {
		f.Errorf("%s\nended with status %d and %q, want a failure with %q", script, exit.Status, output, reason)
	}
}

// python makes a script of a Python program.
func python(program string) string { return "python3 - <<'PYTHON'\n" + program + "\nPYTHON" }

func (f *fixture) eventually(what string, happened func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("gave up waiting until " + what)
		}
	}
}

// commands lists the command lines in the sandbox, one a line.
func (f *fixture) commands() string {
	f.Helper()
	return f.ok(`for p in /proc/[0-9]*; do [ $p = /proc/$$ ] || tr '\0' ' ' < $p/cmdline; echo; done 2>/dev/null`)
}

// onHost runs a script in the host folder, outside the sandbox.
func (f *fixture) onHost(script string) string {
	f.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = f.host
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@t.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@t.test")
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("on the host, %s: %v: %s", script, err, output)
	}
	return string(output)
}

func (f *fixture) hostPrints(script, want string) {
	f.Helper()
	if got := f.onHost(script); got != want {
		f.Errorf("on the host, %s\nprinted %q, want %q", script, got, want)
	}
}

// changed compares the workspace's changes with "kind path" entries.
func (f *fixture) changed(want ...string) {
	f.Helper()
	changes, err := f.workspace.Changes()
	f.must(err)
	var got []string
	for _, c := range changes {
		got = append(got, string(c.Kind)+" "+c.Path)
	}
	if !slices.Equal(got, want) {
		f.Errorf("the changes are %q, want %q", got, want)
	}
}
