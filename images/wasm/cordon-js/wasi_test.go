//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/sandbox/wasm"
	"github.com/cordon-run/cordon/vfs"
)

// inTier starts a sandbox of the wasm tier, and returns what runs the WASI build in it.
func inTier(t *testing.T) func(stdin string, args ...string) outcome {
	t.Helper()
	bin, err := sandboxtest.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	files, err := vfs.Open(vfs.Options{Source: workspace(t), Dir: dir, Home: t.TempDir(), Journal: filepath.Join(t.TempDir(), "journal")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(files.Close(), vfs.RemoveAll(dir)); err != nil {
			t.Error(err)
		}
	})
	spec := sandbox.Spec{Dir: dir, Images: sandboxtest.Images(), Layers: files.Layers()}
	box, err := wasm.New(wasm.Options{Worker: filepath.Join(bin, "cordon-wasm")}).Start(t.Context(), spec)
	sandboxtest.Started(t, err)
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Error(err)
		}
	})
	return func(stdin string, args ...string) outcome {
		var stdout, stderr strings.Builder
		exit, err := box.Exec(t.Context(), sandbox.Command{
			Place: sandbox.Place{Dir: vfs.Root}, Args: append([]string{"js"}, args...), Module: &sandbox.Module{Path: filepath.Join(bin, "cordon-js.wasm")},
			Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr,
		})
		if err != nil {
			t.Fatal(err)
		}
		return outcome{stdout.String(), stderr.String(), exit.Status}
	}
}

func TestTheWASIBuild(t *testing.T) {
	run := inTier(t)
	scripts, err := os.ReadDir("testdata/same")
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range scripts {
		sameAsNode(t, script.Name(), run("", script.Name()))
	}
	got := run("console.log(process.cwd())\nfunction f() { [1].forEach(f) }\nf()")
	if got.status != 1 || got.stdout != "/workspace\n" || !strings.HasPrefix(got.stderr, "RangeError") {
		t.Errorf("endless recursion gave %+v", got)
	}
}
