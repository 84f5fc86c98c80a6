package microvm

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

// patience only ends tests that would otherwise hang.
const patience = 5 * time.Minute

// A rig starts real machines, and lets a test meddle with how.
type rig struct {
	*testing.T
	backend  *backend
	spec     sandbox.Spec
	progress bytes.Buffer
	// meddle, if set, changes each launch.
	meddle func(*launch)
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	o := options(t)
	o.Progress = &r.progress
	r.backend, _ = New(o).(*backend)
	r.spec = sandbox.Spec{Dir: t.TempDir(), Images: sandboxtest.Images(), Limits: sandbox.Limits{Memory: 96 << 20, Pids: 64}}
	t.Cleanup(func() {
		r.nothingRuns()
		r.must(vfs.RemoveAll(r.spec.Dir))
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) launch() *launch {
	r.Helper()
	l, err := r.backend.newLaunch(r.Context(), r.spec)
	sandboxtest.Started(r, err)
	r.Cleanup(l.image.Release)
	if r.meddle != nil {
		r.meddle(l)
	}
	return l
}

func (r *rig) start() *box {
	r.Helper()
	s, err := r.launch().start(r.Context())
	sandboxtest.Started(r, err)
	r.Cleanup(func() { r.must(s.Close()) })
	return s
}

// withKernelArgs also gives a test a snapshot of its own.
func withKernelArgs(args ...string) func(*launch) {
	return func(l *launch) { l.config.KernelArgs = slices.Concat(args, l.config.KernelArgs) }
}

func (r *rig) exec(s *box, script string) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	var output bytes.Buffer
	_, err := s.Exec(ctx, sandbox.Command{Place: sandbox.Place{Dir: "/tmp"}, Script: script, Stdout: &output})
	return strings.TrimSpace(output.String()), err
}

func (r *rig) output(s *box, script string) string {
	r.Helper()
	output, err := r.exec(s, script)
	r.must(err)
	return output
}

// endsWith runs a script, which the sandbox must not survive.
func (r *rig) endsWith(s *box, script, cause string) {
	r.Helper()
	if _, err := r.exec(s, script); !errors.Is(err, sandbox.ErrGone) || !strings.Contains(err.Error(), cause) || s.Alive() {
		r.Errorf("got %v, want an end with %q", err, cause)
	}
	r.nothingRuns() // Even before Close.
}

func (r *rig) nothingRuns() {
	r.Helper()
	lists, err := filepath.Glob("/proc/self/task/*/children")
	if r.must(err); len(lists) == 0 {
		r.Fatal("this kernel does not list children")
	}
	for _, list := range lists {
		if children, _ := os.ReadFile(list); len(children) > 0 {
			r.Errorf("these processes are left: %s", children)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(r.spec.Dir, machineFolders)); len(left) > 0 {
		r.Errorf("these folders are left: %q", left)
	}
}
