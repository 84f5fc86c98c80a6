package httpapi

import (
	"net/http"
	"os"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

func TestAKilledSessionTakesNothingUntilItIsRevived(t *testing.T) {
	site := newSite(t, "")
	r := site.start()
	secret := must(r.NewToken(r.ctx, api.NewToken{Name: "agent", Role: api.Agent})).Secret
	agent := *r
	agent.Client = r.client(secret)
	s := agent.open()
	agent.prints(s, "echo two > a.txt; sleep 1000 >/dev/null 2>&1 &", "")
	call := agent.begin(r.ctx, s, bash("1", "echo started; sleep 1000"))

	// Another process holds it.
	other := site.start()
	killed := must(other.Kill(r.ctx, s, api.Kill{Reason: "It went astray."}))
	equal(t, killed.State, api.Halted)
	equal(t, killed.Killed.By, "admin")
	equal(t, (<-call).Status, supervisor.Cancelled)
	other.stop()
	r.stop()

	r = site.start()
	owner := r.client(secret)
	for _, c := range []*api.Client{owner, r.Client} {
		r.refused(failure(c.Do(r.ctx, s, bash("", "true"), api.CallOptions{})), api.Forbidden, "It went astray.")
		r.refused(failure(c.Fork(r.ctx, s, api.Fork{})), api.Forbidden, "killed by admin")
		r.refused(failure(c.SetTerms(r.ctx, s, api.Terms{LifetimeMS: 60_000})), api.Forbidden, "killed by admin")
	}
	r.isProblem(r.request("GET", "/v1/sessions/"+s+"/files?path=a.txt", ""), http.StatusForbidden, "killed")
	r.refused(owner.Rollback(r.ctx, s, "start"), api.Forbidden, "killed")
	r.refused(owner.RemoveSession(r.ctx, s), api.Forbidden, "killed")
	r.refused(failure(owner.Revive(r.ctx, s)), api.Forbidden, "role admin")
	equal(t, len(must(r.Changes(r.ctx, s))), 1)

	equal(t, must(r.Revive(r.ctx, s)).State, api.Suspended)
	r.prints(s, "cat a.txt; ! grep -l '^sleep' /proc/[0-9]*/comm", "two\n")
	contains(t, r.request("GET", "/v1/sessions/"+s+"/transcript", "").body, "killed by admin. It went astray.", "revived by admin.")
}

func TestOnlyWhatWasReviewedIsApplied(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	reviewed := func() api.ApplyRequest {
		return api.ApplyRequest{Reviewed: r.request("GET", "/v1/sessions/"+s+"/diff", "").header.Get("ETag")}
	}
	r.prints(s, "echo two > a.txt", "")
	stale := reviewed()
	r.prints(s, "echo owt > a.txt", "")
	r.refused(failure(r.Apply(r.ctx, s, stale)), api.Conflict, "no longer the one that was reviewed")
	equal(t, string(must(os.ReadFile(r.project+"/a.txt"))), "one\n")
	equal(t, must(r.Session(r.ctx, s)).State, api.Open)

	call := r.begin(r.ctx, s, bash("1", "echo started; sleep 1000"))
	equal(t, len(must(r.Apply(r.ctx, s, reviewed())).Changes), 1)
	equal(t, (<-call).Status, supervisor.Cancelled)
	equal(t, string(must(os.ReadFile(r.project+"/a.txt"))), "owt\n")
	r.prints(s, "cat a.txt", "owt\n")
}
