package microvm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

// A shell stands in for the monitor.
func TestAMonitorIsConfined(t *testing.T) {
	r, host := newRig(t), t.TempDir()
	disk, secret := filepath.Join(host, "disk"), filepath.Join(host, "secret")
	r.must(os.WriteFile(disk, []byte("disk\n"), 0o644))
	r.must(os.Chmod(disk, 0o666))
	r.must(os.WriteFile(secret, []byte("DUMMY\n"), 0o644))
	var output strings.Builder
	p, err := confiner{r.backend.runner}.Start(t.Context(), vmm.Program{
		Dir: r.spec.Dir, Files: map[string]string{"/boot/root": disk}, Limits: r.spec.Limits, Output: &output,
		Args: []string{"/usr/bin/bash", "-c", `cat /boot/root ` + secret + `; echo x >> /boot/root; touch own && ls /sys/class/net; grep ^Seccomp: /proc/self/status`},
	})
	sandboxtest.Started(t, err)
	p.Status()
	work, err := os.Stat(p.Dir())
	r.must(p.Close())
	for _, want := range []string{"disk\n", "secret: No such file", "/boot/root: Read-only file system", "\nlo\nSeccomp:\t2\n"} {
		if !strings.Contains(output.String(), want) {
			t.Errorf("want %q in %q", want, &output)
		}
	}
	if r.must(err); work.Mode().Perm() != 0o700 {
		t.Errorf("its folder has the mode %v", work.Mode())
	}
}

func TestTheConsolesWordsAreTamed(t *testing.T) {
	c := newConsole()
	_, _ = c.Write([]byte("Kernel panic - not syncing: \x1b[2Jwhy\r\n"))
	for _, said := range []string{c.verdict(), c.lastWords()} {
		if !strings.HasSuffix(said, ": ?[2Jwhy") {
			t.Errorf("got %q", said)
		}
	}
}
