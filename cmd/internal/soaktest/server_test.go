package soaktest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

const (
	token = "the-admin-token-of-the-soak"
	// patience only ends tests that would otherwise hang.
	patience = 10 * time.Minute
)

// A server is "cordon serve" on one home, through any number of lives.
type server struct {
	testing.TB
	*api.Client
	cordon, dir string
	flags, env  []string
	process     *exec.Cmd
	// short says that it may run out of something.
	short bool
	// cgroups are those that its sandboxes had when it was ended.
	cgroups []string
}

func newServer(t testing.TB, flags ...string) *server {
	bin, err := sandboxtest.Binaries()
	s := &server{TB: t, cordon: bin + "/cordon", flags: flags}
	s.must(err)
	// What a killed server leaves running then shows below this process.
	s.must(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	// A socket's path must be short.
	s.dir, err = os.MkdirTemp("", "soak")
	s.must(err)
	t.Cleanup(func() {
		if s.process != nil {
			s.kill()
		}
		s.must(vfs.RemoveAll(s.dir))
	})
	s.env = []string{"HOME=" + s.dir, "CORDON_HOME=" + s.dir + "/state", "CORDON_IMAGES=" + sandboxtest.Images(), "PATH=/usr/bin:/bin:/usr/sbin"}
	s.write(".config/cordon/policy.yaml", "version: 1\nrules: [{ask: Bash(sync *)}]\n")
	if out, _ := s.command("run", "--empty", "--", "true").CombinedOutput(); bytes.Contains(out, []byte("cannot run the tier")) {
		sandboxtest.Skip(t, string(out))
	}
	s.Client, err = api.NewClient(api.Config{URL: "unix:" + s.dir + "/api", Token: token})
	s.must(err)
	t.Cleanup(s.Close)
	return s
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *server) write(name, text string) {
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.must(os.WriteFile(path, []byte(text), 0o644))
}

func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.cordon, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s *server) eventually(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s; the log ends:\n%s", what, s.logged())
		}
	}
}

func (s *server) logged() string {
	text, _ := os.ReadFile(s.dir + "/log")
	return string(text[max(len(text)-2000, 0):])
}

// launch does not wait for it, so that a kill may find it starting.
func (s *server) launch() {
	log, err := os.OpenFile(s.dir+"/log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer log.Close()
	s.process = s.command(append([]string{"serve", "--listen", "unix:" + s.dir + "/api", "--log-level", "warn"}, s.flags...)...)
	s.process.Env, s.process.Stderr = append(s.process.Env, "CORDON_TOKEN="+token), log
	s.must(s.process.Start())
}

func (s *server) await() {
	s.eventually("the server answers", func() bool {
		// Its state would not do: a first thread is a zombie while another one execs.
		var ended unix.Siginfo
		if unix.Waitid(unix.P_PID, s.process.Process.Pid, &ended, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && ended.Signo != 0 {
			s.Fatalf("the server has ended:\n%s", s.logged())
		}
		_, err := s.Info(s.Context())
		return err == nil
	})
}

func (s *server) noteCgroups() {
	records, _ := filepath.Glob(s.dir + "/state/*/*/cgroups")
	for _, record := range records {
		text, _ := os.ReadFile(record) // Its session may just have ended.
		s.cgroups = append(s.cgroups, strings.Fields(string(text))...)
	}
}

func (s *server) kill() {
	s.noteCgroups()
	s.must(s.process.Process.Kill())
	if _ = s.process.Wait(); s.process.ProcessState.Exited() {
		s.Errorf("the server had ended by itself:\n%s", s.logged())
	}
	s.process = nil
}

func (s *server) stop() {
	s.noteCgroups()
	s.must(s.process.Process.Signal(syscall.SIGTERM))
	if err := s.process.Wait(); err != nil {
		s.Errorf("the server ended with %v:\n%s", err, s.logged())
	}
	s.process = nil
}

// status returns a process's name, and the fields that follow it. Both are empty if it has gone.
func status(pid int) (name string, fields []string) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if end < 0 {
		return "", nil
	}
	return string(text[open+1 : end]), strings.Fields(string(text[end+1:]))
}

// A descendant is held by a descriptor, so that no other process can come to stand for it.
type descendant struct {
	*os.Process
	name string
}

// descendants lists the living processes below one, for the caller to release.
func descendants(pid int) (all []descendant) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			process, _ := os.FindProcess(child)
			if name, fields := status(child); len(fields) > 1 && fields[0] != "Z" && fields[1] == strconv.Itoa(pid) {
				all = append(append(all, descendant{process, name}), descendants(child)...)
			} else {
				_ = process.Release()
			}
		}
	}
	return all
}
