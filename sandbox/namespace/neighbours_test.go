package namespace

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

// The kernel counts queued signals for the host's user, and an agent needs some to start.
func TestASandboxThatHoardsSignalsLetsAnotherStart(t *testing.T) {
	const most = 4000
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_SIGPENDING, &own); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_SIGPENDING, &unix.Rlimit{Cur: most, Max: own.Max}); err != nil {
		t.Fatal(err)
	}
	defer unix.Setrlimit(unix.RLIMIT_SIGPENDING, &own) //nolint:errcheck // It is what was there.

	backend := newBackend(t)
	// A child stays behind, and holds the signals that could be queued.
	hoard := func(signals int) int {
		const program = `import os, signal, sys, threading, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
done, tell = os.pipe()
if os.fork():
    os.close(tell)
    sys.exit(print(len(os.read(done, 9999))))
try:
    for queued in range(int(sys.argv[1]) + 1):
        signal.pthread_kill(threading.get_ident(), signal.SIGRTMIN)
except BlockingIOError:
    pass
os.write(tell, bytes(queued))
time.sleep(300)`
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		spec := sandbox.Spec{Dir: t.TempDir(), Limits: sandbox.Limits{Memory: 256 << 20, Pids: 64}}
		t.Cleanup(func() { _ = vfs.RemoveAll(spec.Dir) })
		box, err := backend.Start(ctx, spec)
		sandboxtest.Started(t, err)
		t.Cleanup(func() { _ = box.Close() })
		var output strings.Builder
		_, err = box.Exec(ctx, sandbox.Command{
			Place: sandbox.Place{Dir: "/"}, Args: []string{"/usr/bin/python3", "-Sc", program, strconv.Itoa(signals)}, Stdout: &output,
		})
		queued, _ := strconv.Atoi(strings.TrimSpace(output.String()))
		if err != nil || queued == 0 {
			t.Fatalf("got %q and %v", &output, err)
		}
		return queued
	}
	if first, second := hoard(most), hoard(10); first > most/2 || second != 10 {
		t.Errorf("the first queued %d signals, and the second %d", first, second)
	}
}
