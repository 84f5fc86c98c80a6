package sandboxtest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// Every load here is bounded, so that a limit that fails to hold harms nothing.
var limitCases = []testCase{
	{"memory", func(f *fixture) {
		f.spec.Limits.Memory = 96 << 20
		const hold = "b = b'x' * (%d << 20)\nimport time\ntime.sleep(%f)"
		f.ok(python(fmt.Sprintf(hold, 32, 0.2)))
		// Neither reserved addresses nor the page cache count.
		f.ok(python("import mmap\nm = mmap.mmap(-1, 8 << 30, flags=mmap.MAP_PRIVATE, prot=0)") + "\ndd if=/dev/zero of=big bs=1M count=150 && rm big")
		if f.box().Watch().Memory != 0 {
			f.Fatal("the limit was met early")
		}
		for name, script := range map[string]string{
			"one process":   python(fmt.Sprintf(hold, 300, 100.0)),
			"several":       "for i in 1 2 3 4; do " + strings.Replace(python(fmt.Sprintf(hold, 40, 100.0)), "\n", " &\n", 1) + "\ndone; wait -n",
			"a memory file": python("import os, time\nfd = os.memfd_create('m')\nfor _ in range(300): os.write(fd, bytes(1 << 20))\ntime.sleep(100)"),
		} {
			before := f.box().Watch().Memory
			if output, exit := f.exec(sandbox.Command{Script: script}); exit.Status != 137 || f.box().Watch().Memory == before {
				f.Errorf("%s: got %+v and %q", name, exit, output)
			}
			f.box().SignalAll(syscall.SIGKILL)
			f.eventually("the sandbox is idle", func() bool { return !f.box().Busy() })
		}
		f.prints("echo alive", "alive\n")
	}},
	{"a full /dev/shm can be emptied", func(f *fixture) {
		f.spec.Limits.Memory = 96 << 20
		f.refused("dd if=/dev/zero of=/dev/shm/f bs=1M count=100", "No space left")
		f.ok("rm /dev/shm/f")
	}},
	{"processes", func(f *fixture) {
		f.spec.Limits.Pids = 40
		const fork = `import os, time
n = 0
try:
    while n < %d:
        if os.fork() == 0:
            time.sleep(100)
            os._exit(0)
        n += 1
except BlockingIOError:
    time.sleep(1)
print(n)
import signal
os.kill(-1, signal.SIGKILL)`
		forks := func(most int) int {
			output, _ := f.exec(sandbox.Command{Args: []string{"python3", "-uc", fmt.Sprintf(fork, most)}})
			n, err := strconv.Atoi(strings.TrimSpace(output))
			f.must(err)
			f.eventually("the sandbox is idle", func() bool { return !f.box().Busy() })
			return n
		}
		if n := forks(25); n != 25 || f.box().Watch().Pids != 0 {
			f.Fatalf("only %d forks worked", n)
		}
		if n := forks(200); n >= 48 || f.box().Watch().Pids == 0 {
			f.Errorf("%d forks worked, and the breaches are %+v", n, f.box().Watch())
		}
	}},
	{"processors", func(f *fixture) {
		for _, cpus := range []float64{0.25, 1} {
			f := newFixture(f.T, f.backend)
			f.spec.Limits.CPUs = cpus
			if info := f.box().Info(); len(info.Unenforced) > 0 {
				if cpus == 1 || !slices.Equal(info.Unenforced, []string{"cpus"}) {
					f.Errorf("%v processors: %+v", cpus, info)
				}
				continue
			}
			// A busy machine can only make the share smaller.
			start := time.Now()
			_, exit := f.exec(sandbox.Command{Script: "taskset -p ffff $$; for i in 1 2 3; do timeout 1 sh -c 'while :; do :; done' & done; wait"})
			if share := exit.CPU.Seconds() / (time.Since(start).Seconds() + 0.2); share > cpus*1.1 || exit.CPU == 0 {
				f.Errorf("%v processors: the workload used %.2f", cpus, share)
			}
		}
	}},
	{"file size", func(f *fixture) {
		write := func(size string) sandbox.Exit {
			_, exit := f.exec(sandbox.Command{Place: sandbox.Place{MaxFileSize: 1 << 20}, Script: "head -c " + size + " /dev/zero > f"})
			return exit
		}
		if within, beyond := write("1M"), write("2M"); within.Status != 0 || beyond.Status != 128+int(syscall.SIGXFSZ) {
			f.Errorf("got %+v and %+v", within, beyond)
		}
	}},
	{"a file tool fails at the file size limit", func(f *fixture) {
		f.onHost("seq 1000 > f")
		ctx, cancel := context.WithTimeout(f.Context(), patience)
		defer cancel()
		for _, limit := range []int64{1, 1 << 20} {
			edit := &sandbox.FileEdit{Path: "f", Old: "999", New: "x"}
			reply, err := f.box().File(ctx, sandbox.Place{Dir: vfs.Root, MaxFileSize: limit}, sandbox.FileRequest{Edit: edit})
			if err != nil || reply.Failed != (limit == 1) {
				f.Errorf("with %d bytes: %+v, %v", limit, reply, err)
			}
		}
	}},
	{"deleted files that are open count", func(f *fixture) {
		f.ok("head -c 3M /dev/zero | tee a > /tmp/b; sleep 300 3<a 4</tmp/b & until [ -e /proc/$!/fd/4 ]; do :; done")
		before := f.box().Unlinked()
		f.ok("rm a /tmp/b; mkfifo ready; python3 -c '" + `import ctypes, tempfile, time
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
file = tempfile.TemporaryFile(buffering=0)
file.write(bytes(3 << 20))
open("ready", "w").close()
time.sleep(300)' & cat ready`)
		if after := f.box().Unlinked(); before != 0 || after < 9<<20 || after > 10<<20 {
			f.Errorf("%d bytes before, and %d after", before, after)
		}
	}},
}
