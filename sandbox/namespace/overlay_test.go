package namespace

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

// Overlayfs clears its work folder only two levels deep, so this one cannot be made anew, as on a full disk.
func TestAnOverlayIsNotSilentlyReadOnly(t *testing.T) {
	backend, spec := newBackend(t), sandbox.Spec{Dir: t.TempDir(), Limits: sandbox.Limits{Memory: 1 << 30, Pids: 64}}
	t.Cleanup(func() { _ = vfs.RemoveAll(spec.Dir) })
	workspace, err := vfs.Open(vfs.Options{Dir: spec.Dir, Source: t.TempDir(), Journal: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = workspace.Close() })
	spec.Layers = workspace.Layers()
	if err := os.MkdirAll(spec.Layers[0].Work()+"/work/a/b/c", 0o755); err != nil {
		t.Fatal(err)
	}
	box, err := backend.Start(t.Context(), spec)
	if err == nil {
		t.Fatal("it started", box.Close())
	} else if !strings.Contains(err.Error(), "work folder") {
		sandboxtest.Started(t, err)
	}
}
