package supervisor

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/vfs"
)

const askTouch = "rules: [{ask: Bash(touch *)}, {deny: Bash(rm *)}]"

func TestOnlyAGrantLetsACallRun(t *testing.T) {
	for name, c := range map[string]struct {
		answer       Approval
		failure      error
		status       Status
		says, logged string
	}{
		"granted":  {answer: Approval{Outcome: Granted, Scope: Once}, status: OK, logged: "granted"},
		"refused":  {answer: Approval{Outcome: Refused, Reason: "not here."}, status: Denied, says: "denied it: not here. The", logged: "denied"},
		"expired":  {answer: Approval{Outcome: Expired}, status: NeedsApproval, says: "It was not denied", logged: "expired"},
		"pending":  {answer: Approval{Outcome: Pending, ID: "a1"}, status: NeedsApproval, says: "approval a1", logged: "requested"},
		"nonsense": {answer: Approval{Outcome: "yes"}, status: NeedsApproval, says: "did not run", logged: "yes"},
		"failed":   {answer: Approval{Outcome: Granted}, failure: errors.New("no line"), status: Error, says: "no line"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := open(t, SessionOptions{PolicyFile: save(t, "", askTouch), Workspace: dir, Mode: vfs.Through,
				Approve: func(context.Context, ApprovalRequest) (Approval, error) { return c.answer, c.failure }})
			expect(t, sh(t, s, "touch f"), c.status, c.says)
			if _, err := os.Stat(dir + "/f"); (err == nil) != (c.status == OK) {
				t.Errorf("looking for the file gave %v", err)
			}
			logged := ""
			for _, entry := range records(t, s, audit.Filter{Kind: audit.KindApproval}) {
				logged += entry.Approval.Outcome
			}
			if logged != c.logged {
				t.Errorf("the log has %q, want %q", logged, c.logged)
			}
		})
	}
}

func TestNoOneIsAskedAboutWhatIsSettled(t *testing.T) {
	s := open(t, SessionOptions{PolicyFile: save(t, "", askTouch), Approve: func(_ context.Context, r ApprovalRequest) (Approval, error) {
		t.Errorf("asked about %s", r.Input)
		return Approval{Outcome: Granted}, nil
	}})
	expect(t, sh(t, s, "ls"), OK, "")
	expect(t, sh(t, s, "touch f; rm f"), Denied, "")
	expect(t, s.Run(t.Context(), Command{Script: "touch f", DryRun: true}), NeedsApproval, "would wait")
}

func TestADigestNamesOneCallInOneFolder(t *testing.T) {
	var digests []string
	s := open(t, SessionOptions{PolicyFile: save(t, "", askTouch), Approve: func(_ context.Context, r ApprovalRequest) (Approval, error) {
		digests = append(digests, r.Digest)
		return Approval{Outcome: Granted}, nil
	}})
	for _, input := range []string{
		`{"command":"touch f"}`, `{"description":"again", "command":"touch f"}`, `{"command":"touch g"}`,
		`{"command":"mkdir d; cd d"}`, `{"command":"touch f"}`,
	} {
		expect(t, do(t, s, "Bash", input), OK, "")
	}
	if len(digests) != 4 || digests[0] != digests[1] || len(slices.Compact(slices.Sorted(slices.Values(digests)))) != 3 {
		t.Errorf("got %q, want only the first two alike", digests)
	}
}

func TestARuleSavedDuringTheQuestionHolds(t *testing.T) {
	for saved, status := range map[string]Status{"rules: [{deny: Bash(touch *)}]": Denied, "rules: [{ask: Bash(touch f)}]": OK} {
		file, asked := save(t, "", askTouch), 0
		s := open(t, SessionOptions{PolicyFile: file, Approve: func(context.Context, ApprovalRequest) (Approval, error) {
			asked++
			save(t, file, saved)
			return Approval{Outcome: Granted}, nil
		}})
		if expect(t, sh(t, s, "touch f"), status, ""); asked != 1 {
			t.Errorf("under %s, asked %d times", saved, asked)
		}
	}
}

func TestWaitingForAnAnswerTripsNoBreaker(t *testing.T) {
	answer := Approval{Outcome: Pending, ID: "a1"}
	s := open(t, SessionOptions{PolicyFile: save(t, "", "brakes: {denials: 2}\n"+askTouch),
		Approve: func(context.Context, ApprovalRequest) (Approval, error) { return answer, nil }})
	for range 4 {
		expect(t, sh(t, s, "touch f"), NeedsApproval, "approval a1")
	}
	answer.Outcome = Refused
	for range 2 {
		expect(t, sh(t, s, "touch f"), Denied, "denied it")
	}
	expect(t, sh(t, s, "ls"), Denied, "paused")
}
