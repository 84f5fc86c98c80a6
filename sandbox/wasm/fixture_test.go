package wasm

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/microvm"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

// patience only ends tests that would otherwise hang.
const patience = 5 * time.Minute

// binaries holds Cordon's programs, and built the modules and their compiled code.
var binaries, built string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = sandboxtest.Binaries(); err == nil {
		built, err = os.MkdirTemp("", "cordon-wasm-test")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(built) //nolint:errcheck // It is a temporary folder.
	m.Run()
}

var (
	cTool  = builder("tool.wasm", "clang", "--target=wasm32-wasi", "-O1", "-o", "OUT", "testdata/tool.c")
	native = builder("tool", "clang", "-O1", "-o", "OUT", "testdata/tool.c")
	goTool = builder("gotool.wasm", "go", "build", "-o", "OUT", "testdata/gotool/main.go")
)

// builder returns a function that builds a module on its first call.
func builder(name string, args ...string) func(testing.TB) string {
	build := sync.OnceValue(func() error {
		args[slices.Index(args, "OUT")] = filepath.Join(built, name)
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w: %s", args, err, output)
		}
		return nil
	})
	return func(t testing.TB) string {
		t.Helper()
		if _, err := exec.LookPath(args[0]); err != nil {
			sandboxtest.Skip(t, err.Error())
		}
		if err := build(); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(built, name)
	}
}

// A fixture is a workspace, the wasm sandbox over it and perhaps a Linux one,
// each started on its first use.
type fixture struct {
	*testing.T
	host    string
	options vfs.Options
	spec    sandbox.Spec
	linux   sandbox.Backend
	// beside starts the Linux sandbox ahead of the wasm one.
	beside bool

	workspace      *vfs.Workspace
	modules, shell sandbox.Sandbox
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, host: t.TempDir(), linux: namespace.New(namespace.Options{Guest: filepath.Join(binaries, "cordon-guest")})}
	f.spec = sandbox.Spec{Dir: t.TempDir(), Images: built, Limits: sandbox.Limits{Memory: 1 << 30, Pids: 256}}
	f.options = vfs.Options{Dir: f.spec.Dir, Home: t.TempDir(), Journal: filepath.Join(t.TempDir(), "journal")}
	t.Cleanup(func() {
		f.stop()
		if f.workspace != nil {
			f.must(f.workspace.Close())
		}
		f.must(vfs.RemoveAll(f.spec.Dir))
		f.must(vfs.RemoveAll(f.host))
	})
	return f
}

// bothWays runs a test on the bare layers, and through a namespace sandbox's mounts.
func bothWays(t *testing.T, test func(*fixture)) {
	for _, way := range []string{"alone", "beside"} {
		t.Run(way, func(t *testing.T) {
			f := newFixture(t)
			f.beside = way == "beside"
			test(f)
		})
	}
}

func (f *fixture) useVM() {
	f.beside, f.linux = true, microvm.New(microvm.Options{Guest: filepath.Join(binaries, "cordon-guest"), Emulate: true})
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) stop() {
	for _, box := range []sandbox.Sandbox{f.modules, f.shell} {
		if box != nil {
			f.must(box.Close())
		}
	}
	f.modules, f.shell = nil, nil
}

func (f *fixture) layered() sandbox.Spec {
	if f.workspace == nil {
		var err error
		f.options.Source = f.host
		f.workspace, err = vfs.Open(f.options)
		f.must(err)
		f.workspace.Settle()
	}
	spec := f.spec
	spec.Layers = f.workspace.Layers()
	return spec
}

func (f *fixture) box() sandbox.Sandbox {
	f.Helper()
	if f.beside {
		f.linuxBox()
	}
	if f.modules == nil {
		spec := f.layered()
		spec.Beside = f.shell
		box, err := New(Options{Worker: filepath.Join(binaries, "cordon-wasm")}).Start(f.Context(), spec)
		sandboxtest.Started(f, err)
		f.modules = box
	}
	return f.modules
}

func (f *fixture) linuxBox() sandbox.Sandbox {
	f.Helper()
	if f.shell == nil {
		f.stop()
		spec := f.layered()
		spec.Images = sandboxtest.Images()
		box, err := f.linux.Start(f.Context(), spec)
		sandboxtest.Started(f, err)
		f.shell = box
	}
	return f.shell
}

// bash runs a script that must succeed. Modules then run beside its sandbox.
func (f *fixture) bash(script, want string) {
	f.Helper()
	var out buffer
	exit, err := f.linuxBox().Exec(f.Context(), sandbox.Command{Place: sandbox.Place{Dir: vfs.Root}, Script: "set -e; " + script, Stdout: &out})
	if f.must(err); exit.Status != 0 || out.String() != want {
		f.Errorf("%s\nended with %d and printed %q, want %q", script, exit.Status, &out, want)
	}
}

func (f *fixture) onHost(script string) string {
	f.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = f.host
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

// tool returns the command for steps of the C module, between which are semicolons.
func (f *fixture) tool(steps string) sandbox.Command {
	return sandbox.Command{Args: append([]string{"tool"}, strings.Split(steps, "; ")...), Module: &sandbox.Module{Path: cTool(f)}}
}

// start runs a command in the background. The limits are watched during wait.
func (f *fixture) start(ctx context.Context, cmd sandbox.Command) (output *buffer, wait func() sandbox.Exit) {
	f.Helper()
	box, output := f.box(), new(buffer)
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	var exit sandbox.Exit
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var err error
		exit, err = box.Exec(ctx, cmd)
		done <- err
	}()
	return output, func() sandbox.Exit {
		f.Helper()
		for {
			select {
			case err := <-done:
				f.must(err)
				return exit
			case <-time.After(5 * time.Millisecond):
				box.Watch()
			}
		}
	}
}

func (f *fixture) exec(cmd sandbox.Command) (string, sandbox.Exit) {
	f.Helper()
	output, wait := f.start(f.Context(), cmd)
	exit := wait()
	return output.String(), exit
}

// gives runs a command that must succeed, and compares its output word by word.
func (f *fixture) gives(cmd sandbox.Command, want string) {
	f.Helper()
	if got, exit := f.exec(cmd); exit.Status != 0 || !slices.Equal(strings.Fields(got), strings.Fields(want)) {
		f.Errorf("%q\nended with %+v and printed %q, want %q", cmd.Args, exit, got, want)
	}
}

func (f *fixture) prints(steps, want string) {
	f.Helper()
	f.gives(f.tool(steps), want)
}

// fails runs a command that must end so, and print each of the words.
func (f *fixture) fails(cmd sandbox.Command, status int, words ...string) {
	f.Helper()
	got, exit := f.exec(cmd)
	if exit.Status != status || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got, word) }) {
		f.Errorf("%.200q\nended with %+v and printed %q, want status %d and %q", cmd.Args, exit, got, status, words)
	}
}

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

func (f *fixture) await(output *buffer, text string) {
	f.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(output.String(), text); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %q after %q", text, output)
		}
	}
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
