package microvm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

func (r *rig) failsToStart(ctx context.Context, causes ...string) {
	r.Helper()
	s, err := r.launch().start(ctx)
	if err == nil {
		r.must(s.Close())
		r.Fatal("it started")
	}
	for _, cause := range causes {
		if !strings.Contains(err.Error(), cause) {
			r.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAWrongKernel(t *testing.T) {
	r := newRig(t)
	junk := filepath.Join(t.TempDir(), "vmlinux")
	r.must(os.WriteFile(junk, bytes.Repeat([]byte("no kernel"), 1000), 0o444))
	r.backend.ColdBoot, r.meddle = true, func(l *launch) { l.config.Kernel = junk }
	r.failsToStart(t.Context(), "kernel")
}

func TestAKernelThatPanicsAtBoot(t *testing.T) {
	r := newRig(t)
	r.meddle = withKernelArgs("rdinit=/missing")
	r.failsToStart(t.Context(), `the kernel of image "base"`, "the guest kernel panicked: VFS")
}

func TestAKernelThatLacksADriver(t *testing.T) {
	r := newRig(t)
	r.meddle = withKernelArgs("cgroup_disable=memory")
	r.failsToStart(t.Context(), "needs the memory, pids and cpu controllers")
}

func TestAKernelThatNeverGetsReady(t *testing.T) {
	r := newRig(t)
	r.backend.bootTime, r.meddle = 3*time.Second, withKernelArgs("rdinit=/missing", "root=/dev/never", "rootwait")
	r.failsToStart(t.Context(), "not ready after 3s")
}

func TestAStartThatIsCancelled(t *testing.T) {
	r := newRig(t)
	r.backend.ColdBoot, r.meddle = true, withKernelArgs("rdinit=/missing", "root=/dev/never", "rootwait")
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("no longer wanted"))
	defer cancel()
	r.failsToStart(ctx, "no longer wanted")
}

func TestAGuestPanic(t *testing.T) {
	r := newRig(t)
	r.meddle = withKernelArgs("sysctl.vm.panic_on_oom=2")
	r.endsWith(r.start(), "head -c 300M /dev/zero | tail", "the guest kernel panicked: Out of memory")
}

func TestAKilledVMM(t *testing.T) {
	r := newRig(t)
	s := r.start()
	r.output(s, "echo kept > f")
	time.AfterFunc(100*time.Millisecond, func() { s.machine.Signal(syscall.SIGKILL) })
	r.endsWith(s, "sleep 300", "was ended by SIGKILL")
	if got := r.output(r.start(), "cat f"); got != "kept" {
		t.Errorf("the next machine found %q", got)
	}
}

func TestTheWatchdogEndsAMachineThatStandsStill(t *testing.T) {
	r := newRig(t)
	r.backend.pulse = time.Second
	s := r.start()
	if got := r.output(s, "sleep 9; echo awake"); got != "awake" {
		t.Fatalf("a quiet machine printed %q", got)
	}
	s.machine.Signal(syscall.SIGSTOP)
	r.endsWith(s, "sleep 300", "did not answer for 6s")
}

func TestTheWatchdogSparesAMachineThatWaitsForItsFiles(t *testing.T) {
	r := newRig(t)
	r.backend.pulse = time.Second
	s := r.start()
	s.files.SignalAll(syscall.SIGSTOP)
	defer time.AfterFunc(10*time.Second, func() { s.files.SignalAll(syscall.SIGCONT) }).Stop()
	if got := r.output(s, "echo served > f; cat f"); got != "served" {
		t.Errorf("got %q", got)
	}
}

func TestAProgramThatIsNoUsableQEMU(t *testing.T) {
	for says, cause := range map[string]string{"hello": "is not QEMU", "QEMU emulator version 4.2.1": "is QEMU 4.2, and 6.2 or later"} {
		program := filepath.Join(t.TempDir(), "qemu")
		t.Setenv("CORDON_QEMU", program)
		r := newRig(t)
		r.must(os.WriteFile(program, []byte("#!/bin/sh\necho "+says), 0o755))
		r.backend.VMM = QEMU
		r.failsToStart(t.Context(), cause)
	}
}

func TestAFloodedConsole(t *testing.T) {
	r := newRig(t)
	s := r.start()
	for range 2 * consoleLimit / 4096 {
		_, _ = s.machine.console.Write(make([]byte, 4096))
	}
	r.endsWith(s, "sleep 300", "on its console")
	if kept := len(s.machine.console.tail); kept != consoleKept {
		t.Errorf("%d bytes were kept", kept)
	}
}

// A tap passes one of a real machine's streams on, and can speak for the guest.
type tap struct {
	vmm.Driver
	port   vmm.Port
	toHost *os.File
}

type tapped struct {
	vmm.Machine
	tap *tap
}

func (t *tap) Start(ctx context.Context, c vmm.Config) (vmm.Machine, error) {
	m, err := t.Driver.Start(ctx, c)
	return tapped{m, t}, err
}

func (m tapped) Connect(ctx context.Context, port vmm.Port) (*os.File, error) {
	guest, err := m.Machine.Connect(ctx, port)
	if err != nil || port != m.tap.port {
		return guest, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	m.tap.toHost = os.NewFile(uintptr(pair[0]), "tap")
	for from, to := range map[*os.File]*os.File{guest: m.tap.toHost, m.tap.toHost: guest} {
		go func() {
			_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
			to.Close()
		}()
	}
	return os.NewFile(uintptr(pair[1]), "tapped"), err
}

func TestAGuestThatSendsGarbage(t *testing.T) {
	for port, cause := range map[vmm.Port]string{wire.AgentPort: "the guest sent garbage", wire.FilesPort: "the guest sent garbage to the file server"} {
		r := newRig(t)
		tap := &tap{port: port}
		r.meddle = func(l *launch) {
			tap.Driver, l.monitor = l.monitor.Driver, &monitor{tap, l.monitor.Description}
		}
		s := r.start()
		if got := r.output(s, "echo well > f; cat f"); got != "well" {
			t.Fatalf("before the garbage, got %q", got)
		}
		_, err := tap.toHost.WriteString(strings.Repeat("this is no message ", 10))
		r.must(err)
		r.endsWith(s, "sleep 300", cause)
	}
}

func TestAHostThatLacksSomething(t *testing.T) {
	device := filepath.Join(t.TempDir(), "kvm")
	lacks := func(err error, cause string) {
		t.Helper()
		if !errors.Is(err, sandbox.ErrUnavailable) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	lacks(checkKVM(true, device), "is missing")
	if err := errors.Join(os.WriteFile(device, nil, 0o600), checkKVM(true, device)); err != nil {
		t.Error(err)
	}
	lacks(checkKVM(false, device), "neither vmx nor svm")
	if os.Geteuid() != 0 && os.Chmod(device, 0o400) == nil {
		lacks(checkKVM(true, device), "usermod -aG kvm")
	}

	t.Setenv("PATH", t.TempDir())
	t.Setenv("CORDON_QEMU", "")
	_, err := New(Options{Emulate: true}).Start(t.Context(), sandbox.Spec{})
	lacks(err, "qemu-system-x86")
}

func TestTheHostHearsOfWritesWithoutTheAgent(t *testing.T) {
	r := newRig(t)
	var heard atomic.Int64
	r.spec.Wrote, r.spec.Limits.FileSize = func() { heard.Add(1) }, 1<<20
	s := r.start()
	// The guest is given no limit of its own here.
	if got := r.output(s, "dd if=/dev/zero of=f bs=1M count=2 status=none; stat -c %s f"); !strings.HasSuffix(got, "File too large\n1048576") {
		t.Errorf("got %q", got)
	}
	for deadline := time.Now().Add(patience); heard.Load() == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no write was reported")
		}
	}
}
