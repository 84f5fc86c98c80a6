package container

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

// notOnGVisor are the cases that docs/container.md lists as failing.
var notOnGVisor = []string{
	"connections are captured", "names", "servers keep their ports", "other protocols fail at once", "bytes and half-closes pass",
	"resets pass", "each connection has its owner",

	"write-through", "rules hold with write-through", "rules hold for root inside", "an image's links do not redirect Cordon",

	"memory", "processes", "processors",

	"a furnished host has a user with sudo, and stays confined", "a furnished image keeps its accounts and its PATH",

	"the agent is out of reach", "the agent survives signals", "root inside is confined",

	"folders from the host can be renamed", "a rename that is stopped is whole or not begun", "a repository from the host can be cloned",
	"a snapshot does not see later edits", "an image's root is writable, and lasts as long as the session", "an image's user and environment",
	"root inside may change its user, and is still watched and stopped",

	"rules make files read-only", "rules change during a session", "rules cover an empty workspace",
	"rules freeze a workspace with a folder mounted in it",

	"a clean environment", "sandboxes neither see nor starve each other", "calls run side by side",

	"no privileges", "namespaces of its own", "the image is read-only", "kernel interfaces", "loopback only", "host sockets", "system calls",
	"a terminal", "stopping a call ends its processes and no others",

	"many small files",
}

// testGVisor covers what matters in those cases and does hold.
func testGVisor(t *testing.T, d *daemon) {
	dirs, host := sessions(t, 2), t.TempDir()
	must(t, os.WriteFile(filepath.Join(host, "locked"), []byte("kept\n"), 0o644))
	workspace, err := vfs.Open(vfs.Options{Dir: dirs[0], Source: host, Journal: t.TempDir(), Rules: vfs.Rules{ReadOnly: []string{"locked"}}})
	must(t, err)
	defer func() { must(t, workspace.Close()) }()
	workspace.Settle()
	spec := specIn(dirs[0])
	spec.Limits.Memory, spec.Layers, spec.Connect = 64<<20, workspace.Layers(), func(sandbox.Connection) {}
	backend := newBackend(t, d.address, "runsc")
	box, err := backend.Start(t.Context(), spec)
	sandboxtest.Started(t, err)
	defer func() { must(t, box.Close()) }()
	id := held(t, d, dirs[0])[0]
	if info := box.Info(); !slices.Equal(info.Unenforced, []string{"pids"}) || info.Offline == "" {
		t.Errorf("got %+v", info)
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	must(t, err)
	if release, err := run(box, "uname -r"); err != nil || release == "" || release == string(kernel) {
		t.Errorf("the kernel inside is %q: %v", release, err)
	}
	const tamper = `cd /workspace; exec 2>/dev/null; echo new > free; echo x >> locked; chmod 0 locked; mv locked moved; rm -f locked
		python3 -c 'import os; os.truncate("locked", 0)'; touch /usr/f; cat locked free /usr/f; find locked -printf '%m\n'`
	if output, err := run(box, tamper); output != "kept\nnew\n644\n" {
		t.Errorf("got %q and %v", output, err)
	}

	const hold = `python3 -c 'print(len(b"x" * (SIZE << 20)) >> 20)'`
	if output, err := run(box, strings.Replace(hold, "SIZE", "32", 1)); output != "32\n" || box.Watch().Memory != 0 {
		t.Errorf("within the limit: %q, %v", output, err)
	}
	output, err := run(box, strings.Replace(hold, "SIZE", "400", 1))
	if strings.Contains(output, "400\n") || box.Watch().Memory == 0 || err != nil && !errors.Is(err, sandbox.ErrGone) {
		t.Errorf("beyond the limit: %q, %v", output, err)
	}
	must(t, box.Close())
	removed(t, d, dirs[0], id)

	id = abandon(t, d, "runsc", dirs[1])
	must(t, backend.Sweep(dirs[1]))
	removed(t, d, dirs[1], id)

	spec.Layers = []vfs.Layer{{Access: vfs.WriteThrough, Source: host}}
	if _, err := backend.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "cannot write through") {
		t.Errorf("got %v", err)
	}
}
