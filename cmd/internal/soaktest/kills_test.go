package soaktest

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox/container/containerdtest"
	"github.com/cordon-run/cordon/supervisor/audit"
)

var (
	kills = flag.Int("kills", 20, "how many processes to kill")
	seed  = flag.Uint64("seed", 1, "what chooses them, their times and the clients' work")
	tier  = flag.String("tier", "namespace", "namespace, container or microvm, which is emulated")
)

func TestKills(t *testing.T) {
	s, random, pace := newServer(t, "--tier", *tier), rand.New(rand.NewPCG(*seed, 0)), 300*time.Millisecond
	victims := map[string]func() bool{
		"server": func() bool { s.kill(); s.launch(); return true },
		"agent":  func() bool { return s.killOne("cordon-guest", random) },
	}
	switch *tier {
	case "microvm":
		s.flags, pace = append(s.flags, "--emulate"), 5*time.Second
		victims["VMM"] = func() bool { return s.killOne("qemu", random) }
	case "container":
		daemon := containerdtest.Own(t)
		s.env, pace = append(s.env, "CONTAINERD_ADDRESS="+daemon.Address), time.Second
		victims["containerd"] = func() bool { daemon.Kill(); s.must(daemon.Restart()); return true }
	}
	s.launch()
	s.await()
	clients := []*client{s.newClient("one", *seed+1), s.newClient("two", *seed+2)}

	var over atomic.Bool
	var working sync.WaitGroup
	defer working.Wait()
	defer over.Store(true)
	for _, c := range clients {
		working.Go(func() {
			// However slow the machine, each has something to be held to.
			for !over.Load() || c.applies == 0 || len(c.granted) == 0 {
				if err := c.step(); err != nil {
					t.Errorf("%s: %v", c.name, err)
					return
				}
			}
		})
	}
	killed, names := map[string]int{}, slices.Sorted(maps.Keys(victims))
	for n := 0; n < *kills && !t.Failed(); {
		time.Sleep(time.Duration(random.Int64N(int64(pace))))
		if name := names[random.IntN(len(names))]; victims[name]() {
			killed[name]++
			n++
		}
	}
	over.Store(true)
	working.Wait()
	s.await()

	recorded := s.audited()
	for _, c := range clients {
		c.verify(recorded)
		t.Logf("%s: %d results, %d of them ok; %d approvals; %d applies", c.name, len(c.results), len(c.logged), len(c.granted), c.applies)
	}
	t.Logf("killed, with the seed %d: %v", *seed, killed)
	s.removeAll()
	s.stop()
	s.checkLeftovers()
}

// killOne reports whether the server or its containerd had started a process of this name.
func (s *server) killOne(name string, random *rand.Rand) (killed bool) {
	all := descendants(os.Getpid())
	for _, i := range random.Perm(len(all)) {
		killed = killed || strings.HasPrefix(all[i].name, name) && all[i].Kill() == nil
		_ = all[i].Release()
	}
	return killed
}

// audited verifies the log. It counts each session's applies, and its results and approvals by their ids.
func (s *server) audited() map[string]int {
	log, err := audit.Open(s.dir + "/state")
	s.must(err)
	defer func() { s.must(log.Close()) }()
	_, err = log.Verify()
	s.must(err)
	results := map[string]int{}
	for entry, err := range log.Records(audit.Filter{}) {
		switch s.must(err); {
		case entry.Result != nil:
			results[entry.Session+" "+entry.CallID]++
		case entry.Approval != nil:
			results[entry.Session+" "+entry.Approval.ID]++
		case entry.Apply != nil && entry.Apply.Error == "":
			results[entry.Session+" apply"]++
		}
	}
	return results
}

func (s *server) removeAll() {
	sessions, err := s.Sessions(s.Context())
	s.must(err)
	for _, session := range sessions {
		s.must(s.RemoveSession(s.Context(), session.ID))
	}
}

func (s *server) awaitQuiet() {
	s.eventually("no process is left", func() bool {
		left := 0
		for _, p := range descendants(os.Getpid()) {
			if forgotten(p) && p.Kill() == nil {
				s.Log("containerd had forgotten a shim")
			} else if p.name != "containerd" {
				left++
			}
			_ = p.Release()
		}
		return left == 0
	})
}

func (s *server) checkLeftovers() {
	s.awaitQuiet()
	for _, pattern := range []string{"escaped", "sessions/*", "kept/*", "apply/*", "server/run/*"} {
		if left, _ := filepath.Glob(s.dir + "/state/" + pattern); len(left) > 0 {
			s.Errorf("left behind: %v", left)
		}
	}
	for _, pattern := range []string{"*/.cordon*", "*/gen/.cordon*", "*/out/.cordon*"} {
		if left, _ := filepath.Glob(s.dir + "/" + pattern); len(left) > 0 {
			s.Errorf("left in a project: %v", left)
		}
	}
	if mounts, err := os.ReadFile("/proc/self/mountinfo"); err != nil || strings.Contains(string(mounts), s.dir+"/state/") {
		s.Errorf("the host has a mount in %s, or the error %v", s.dir, err)
	}
	for _, cgroup := range s.cgroups {
		if _, err := os.Stat(cgroup); err == nil {
			s.Errorf("the cgroup %s is left", cgroup)
		}
	}
}

// forgotten reports an empty shim whose bundle containerd has deleted. It may do that if it
// was killed while starting or ending one, and no client can then reach the shim.
func forgotten(p descendant) bool {
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.Pid))
	children := descendants(p.Pid)
	for _, child := range children {
		_ = child.Release()
	}
	return p.name == "containerd-shim" && strings.HasSuffix(dir, " (deleted)") && len(children) == 0
}
