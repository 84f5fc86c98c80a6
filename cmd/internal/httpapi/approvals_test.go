package httpapi

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const askToEcho = "rules: [{ask: Bash(echo *)}]"

// asked sends a command that must be left pending, and returns its approval.
func (r *running) asked(session, command string) string {
	r.Helper()
	result := r.do(session, bash("", command))
	if result.Status != supervisor.NeedsApproval || result.Approval.Outcome != supervisor.Pending {
		r.Fatalf("%s gave %+v", command, result)
	}
	return result.Approval.ID
}

func TestAGrantCoversOnlyWhatItSays(t *testing.T) {
	r := newSite(t, askToEcho).start()
	s, other := r.open(), r.open()
	call := bash("1", "echo hi")
	id := r.do(s, call).Approval.ID
	equal(t, r.asked(s, "echo hi"), id)
	stored := must(r.Approval(r.ctx, id))
	equal(t, stored.Summary+" "+stored.Decision.Rule+" "+string(stored.Input), `Bash(echo hi) Bash(echo *) {"command":"echo hi"}`)

	must(r.Allow(r.ctx, id, api.Grant{}))
	r.refused(failure(r.Allow(r.ctx, id, api.Grant{})), api.Conflict, "granted already")
	r.asked(s, "echo hi; rm a.txt")
	r.asked(other, "echo hi")
	r.prints(s, "cd /tmp", "")
	r.asked(s, "echo hi")
	r.prints(s, "cd /workspace", "")
	if result := r.do(s, call); result.Status != supervisor.OK || *result.Approval != (supervisor.Approval{ID: id, Outcome: supervisor.Granted, Scope: supervisor.Once, By: "admin"}) {
		t.Errorf("got %+v", result)
	}

	id = r.asked(s, "echo hi")
	must(r.Allow(r.ctx, id, api.Grant{Scope: supervisor.ForSession}))
	r.prints(s, "echo hi", "hi\n")
	r.prints(s, "echo hi", "hi\n")
	r.asked(must(r.Fork(r.ctx, s, api.Fork{})).ID, "echo hi")

	must(r.Deny(r.ctx, id, api.Denial{Reason: "Enough of that."}))
	denied := r.do(s, bash("", "echo hi"))
	equal(t, denied.Status, supervisor.Denied)
	contains(t, denied.Content, "Enough of that")
	equal(t, len(must(r.Approvals(r.ctx, s, supervisor.Pending))), 2)
}

func TestAGrantBecomesARule(t *testing.T) {
	t.Setenv("CORDON_HOME", t.TempDir()) // The edit is recorded there.
	t.Run("", func(t *testing.T) {
		r := newSite(t, "default: ask\nrules: [{ask: Bash(rm *)}]").start()
		s := r.open()
		rule := must(r.Allow(r.ctx, r.asked(s, "seq 2"), api.Grant{Scope: supervisor.ByRule})).Rule
		contains(t, rule, "seq")
		contains(t, r.policyText(), rule)
		r.prints(r.open(), "seq 2", "1\n2\n")
		check(t, r.SetPolicy(r.ctx, []byte("version: 1\ndefault: ask\nrules: [{ask: Bash(rm *)}]"), "*"))
		r.asked(s, "seq 2")

		id := r.asked(s, "rm a.txt")
		r.refused(failure(r.Allow(r.ctx, id, api.Grant{Scope: supervisor.ByRule})), api.Conflict, "Bash(rm *)")
		equal(t, must(r.Approval(r.ctx, id)).State, supervisor.Pending)
	})
}

func TestACallWaitsForAnAnswerFromAnyProcess(t *testing.T) {
	site := newSite(t, askToEcho)
	r, other := site.start(), site.start()
	s := r.open()
	done := make(chan supervisor.Result)
	go func() {
		result, _ := r.Do(r.ctx, s, bash("1", "echo hi"), api.CallOptions{Wait: time.Hour})
		done <- result
	}()
	var pending []api.ApprovalRecord
	r.eventually("it asks", func() bool { pending = must(other.Approvals(r.ctx, "", supervisor.Pending)); return len(pending) > 0 })
	must(other.Allow(r.ctx, pending[0].ID, api.Grant{}))
	contains(t, (<-done).Content, "hi\n")
}

func TestExpiredIsNotDenied(t *testing.T) {
	site := newSite(t, askToEcho)
	site.limits.ApprovalTimeout = 50 * time.Millisecond
	r := site.start()
	s := r.open()
	result := must(r.Do(r.ctx, s, bash("1", "echo hi"), api.CallOptions{Wait: time.Hour}))
	equal(t, result.Status, supervisor.NeedsApproval)
	equal(t, result.Approval.Outcome, supervisor.Expired)
	r.refused(failure(r.Allow(r.ctx, result.Approval.ID, api.Grant{})), api.Conflict, "has expired")
	if again := r.do(s, bash("1", "echo hi")).Approval; again.ID == result.Approval.ID || again.Outcome != supervisor.Pending {
		t.Errorf("sent again, it got %+v", again)
	}
}

func TestAHostIsApproved(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	t.Cleanup(web.Close)
	_, port, _ := net.SplitHostPort(web.Listener.Addr().String())
	r := newSite(t, "egress: {ask: ['web.test:"+port+"'], hosts: {web.test: 127.0.0.1}}").start()
	s := r.open()
	fetch := "curl -s http://web.test:" + port
	blocked := r.do(s, bash("", fetch))
	pending := must(r.Approvals(r.ctx, s, supervisor.Pending))[0]
	equal(t, len(blocked.Blocked), 1)
	contains(t, blocked.Content, pending.ID)
	equal(t, pending.Summary, "web.test:"+port)
	must(r.Allow(r.ctx, pending.ID, api.Grant{}))
	r.prints(s, fetch, "reached")
	equal(t, len(r.do(s, bash("", fetch)).Blocked), 1)
}

func TestAnApprovalIsForAllOfAFilesBytes(t *testing.T) {
	r := newSite(t, "rules: [{ask: Edit(guarded)}, {ask: Bash(echo *)}]").start()
	s := r.open()
	upload := func(text string) error { return failure(r.Upload(r.ctx, s, "guarded", strings.NewReader(text), false)) }
	id := r.refused(upload("benign"), api.Forbidden, "approval").Result.Approval.ID
	contains(t, string(must(r.Allow(r.ctx, id, api.Grant{})).Input), `"size":6`, fmt.Sprintf("%x", sha256.Sum256([]byte("benign"))))
	r.refused(upload("other"), api.Forbidden, "approval")
	check(t, upload("benign"))
	r.prints(s, "cat guarded", "benign")

	write := func(end string) supervisor.Result {
		return r.do(s, supervisor.Call{Name: "Write", Input: []byte(`{"file_path": "/workspace/guarded", "content": "` + strings.Repeat("<", 300<<10) + end + `"}`)})
	}
	stored := must(r.Allow(r.ctx, write("a").Approval.ID, api.Grant{})).Input
	if contains(t, string(stored), "more bytes are not shown"); len(stored) > 100<<10 {
		t.Errorf("%d bytes were stored", len(stored))
	}
	equal(t, write("b").Status, supervisor.NeedsApproval)
	equal(t, write("a").Status, supervisor.OK)
	contains(t, r.do(s, bash("", "echo "+strings.Repeat("x", 300<<10))).Content, "No one was asked")
}
