package supervisor

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/wasm"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// pooled returns a Supervisor that is warm for o, and must leave no folder behind.
func pooled(t *testing.T, o SessionOptions) *Supervisor {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", os.Getenv("HOME")+"/tools/bin:/usr/bin:/bin")
	worker := filepath.Join(filepath.Dir(os.Getenv("CORDON_GUEST")), "cordon-wasm")
	backends := []sandbox.Backend{namespace.New(namespace.Options{}), wasm.New(wasm.Options{Worker: worker})}
	sup, err := New(Config{Home: t.TempDir(), Images: ocitest.TempDir(t), PoolMemory: 64 << 20, Backends: backends})
	must(t, err)
	sup.ceiling = ""
	t.Cleanup(func() {
		must(t, sup.Close())
		if left, _ := filepath.Glob(sup.Home() + "/[ks]e*/*"); len(left) > 0 || sup.PoolStats().Bytes != 0 {
			t.Errorf("Close left %q and %+v", left, sup.PoolStats())
		}
	})
	must(t, sup.Warm(o))
	return sup
}

func settle(sup *Supervisor) {
	for sup.PoolStats().Pending > 0 {
		time.Sleep(time.Millisecond)
	}
}

func claim(t *testing.T, sup *Supervisor, o SessionOptions, want StartKind) *Session {
	t.Helper()
	settle(sup)
	s, err := sup.NewSession(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	if s.StartKind() != want {
		t.Fatalf("the start was %s, want %s; the pool has %+v", s.StartKind(), want, sup.PoolStats())
	}
	return s
}

func TestAPooledSandboxTakesItsSessionsTerms(t *testing.T) {
	sup, dir := pooled(t, SessionOptions{}), t.TempDir()
	must(t, os.WriteFile(dir+"/f", []byte("host\n"), 0o644))
	must(t, os.WriteFile(dir+"/.env", []byte("secret\n"), 0o644))
	under := func(text string) *policy.Policy {
		p, err := policy.Parse("policy.yaml", []byte("version: 1\n"+text))
		must(t, err)
		return &p
	}
	for name, c := range map[string]struct {
		SessionOptions
		script, prints string
	}{
		"empty":         {SessionOptions{Env: []string{"A=b"}}, "ls -A; echo $A", "b\n"},
		"live":          {SessionOptions{Workspace: dir, Env: []string{"A=b"}}, "echo $A >> f; cat f " + dir + "/f", "host\nb\nhost\nb\n"},
		"snapshot":      {SessionOptions{Workspace: dir, Mode: vfs.Snapshot}, "cat f", "host\n"},
		"write-through": {SessionOptions{Workspace: dir, Mode: vfs.Through}, "cat f; chmod u+s f 2>&- || echo no", "host\nno\n"},
		"a mount":       {SessionOptions{Mounts: []vfs.Folder{{Host: dir, Guest: "/data"}}}, "cat /data/f", "host\n"},
		"a cache":       {SessionOptions{Cache: "c"}, `grep -c " $HOME/.cache " /proc/mounts`, "1\n"},
		"a path rule":   {SessionOptions{Workspace: dir, Policy: under("rules: [{deny: Read(.env)}]")}, "ls -A", "f\n"},
		"a rule on the image": {
			SessionOptions{Policy: under("rules: [{deny: Read(//usr/bin/tac)}]")}, "cd /usr/bin; ls | grep -x '[ct]a[ct]'", "cat\n",
		},
		"limits": {SessionOptions{Policy: under("limits: {memory: 64MiB}")}, "df --output=size -m /dev/shm | tail -1 | tr -d ' '", "48\n"},
		"secrets": {
			SessionOptions{Policy: under("secrets: {T: {from_env: HOME, hosts: [a.test]}}")}, "head -1 $NODE_EXTRA_CA_CERTS", "-----BEGIN CERTIFICATE-----\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := claim(t, sup, c.SessionOptions, Pooled)
			// No other session has been here.
			r := s.Run(t.Context(), Command{Script: "mkdir /tmp/once ~/once /dev/shm/once && { " + c.script + "; }"})
			if r.Status != OK || r.Stdout.Text != c.prints {
				t.Errorf("got %s and %q, want %q", r.Status, r.Content, c.prints)
			}
		})
	}
	if p := sup.PoolStats(); p.Hits != 10 || p.Misses != 0 {
		t.Errorf("the pool has %+v", p)
	}
}

func TestAMissStartsColdAndIsLearnt(t *testing.T) {
	sup := pooled(t, SessionOptions{})
	// That takes another cgroup.
	o := SessionOptions{Adjust: func(p *policy.Policy) { p.Limits.CPUs = 1 }}
	claim(t, sup, o, Cold)
	if info := claim(t, sup, o, Pooled).Info(); info.Enforced["cpus"] == "" {
		t.Errorf("got %+v", info)
	}
	if p := sup.PoolStats(); p.Hits != 1 || p.Misses != 1 {
		t.Errorf("the pool has %+v", p)
	}
	_, err := sup.NewSession(t.Context(), SessionOptions{Workspace: t.TempDir() + "/missing"})
	wantSaid(t, err, "missing")
}

func TestAStaleSandboxIsNotClaimed(t *testing.T) {
	sup := pooled(t, SessionOptions{})
	settle(sup)
	bin := os.Getenv("HOME") + "/tools/bin"
	must(t, os.MkdirAll(bin, 0o755))
	must(t, os.WriteFile(bin+"/tool", []byte("#!/bin/sh\necho installed\n"), 0o755))
	for _, want := range []StartKind{Cold, Pooled} {
		expect(t, claim(t, sup, SessionOptions{}, want).Run(t.Context(), Command{Script: "tool"}), OK, "installed")
	}
	settle(sup)
	t.Setenv("PATH", "/usr/bin:/bin")
	expect(t, claim(t, sup, SessionOptions{}, Cold).Run(t.Context(), Command{Script: "tool"}), Failed, "not found")
}

func TestADeadSandboxIsNotClaimed(t *testing.T) {
	sup := pooled(t, SessionOptions{})
	settle(sup)
	var killed int
	mounts, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	for _, file := range mounts {
		// Only its agents have its folders mounted.
		if text, _ := os.ReadFile(file); strings.Contains(string(text), strings.TrimPrefix(sup.Home(), os.TempDir())+"/sessions/") {
			pid, _ := strconv.Atoi(strings.Split(file, "/")[2])
			must(t, syscall.Kill(pid, syscall.SIGKILL))
			for killed++; syscall.Kill(pid, 0) == nil; {
				time.Sleep(time.Millisecond)
			}
		}
	}
	if ready := sup.PoolStats().Ready; killed != ready {
		t.Fatalf("killed %d of %d", killed, ready)
	}
	for _, want := range []StartKind{Cold, Pooled} {
		expect(t, claim(t, sup, SessionOptions{}, want).Run(t.Context(), Command{Script: "echo alive"}), OK, "alive")
	}
}

func TestThePoolFollowsAnImage(t *testing.T) {
	const name = "registry.test/app:1"
	sup, o := pooled(t, SessionOptions{}), SessionOptions{Adjust: func(p *policy.Policy) { p.Image = name }}
	store := oci.Open(sup.images)
	for _, version := range []string{"first", "second"} {
		settle(sup)
		ocitest.Put(t, store, name, ocitest.Image{Layers: [][]byte{ocitest.Layer(t, ocitest.File("version", version))}})
		for _, want := range []StartKind{Cold, Pooled} {
			expect(t, do(t, claim(t, sup, o, want), "Read", `{"file_path": "/version"}`), OK, version)
		}
	}
	settle(sup)
	_, err := store.Remove(t.Context(), name)
	must(t, err)
	_, err = sup.NewSession(t.Context(), o)
	wantIs(t, err, oci.ErrUnknown)
}

func TestAPooledWorkerTakesItsSessionsFiles(t *testing.T) {
	o := SessionOptions{Workspace: withModule(t), Adjust: func(p *policy.Policy) { p.Tier = sandbox.Wasm }}
	sup := pooled(t, o)
	expect(t, do(t, claim(t, sup, o, Pooled), "Wasm", `{"module": "m.wasm"}`), OK, "ran")
	o.Adjust = func(p *policy.Policy) { p.Tier, p.Limits.Memory = sandbox.Wasm, 128<<20 }
	claim(t, sup, o, Cold)
}

func TestLaterSandboxesComeFromThePool(t *testing.T) {
	o := SessionOptions{Workspace: t.TempDir(), Keep: true}
	sup := pooled(t, o)
	s := claim(t, sup, o, Pooled)
	expect(t, s.Run(t.Context(), Command{Script: "echo one | tee f /tmp/f ~/f"}), OK, "")
	_, err := s.Checkpoint(t.Context(), "first")
	must(t, cmp.Or(err, s.Suspend()))
	s = reopen(t, sup, s.ID(), o)
	settle(sup)
	expect(t, s.Run(t.Context(), Command{Script: "cat f /tmp/f ~/f; echo two > f"}), OK, "one\none\none\n")
	must(t, s.Rollback(t.Context(), "first"))
	settle(sup)
	expect(t, s.Run(t.Context(), Command{Script: "cat f"}), OK, "one\n")
	if p := sup.PoolStats(); p.Hits != 3 || p.Misses != 0 {
		t.Errorf("the pool has %+v", p)
	}
}

func TestCloseWithAPoolEndsTheWorkloadFirst(t *testing.T) {
	o := SessionOptions{Workspace: t.TempDir(), Mode: vfs.Through, Keep: true}
	sup := pooled(t, o)
	s := claim(t, sup, o, Pooled)
	mark := "cordon-test-" + s.ID()
	expect(t, s.Run(t.Context(), Command{Script: "mkfifo /tmp/p; (exec -a " + mark + " bash -c 'echo > /tmp/p; sleep 300; :') >&- 2>&- & read < /tmp/p"}), OK, "")
	running := func() (n int) {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			if line, _ := os.ReadFile(file); strings.HasPrefix(string(line), mark) {
				n++
			}
		}
		return n
	}
	before := running()
	must(t, s.Close())
	if kept, err := sup.Kept(); before == 0 || running() != 0 || len(kept) != 0 || err != nil {
		t.Errorf("%d processes before and %d after; kept %q, %v", before, running(), kept, err)
	}
	_, err := sup.Reopen(t.Context(), s.ID(), o)
	wantIs(t, err, ErrNoSession)
}

func TestWhatIsHiddenStaysSoInAFolderMadeLater(t *testing.T) {
	tools := t.TempDir()
	must(t, os.Mkdir(tools+"/bin", 0o755))
	must(t, os.Mkdir(tools+"/lib", 0o755))
	must(t, os.WriteFile(tools+"/bin/tool", []byte("#!/bin/sh\n"), 0o755))
	t.Setenv("XDG_STATE_HOME", tools+"/lib/state")
	sup := pooled(t, SessionOptions{})
	settle(sup)
	t.Setenv("PATH", tools+"/bin:/usr/bin:/bin")
	claim(t, sup, SessionOptions{}, Cold)
	settle(sup)
	must(t, os.MkdirAll(tools+"/lib/state/cordon", 0o755))
	must(t, os.WriteFile(tools+"/lib/state/other", nil, 0o644))
	s, err := sup.NewSession(t.Context(), SessionOptions{})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	if r := s.Run(t.Context(), Command{Args: []string{"ls", tools + "/lib/state"}}); r.Stdout.Text != "other\n" {
		t.Errorf("a %s sandbox sees %q", s.StartKind(), r.Content)
	}
}
