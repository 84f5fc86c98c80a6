package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

func TestMain(m *testing.M) {
	bin, err := sandboxtest.Binaries()
	if err == nil {
		err = os.Setenv("CORDON_GUEST", bin+"/cordon-guest")
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func open(t *testing.T, o SessionOptions) *Session {
	t.Helper()
	return openUnder(t, "", o)
}

// openUnder takes the file ceiling for the system's policy.
func openUnder(t *testing.T, ceiling string, o SessionOptions) *Session {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	sup, err := New(Config{Home: t.TempDir(), Backends: []sandbox.Backend{namespace.New(namespace.Options{})}})
	must(t, err)
	sup.ceiling = ceiling
	s, err := sup.NewSession(t.Context(), o)
	sandboxtest.Started(t, err)
	t.Cleanup(func() {
		for _, err := range []error{s.Close(), s.Close(), sup.Close()} {
			if err != nil {
				t.Error(err)
			}
		}
	})
	return s
}

func records(t *testing.T, s *Session, f audit.Filter) (found []audit.Entry) {
	t.Helper()
	log, err := s.sup.Audit()
	must(t, err)
	for entry, err := range log.Records(f) {
		must(t, err)
		found = append(found, entry)
	}
	return found
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, r Result, status Status, says string) {
	t.Helper()
	if r.Status != status || !strings.Contains(r.Content, says) {
		t.Errorf("got %s and %.500q, want %s and %q", r.Status, r.Content, status, says)
	}
}

func TestThePolicyDecidesAndEachCallIsRecorded(t *testing.T) {
	for action, status := range map[policy.Action]Status{policy.Allow: OK, policy.Ask: NeedsApproval, policy.Deny: Denied} {
		p, dir := policy.Default(), t.TempDir()
		p.Default = action
		s := open(t, SessionOptions{Policy: &p, Workspace: dir, Mode: vfs.Through})
		r := s.Run(t.Context(), Command{ID: "7", Args: []string{"touch", "ran"}})
		_, err := os.Stat(dir + "/ran")
		if expect(t, r, status, ""); (err == nil) != (status == OK) || (r.ExitCode != nil) != (status == OK) || r.Decision.Action != action {
			t.Errorf("%s: %+v, %v", action, r, err)
		}
		calls := records(t, s, audit.Filter{Kind: audit.KindCall, Join: true})
		if len(calls) != 1 || calls[0].Call.Input.String() != "Bash(touch ran)" || calls[0].CallID != "7" ||
			calls[0].Result.Status != string(status) || calls[0].Policy != s.layers.Last().Digest {
			t.Errorf("the log has %+v", calls)
		}
	}
}

func TestANewSandboxTakesOverFromADeadOne(t *testing.T) {
	s := open(t, SessionOptions{Workspace: t.TempDir()})
	expect(t, s.Run(t.Context(), Command{Script: "mkdir d; cd d; echo kept > f"}), OK, "")
	if err := s.placed.box.Close(); err != nil {
		t.Fatal(err)
	}
	expect(t, s.Run(t.Context(), Command{Script: "cat f"}), OK, "kept\n[The sandbox had ended")
}

func TestAnEndlessPrinterIsStopped(t *testing.T) {
	s := open(t, SessionOptions{})
	s.sup.maxPrinted = 8 << 20
	expect(t, s.Run(t.Context(), Command{Script: "head -c 8M /dev/zero"}), OK, "")
	expect(t, s.Run(t.Context(), Command{Script: "yes"}), Failed, "stopped after printing more than 8MiB")
}

func TestCancellingAndClosing(t *testing.T) {
	s := open(t, SessionOptions{})
	// Each call is interrupted once it has printed something.
	interrupted := func(ctx context.Context, interrupt func()) Result {
		once := sync.OnceFunc(func() { go interrupt() })
		return s.Run(ctx, Command{Script: "echo started; sleep 300", Stdout: writerFunc(func(p []byte) (int, error) {
			once()
			return len(p), nil
		})})
	}
	ctx, cancel := context.WithCancel(t.Context())
	expect(t, interrupted(ctx, cancel), Cancelled, "started")
	expect(t, s.Run(ctx, Command{Script: "true"}), Cancelled, "")
	expect(t, interrupted(t.Context(), func() { _ = s.Close() }), Cancelled, "started")
	expect(t, s.Run(t.Context(), Command{Script: "true"}), Error, "closed")
}

func TestConcurrentCalls(t *testing.T) {
	s := open(t, SessionOptions{})
	var calls sync.WaitGroup
	for i := range 16 {
		calls.Go(func() {
			write := fmt.Sprintf(`{"file_path":"out/%d","content":"text %[1]d"}`, i)
			expect(t, s.Do(t.Context(), Call{Name: "Write", Input: json.RawMessage(write), Changes: true}), OK, "")
			expect(t, s.Run(t.Context(), Command{Script: fmt.Sprint("cat out/", i)}), OK, fmt.Sprint("text ", i))
		})
	}
	calls.Wait()
}

func TestOnlyRunningJobsCount(t *testing.T) {
	s := open(t, SessionOptions{})
	start := func(command string) Result {
		return s.Do(t.Context(), Call{Name: "Bash", Input: json.RawMessage(`{"run_in_background":true,"command":"` + command + `"}`)})
	}
	for range maxEndedJobs + 5 {
		<-s.jobs[start("true").Job].done
	}
	for range maxJobs {
		expect(t, start("sleep 300"), OK, "Started")
	}
	if expect(t, start("true"), Failed, "jobs running"); len(s.jobs) > maxJobs+maxEndedJobs || s.jobs["job-1"] != nil {
		t.Errorf("%d jobs are kept", len(s.jobs))
	}
}

func TestChangesInAWriteThroughWorkspace(t *testing.T) {
	s := open(t, SessionOptions{Workspace: t.TempDir(), Mode: vfs.Through})
	r := s.Run(t.Context(), Command{Script: "mkdir out; echo x > out/f", Changes: true})
	if len(r.Changes) != 1 || len(r.Artifacts) != 1 || r.Changes[0].Path != "out/f" {
		t.Errorf("got %+v", r)
	}
}
