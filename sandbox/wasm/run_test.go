package wasm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

// pids lists the sandbox's workers.
func (f *fixture) pids() (pids []int) {
	s := f.box().(*box)
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.workers {
		if !w.dying() {
			pids = append(pids, w.pid)
		}
	}
	return pids
}

func TestStandardFilesAndEnvironment(t *testing.T) {
	f := newFixture(t)
	t.Setenv("SECRET", "DUMMY")
	f.spec.Env = []string{"A=spec", "B=spec"}
	cmd := f.tool("env A; env B; warn between; env SECRET; env HOME")
	cmd.Env = []string{"B=call"}
	f.gives(cmd, "spec call between unset /home/sandbox")

	var stderr buffer
	data := strings.Repeat("0123456\xff\x00", 100_000)
	cmd = f.tool("in; warn apart; exit 7")
	cmd.Stdin, cmd.Stderr = strings.NewReader(data), &stderr
	if got, exit := f.exec(cmd); got != data || stderr.String() != "apart\n" || exit.Status != 7 {
		t.Errorf("got %d bytes, %q and %+v", len(got), &stderr, exit)
	}
	f.prints("in; say ended", "ended")
	f.fails(f.tool("exit 256"), 1)
	f.fails(f.tool("say a\x00b"), notRunnable, "NUL")
	f.fails(f.tool("say "+strings.Repeat("x", maxArgs)), notRunnable, "16 MiB")
	if _, exit := f.exec(f.tool("take 40")); exit.CPU <= 0 || exit.PeakMemory < 40<<20 || exit.PeakMemory > 50<<20 {
		t.Errorf("got %+v", exit)
	}
}

func TestClocksAndRandomnessAreReal(t *testing.T) {
	f, seen := newFixture(t), map[string]bool{}
	for range 2 {
		before := time.Now().UnixNano()
		got, _ := f.exec(sandbox.Command{Args: []string{"go", "sources"}, Module: &sandbox.Module{Path: goTool(t)}})
		var now int64
		var slept time.Duration
		var random string
		_, err := fmt.Sscan(got, &now, &slept, &random)
		if err != nil || now < before || now+int64(slept) > time.Now().UnixNano() || slept < 20*time.Millisecond || seen[random] {
			t.Errorf("got %q, from %d on", got, before)
		}
		seen[random] = true
	}
}

func TestInputCanBeWaitedFor(t *testing.T) {
	f := newFixture(t)
	r, w := io.Pipe()
	output, wait := f.start(t.Context(), sandbox.Command{Args: []string{"go", "input"}, Module: &sandbox.Module{Path: goTool(t)}, Stdin: r})
	f.await(output, "waiting")
	fmt.Fprint(w, "typed")
	f.await(output, "typed")
	if f.must(w.Close()); wait().Status != 0 {
		t.Error(output)
	}
}

func TestStoppingEndsOnlyThatCall(t *testing.T) {
	f := newFixture(t)
	silent, w := io.Pipe()
	defer func() { f.must(w.Close()) }()
	typed, keys := io.Pipe()
	other := f.tool("say ready; in")
	other.Stdin = typed
	otherOutput, otherWait := f.start(t.Context(), other)
	f.await(otherOutput, "ready")
	for _, step := range []string{"spin", "branch", "sleep 1000", "in", "flood"} {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := f.tool("say ready; " + step)
		cmd.Stdin = silent
		output, wait := f.start(ctx, cmd)
		f.await(output, "ready")
		if count, names, _ := f.box().Processes(ctx); count != 2 || names[1] != "tool" || !f.box().Busy() {
			t.Errorf("%s: %d run: %q", step, count, names)
		}
		if cancel(); !wait().Stopped || len(f.pids()) != 1 {
			t.Errorf("%s was not stopped: the workers are %v", step, f.pids())
		}
	}
	fmt.Fprint(keys, "alive")
	if f.must(keys.Close()); otherWait().Status != 0 || otherOutput.String() != "ready\nalive" || f.box().Busy() {
		t.Errorf("the other call printed %q", otherOutput)
	}
}

func TestOutputThatIsNotRead(t *testing.T) {
	f := newFixture(t)
	r, w := io.Pipe()
	cmd := f.tool("flood")
	cmd.Stdout = w
	ctx, cancel := context.WithCancel(t.Context())
	_, wait := f.start(ctx, cmd)
	_, err := r.Read(make([]byte, 1))
	if cancel(); err != nil || !wait().Stopped {
		t.Errorf("a module whose reader stalls was not stopped: %v", err)
	}
	f.must(r.Close())
	if _, exit := f.exec(cmd); exit.Signal != syscall.SIGPIPE || exit.Stopped {
		t.Errorf("got %+v", exit)
	}
}

func TestSignalsAndClose(t *testing.T) {
	f := newFixture(t)
	output, wait := f.start(t.Context(), f.tool("say ready; spin"))
	f.await(output, "ready")
	f.box().SignalAll(syscall.SIGWINCH)
	f.box().SignalAll(syscall.SIGINT)
	if exit := wait(); exit.Status != 130 || exit.Stopped {
		t.Errorf("got %+v", exit)
	}
	if _, err := f.box().File(t.Context(), sandbox.Place{}, sandbox.FileRequest{}); err == nil || !strings.Contains(err.Error(), "no file tools") {
		t.Errorf("File gave %v", err)
	}

	cmd, box, ended := f.tool("say ready; spin"), f.box(), make(chan error)
	output = new(buffer)
	cmd.Stdout = output
	go func() {
		_, err := box.Exec(t.Context(), cmd)
		ended <- err
	}()
	f.await(output, "ready")
	pid := f.pids()[0]
	f.must(errors.Join(box.Close(), box.Close()))
	_, err := box.Exec(t.Context(), cmd)
	if !errors.Is(<-ended, sandbox.ErrGone) || !errors.Is(err, sandbox.ErrGone) || box.Alive() || syscall.Kill(pid, 0) != syscall.ESRCH {
		t.Errorf("after Close: %v", err)
	}
	if left, _ := filepath.Glob(f.spec.Dir + "/" + recordPrefix + "*"); left != nil {
		t.Errorf("%q is left", left)
	}
}

func TestAWorkerIsKeptAndReplaced(t *testing.T) {
	f := newFixture(t)
	f.prints("cat /dev/null; put f x; hoard f", "EMFILE")
	pid := f.pids()[0]
	f.fails(f.tool("trap"), 134)
	if f.prints("cat f", "x"); f.pids()[0] != pid {
		t.Error("the worker was not kept")
	}
	f.must(syscall.Kill(pid, syscall.SIGKILL))
	for len(f.pids()) > 0 {
		time.Sleep(time.Millisecond)
	}
	f.prints("cat f", "x")
}

func TestAWorkerIsConfined(t *testing.T) {
	f := newFixture(t)
	stray, err := syscall.Open(filepath.Join(t.TempDir(), "stray"), syscall.O_CREAT, 0o600) // Without O_CLOEXEC.
	f.must(err)
	defer syscall.Close(stray) //nolint:errcheck // Nothing was written.
	f.prints("say ready", "ready")
	proc := "/proc/" + strconv.Itoa(f.pids()[0])
	if held := f.onHost("ls -l " + proc + "/fd"); strings.Contains(held, "stray") || !strings.Contains(held, "socket:") {
		t.Errorf("its descriptors are %s", held)
	}
	threads, _ := filepath.Glob(proc + "/task/*")
	for _, thread := range threads {
		status, err := os.ReadFile(thread + "/status")
		f.must(err)
		for _, want := range []string{"NoNewPrivs:\t1", "Seccomp:\t2", "CapPrm:\t0000000000000000"} {
			if !strings.Contains(string(status), want) || strings.Contains(string(status), "Uid:\t0\t") {
				t.Errorf("want %q and no root in\n%s", want, status)
			}
		}
		groups, err := os.ReadFile(thread + "/cgroup")
		if f.must(err); strings.HasPrefix(f.box().Info().Enforced["memory"], "cgroup") && !strings.Contains(string(groups), "/cordon-") {
			t.Errorf("a thread is in %s", groups)
		}
	}
	if env, err := os.ReadFile(proc + "/environ"); len(threads) == 0 || len(env) > 0 || err != nil {
		t.Errorf("its environment is %q: %v", env, err)
	}
}

func TestAWorkerDiesWithCordon(t *testing.T) {
	if module := os.Getenv("CORDON_TEST_MODULE"); module != "" {
		f := newFixture(t)
		output, wait := f.start(t.Context(), sandbox.Command{Args: []string{"tool", "say ready", "spin"}, Module: &sandbox.Module{Path: module}})
		f.await(output, "ready")
		fmt.Println(f.pids()[0], f.spec.Dir)
		wait()
	}
	f := newFixture(t)
	cordon := exec.Command("/proc/self/exe", "-test.run", t.Name())
	cordon.Env = append(os.Environ(), "CORDON_TEST_MODULE="+cTool(t), "CORDON_TEST_BIN="+binaries, "TMPDIR="+f.host)
	out, err := cordon.StdoutPipe()
	f.must(errors.Join(err, cordon.Start()))
	var pid, dir string
	_, err = fmt.Fscan(out, &pid, &dir)
	f.must(errors.Join(err, cordon.Process.Kill()))
	_ = cordon.Wait() // It was killed.
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if status, err := os.ReadFile("/proc/" + pid + "/status"); err != nil || strings.Contains(string(status), "zombie") {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the worker lives on")
		}
	}
	f.must(New(Options{}).Sweep(dir))
}

func TestAMissingOrWrongWorker(t *testing.T) {
	for worker, want := range map[string]string{"/missing": "CORDON_WASM", filepath.Join(binaries, "cordon-guest"): "did not start"} {
		if _, err := New(Options{Worker: worker}).Start(t.Context(), newFixture(t).layered()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", worker, err)
		}
	}
}

func TestMemoryLimit(t *testing.T) {
	f := newFixture(t)
	f.spec.Limits.Memory = 64 << 20
	// 30 million entries of a table, each of which is written.
	f.write("table.wasm", assemble(nil, "_start", "\xd2\x00\x41\x80\x87\xa7\x0e\xfc\x0f\x00\x1a\x03\x40\x0c\x00\x0b"))
	f.prints("take 20; say fits", "fits")
	for i, cmd := range []sandbox.Command{f.tool("take 100"), {Args: []string{"table.wasm"}}} {
		if got, exit := f.exec(cmd); exit.Status != 137 || exit.Stopped || f.box().Watch().Memory != i+1 {
			t.Errorf("%q ended with %+v and %q, and %+v", cmd.Args, exit, got, f.box().Watch())
		}
	}
	f.prints("take 20; say fits", "fits")
}

func TestFileSizeLimit(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.spec.Limits.FileSize = 4 << 20
		f.onHost("head -c 3M /dev/zero > large")
		for _, steps := range []string{"fill f 3", "truncate f 3000000", "add large x"} {
			cmd := f.tool(steps)
			cmd.MaxFileSize = 2 << 20
			f.fails(cmd, 128+int(syscall.SIGXFSZ))
		}
		f.prints("size f; fill f 3; size f", "2097152 3145728")
		f.fails(f.tool("fill f 5"), 128+int(syscall.SIGXFSZ))

		ctx, cancel := context.WithCancel(f.Context())
		output, wait := f.start(ctx, f.tool("fill held 2; rm held; say ready; sleep 1000"))
		if f.await(output, "ready"); f.box().Unlinked() < 2<<20 {
			f.Errorf("deleted files hold %d bytes", f.box().Unlinked())
		}
		cancel()
		wait()
	})
}
