package soaktest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/supervisor"
)

// A server that runs short may refuse, or own up in a result. It must not die, lose
// what it has acknowledged, or stay broken once the shortage is over.
func (s *server) endure(begin func(*rand.Rand) (end func())) {
	s.short = true
	s.launch()
	s.await()
	c, random, troubles := s.newClient("one", *seed), rand.New(rand.NewPCG(*seed, 0)), 0
	for round := 0; (round < *kills/2 || troubles == 0) && !s.Failed(); round++ {
		stepped, before := make(chan error), len(c.results)
		go func() {
			var err error
			for i := 0; i < 3 && err == nil; i++ {
				err = c.step()
			}
			stepped <- err
		}()
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		end := begin(random)
		time.Sleep(50 * time.Millisecond)
		end()
		// A request may fail in any way. What must hold whatever it says, the client checks by itself.
		if <-stepped != nil || slices.ContainsFunc(c.results[before:], func(r supervisor.Result) bool { return r.IsError }) {
			troubles++
		}
		// What follows a shortage may have been begun during it.
		s.eventually("a call works again", func() bool { return c.step() == nil && !c.results[len(c.results)-1].IsError })
	}
	s.kill()
	s.launch()
	s.await()
	c.verify(s.audited())
	s.Logf("%d results, %d of them ok", len(c.results), len(c.logged))
	s.removeAll()
	s.stop()
	s.checkLeftovers()
}

func TestTooFewDescriptors(t *testing.T) {
	s := newServer(t)
	s.endure(func(random *rand.Rand) func() {
		var was unix.Rlimit
		pid := s.process.Process.Pid
		s.must(unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &was))
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		s.must(err)
		s.must(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(max(len(open)-random.IntN(8), 1)), Max: was.Max}, nil))
		return func() { s.must(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &was, nil)) }
	})
}

func TestAFullStateDisk(t *testing.T) {
	const inside = "CORDON_TEST_OWN_MOUNTS"
	if os.Geteuid() != 0 {
		t.Skip("only root can mount a small disk that sandboxes can use")
	} else if os.Getenv(inside) == "" {
		again := exec.Command("unshare", "--mount", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", fmt.Sprint("-seed=", *seed), fmt.Sprint("-kills=", *kills))
		again.Env = append(os.Environ(), inside+"=1")
		out, err := again.CombinedOutput()
		if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Error(err)
		}
		return
	}
	s := newServer(t)
	state := s.dir + "/state"
	s.must(unix.Mount("tmpfs", state, "tmpfs", 0, "size=1g,mode=700"))
	defer func() { s.must(unix.Unmount(state, unix.MNT_DETACH)) }()
	fill := func(*rand.Rand) func() {
		// A disk that shrinks to what is in use is full, and takes no memory to fill.
		s.eventually("the disk is full", func() bool {
			var fs unix.Statfs_t
			s.must(unix.Statfs(state, &fs))
			return unix.Mount("", state, "", unix.MS_REMOUNT, fmt.Sprint("nr_blocks=", fs.Blocks-fs.Bfree)) == nil
		})
		return func() { s.must(unix.Mount("", state, "", unix.MS_REMOUNT, "size=1g")) }
	}
	s.endure(fill)

	// The way out of a full disk is to remove a session, with or without a server.
	s.must(s.command("session", "new", "--empty", "--name", "large").Run())
	s.must(s.command("session", "exec", "large", "--", "fallocate", "-l", "8M", "file").Run())
	s.must(s.command("session", "suspend", "large").Run())
	fill(nil)
	for _, args := range [][]string{{"session", "rm", "--force", "large"}, {"run", "--empty", "--", "true"}} {
		if out, err := s.command(args...).CombinedOutput(); err != nil {
			t.Errorf("%s: %v: %s", args, err, out)
		}
	}
}
