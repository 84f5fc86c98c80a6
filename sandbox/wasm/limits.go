package wasm

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

// limit makes the cgroups that the host gives.
func (s *box) limit() (err error) {
	id := rand.Text()[:12]
	s.group = cgroup.Plan(id, oci.Resources(sandbox.Limits{Memory: s.spec.Limits.Memory, CPUs: s.spec.Limits.CPUs}))
	dirs := s.group.Dirs()
	if len(dirs) == 0 {
		return nil
	}
	s.record = filepath.Join(s.spec.Dir, recordPrefix+id)
	if err := os.Mkdir(s.record, 0o700); err != nil {
		return err
	}
	if err := s.group.Record(s.record); err != nil {
		return err
	}
	if s.dismiss, err = cgroup.StartJanitor(dirs); err != nil {
		return err
	}
	if err := s.group.CreateV2(os.Geteuid()); err != nil {
		return err
	}
	return s.group.CreateV1()
}

func (s *box) describeLimits() sandbox.Info {
	info := sandbox.Info{Enforced: map[string]string{"pids": "WASI, which has no processes"}}
	for name, controller := range map[string]cgroup.Controller{"memory": cgroup.Memory, "cpus": cgroup.CPU} {
		if version := s.group.Held[controller]; version != 0 {
			info.Enforced[name] = fmt.Sprintf("cgroup v%d", version)
		}
	}
	if why := s.group.Missing[cgroup.Memory]; why != nil {
		info.Enforced["memory"] = fmt.Sprintf("a watchdog (no cgroup: %v)", why)
	}
	if s.group.Missing[cgroup.CPU] != nil {
		info.Unenforced = []string{"cpus"}
	}
	return info
}

func (s *box) Watch() sandbox.Breaches {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.killed = max(s.killed, s.group.Breaches(cgroup.Memory))
		if s.group.Missing[cgroup.Memory] != nil && len(s.running) > 0 {
			s.holdMemory()
		}
	}
	return sandbox.Breaches{Memory: s.outOfMemory + s.killed}
}

// holdMemory does what a cgroup would: it kills the largest worker. It needs mu.
func (s *box) holdMemory() {
	var largest *worker
	var sum, most int64
	for w := range s.workers {
		size := w.privateMemory()
		if sum += size; size > most {
			largest, most = w, size
		}
	}
	switch {
	case sum <= s.spec.Limits.Memory:
	case s.idle != nil && !s.idle.dying():
		s.idle.kill()
	default:
		s.outOfMemory++
		largest.kill()
	}
}

// privateMemory is 0 for a worker that is on its way out.
func (w *worker) privateMemory() (size int64) {
	if w.dying() {
		return 0
	}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(w.pid) + "/status")
	for _, key := range []string{"\nRssAnon:", "\nVmSwap:"} {
		_, rest, _ := strings.Cut(string(status), key)
		value, _, _ := strings.Cut(rest, "kB")
		kibibytes, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		size += kibibytes << 10
	}
	return size
}

func (s *box) Unlinked() (size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := map[[2]uint64]bool{}
	for w := range s.workers {
		if w == s.idle || w.dying() {
			continue
		}
		fds, _ := filepath.Glob("/proc/" + strconv.Itoa(w.pid) + "/fd/*") // The pattern is sound.
		for _, fd := range fds {
			var st syscall.Stat_t
			if syscall.Stat(fd, &st) != nil || st.Nlink > 0 || seen[[2]uint64{st.Dev, st.Ino}] {
				continue
			}
			if target, _ := os.Readlink(fd); !strings.HasPrefix(target, "/memfd:") {
				seen[[2]uint64{st.Dev, st.Ino}], size = true, size+st.Blocks*512
			}
		}
	}
	return size
}
