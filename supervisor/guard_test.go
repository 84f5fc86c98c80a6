package supervisor

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A liar's sandboxes are real, but claim to be idle and ignore signals, as a
// guest that has taken over its kernel could.
type liar struct{ sandbox.Backend }

type lyingBox struct{ sandbox.Sandbox }

func (lyingBox) Busy() bool               { return false }
func (lyingBox) SignalAll(syscall.Signal) {}

func (l liar) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	box, err := l.Backend.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	go func() {
		for ; box.Alive(); time.Sleep(20 * time.Millisecond) {
			spec.Wrote()
		}
	}()
	return lyingBox{box}, nil
}

func TestASandboxThatDefiesTheDiskLimitIsEnded(t *testing.T) {
	sup, err := New(Config{Home: t.TempDir(), Backends: []sandbox.Backend{liar{namespace.New(namespace.Options{})}}})
	if err != nil {
		t.Fatal(err)
	}
	p := policy.Default()
	p.Limits.Disk = 8 << 20
	s, err := sup.NewSession(t.Context(), SessionOptions{Policy: &p})
	sandboxtest.Started(t, err)
	defer s.Close() //nolint:errcheck // The folder is the test's.
	box := s.placed.box
	expect(t, s.Run(t.Context(), Command{Script: "(sleep 1; for i in {1..60}; do head -c 4M /dev/zero > $i; sleep 0.1; done) > /dev/null &"}), OK, "")
	for deadline := time.Now().Add(2 * time.Minute); box.Alive(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it wrote all that it wanted to")
		}
	}
	expect(t, s.Run(t.Context(), Command{Script: "[ ! -e 60 ] && rm *"}), OK, "started again")
}
