package firecracker

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

// It reports on what Cordon prepares for the real one, which the lab runs.
const fakeJailer = `[ "$1" != --version ] || exec echo Jailer v1.16.1
cd "$6/firecracker/$2/root"
echo "pid=$$ net=$(readlink /proc/self/ns/net) fs=$(stat -fc %T .) kernel=$(cat machine/kernel)"
[ "$(stat -c %u:%g vm)" = "$8:${10}" ] && [ "$8" -gt 1895825408 ] && echo own user
grep -q /cordon- /proc/self/cgroup && echo own cgroup
(echo changed >machine/kernel) 2>/dev/null || echo read-only
exit 7`

func TestJail(t *testing.T) {
	dir, c := t.TempDir(), config(t)
	script(t, dir, "jailer", fakeJailer)
	c.Kernel, c.Initramfs, c.Root, c.Limits = filepath.Join(dir, "kernel"), "", "", sandbox.Limits{Memory: 64 << 20, CPUs: 1}
	must(t, os.WriteFile(c.Kernel, []byte("ELF"), 0o600))
	d := &driver{Options: Options{Path: script(t, dir, "firecracker", "echo Firecracker v1.16.1")}, jailed: true}

	_, err := d.Start(t.Context(), c)
	if os.Geteuid() != 0 {
		wantError(t, err, "CAP_SYS_ADMIN")
		equal(t, "unavailable", errors.Is(err, sandbox.ErrUnavailable), true)
		return
	}
	wantError(t, err, "chmod o+r")

	must(t, os.Chmod(c.Kernel, 0o644))
	c.Dir = t.TempDir()
	_, err = d.Start(t.Context(), c)
	wantError(t, err, "ended with status 7", "pid=2 net=net:", "fs=tmpfs kernel=ELF", "own user", "read-only")
	if describeJail() == "its jailer" {
		wantError(t, err, "own cgroup")
	}
	if ours, _ := os.Readlink("/proc/self/ns/net"); strings.Contains(err.Error(), ours) {
		t.Error("the jail has the host's network")
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	equal(t, "the host sees a mount", strings.Contains(string(mounts), c.Dir), false)
	record, _ := os.ReadFile(filepath.Join(c.Dir, "cgroups"))
	for group := range strings.FieldsSeq(string(record)) {
		if _, err := os.Stat(group); err == nil {
			t.Errorf("%s is left", group)
		}
	}
}

func TestSweep(t *testing.T) {
	dir, f := t.TempDir(), newFake(t)
	d := New(Options{Confiner: f})
	must(t, d.Sweep(dir))
	equal(t, "swept by the confiner", f.swept, dir)
	group := filepath.Join(t.TempDir(), "cordon-1")
	must(t, os.Mkdir(group, 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "cgroups"), []byte(group), 0o600))
	must(t, d.Sweep(dir))
	if _, err := os.Stat(group); err == nil {
		t.Errorf("%s is left", group)
	}
}

func TestSubordinateOwner(t *testing.T) {
	const ranges = "# none\nann:100000:65536\ncordon:1895825408:10\n"
	for id, want := range map[int]string{100000: "ann", 165536: "", firstJailID + 9: "cordon", firstJailID + 10: ""} {
		equal(t, "owner", subordinateOwner(ranges, id), want)
	}
}
