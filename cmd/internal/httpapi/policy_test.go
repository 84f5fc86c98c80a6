package httpapi

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
)

func (r *running) as(name string, role api.Role) *api.Client {
	return r.client(must(r.NewToken(r.ctx, api.NewToken{Name: name, Role: role})).Secret)
}

func (r *running) savedPolicy() (text, version string) {
	r.Helper()
	data, version, err := r.Policy(r.ctx)
	check(r.T, err)
	return string(data), version
}

func draft(text string) api.PolicyDraft { return api.PolicyDraft{Text: "version: 1\n" + text} }

func TestADraftIsCheckedAndTried(t *testing.T) {
	site := newSite(t, "")
	site.serving.Base.Allow = []string{"flag.test"}
	r := site.start()
	viewer := r.as("viewer", api.Viewer)

	broken := must(viewer.CheckPolicy(r.ctx, draft("default: maybe")))
	equal(t, fmt.Sprint(broken.OK, broken.Errors[0].Line, broken.Errors[0].Column, broken.Tests), "false 2 10 []")
	r.refused(failure(viewer.ExplainPolicy(r.ctx, api.PolicyQuestion{PolicyDraft: draft("default: maybe"), Subject: "Bash(ls)"})), api.Invalid, "maybe")

	// A test that fails keeps a draft from being saved, and not from being tried.
	d := draft("rules:\n- deny: Bash(git *)\n- allow: Bash(git log)\ntests:\n- {call: Bash(git push), expect: deny}\n- {host: a.test, expect: allow}")
	report := must(viewer.CheckPolicy(r.ctx, d))
	equal(t, fmt.Sprint(report.OK, report.Errors[0].Line, report.Warnings[0].Line), "false 7 4")
	equal(t, fmt.Sprint(report.Tests), "[{6 Bash(git push) deny deny Bash(git *) true} {7 a.test allow deny default false}]")
	for subject, want := range map[string]string{"Bash(ls && git push)": "deny 3", "Bash(ls)": "allow 0", "a.test": "deny 0", "flag.test": "allow 0"} {
		decision := must(viewer.ExplainPolicy(r.ctx, api.PolicyQuestion{PolicyDraft: d, Subject: subject}))
		equal(t, fmt.Sprint(subject, " ", decision.Action, " ", decision.Line), subject+" "+want)
	}
	r.refused(failure(viewer.ExplainPolicy(r.ctx, api.PolicyQuestion{PolicyDraft: d, Subject: "ls"})), api.Invalid, "not a call")
	text, _ := r.savedPolicy()
	equal(t, text, "version: 1\n")
}

func TestADraftRunsNothingAndShowsAViewerNoFile(t *testing.T) {
	r := newSite(t, "").start()
	viewer, dir := r.as("viewer", api.Viewer), filepath.Dir(r.project)
	r.prints(r.open(), "echo hi", "hi\n")
	d := draft(strings.ReplaceAll(`hooks: [{command: [/bin/touch, DIR/ran]}, {command: [DIR/file]}]
egress: {allow: [a.test], roots: [DIR/file]}
secrets: {KEY: {from_file: DIR/file, hosts: [a.test]}}
wasm: {tools: {Tidy: {module: DIR/file}}}
tests: [{call: Bash(ls), expect: allow}]`, "DIR", dir))
	answers := func() string {
		return fmt.Sprintf("%+v %+v %+v", must(viewer.CheckPolicy(r.ctx, d)),
			must(viewer.ExplainPolicy(r.ctx, api.PolicyQuestion{PolicyDraft: d, Subject: "Bash(ls)"})), must(viewer.ReplayPolicy(r.ctx, api.ReplayRequest{PolicyDraft: d})))
	}
	without := answers()
	contains(t, without, "OK:true")
	equal(t, len(must(r.CheckPolicy(r.ctx, d)).Warnings), 3)
	check(t, os.WriteFile(dir+"/file", []byte("private"), 0o755))
	equal(t, answers(), without)
	equal(t, len(must(r.CheckPolicy(r.ctx, d)).Warnings), 0)
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("a hook ran")
	}
}

func TestAReplayShowsWhatTheDraftChanges(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	for _, command := range []string{"echo a", "echo a", "echo b", "true", "pwd"} {
		r.do(s, bash("", command))
	}
	// What the saved policy has changed already is not the draft's doing.
	check(t, r.SetPolicy(r.ctx, []byte(draft("rules: [{deny: Bash(pwd)}]").Text), "*"))
	request := api.ReplayRequest{PolicyDraft: draft("rules: [{deny: Bash(pwd)}, {ask: Bash(echo *)}]")}
	found := must(r.ReplayPolicy(r.ctx, request))
	d := found.Differences[0]
	equal(t, fmt.Sprintln(found.Against, found.Calls, found.Different, d.Old.Action, d.New.Action, d.Examples[0].What, d.Examples[0].Count), "saved 5 3 allow ask Bash(echo a) 2\n")
	equal(t, must(r.AuditRecords(r.ctx, d.Examples[1].Seq))[0].Call.Input.Script, "echo b")

	if inFleet() {
		return // Its policy cannot be broken.
	}
	write(t, r.policyFile, "broken")
	found = must(r.ReplayPolicy(r.ctx, request))
	equal(t, fmt.Sprint(found.Against, found.Different), "log4")
}

func TestABlockedHostIsAllowed(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	t.Cleanup(web.Close)
	port := web.Listener.Addr().(*net.TCPAddr).Port
	r := newSite(t, "# Ours.\negress:\n  allow: [kept.test]\n  deny: ['*.bad.test']\n  hosts: {web.test: 127.0.0.1}\n").start()
	s, fetch := r.open(), fmt.Sprintf("curl -s http://web.test:%d", port)
	narrow := must(r.NewSession(r.ctx, api.NewSession{Session: spec.Session{Allow: []string{"kept.test"}}})).ID
	r.do(narrow, bash("", "curl -s http://scoped.test"))
	r.do(s, bash("", "curl -s http://a.bad.test; "+fetch+"; "+fetch))

	blocked := must(r.BlockedHosts(r.ctx))
	equal(t, len(blocked), 3)
	equal(t, fmt.Sprintln(blocked[0].Entry, blocked[0].Count, blocked[0].Session, blocked[0].Obstacle), fmt.Sprintf("web.test:%d 2 %s \n", port, s))
	contains(t, blocked[1].Obstacle, `"*.bad.test" in the policy says deny`)
	contains(t, blocked[2].Obstacle, "the session's scope does not allow it")
	r.refused(failure(r.AllowHost(r.ctx, blocked[1].HostPort)), api.Conflict, "*.bad.test")
	r.refused(failure(r.AllowHost(r.ctx, api.HostPort{Host: "*.test", Port: 443})), api.Invalid, "*.test")

	equal(t, must(r.AllowHost(r.ctx, blocked[0].HostPort)).Entry, blocked[0].Entry)
	r.prints(s, fetch, "reached")
	text, _ := r.savedPolicy()
	contains(t, text, "# Ours.", blocked[0].Entry)
	equal(t, len(must(r.BlockedHosts(r.ctx))), 2)

	// What is refused although the policy allows it comes back, with no way to allow it.
	must(r.AllowHost(r.ctx, blocked[2].HostPort))
	equal(t, len(must(r.BlockedHosts(r.ctx))), 1)
	r.eventually("it is listed again", func() bool {
		r.do(narrow, bash("", "curl -s http://scoped.test"))
		blocked = must(r.BlockedHosts(r.ctx))
		return len(blocked) == 2
	})
	contains(t, blocked[0].Obstacle+blocked[0].Reason, "allows it already", "scope")
}

func TestHistoryHasEveryChange(t *testing.T) {
	site := newSite(t, "default: ask\n")
	r := site.start()
	ana, agent := r.as("ana", api.Admin), r.asAgent("agent")
	_, version := r.savedPolicy()
	check(t, ana.SetPolicy(r.ctx, []byte(draft("default: ask # Edited.\n").Text), version))
	must(ana.Allow(r.ctx, r.do(r.open(), bash("", "seq 2")).Approval.ID, api.Grant{Scope: supervisor.ByRule}))
	r.editPolicy(draft("# By hand.\n").Text)
	must(r.AllowHost(r.ctx, api.HostPort{Host: "a.test", Port: 443}))
	history := must(r.PolicyHistory(r.ctx))
	r.refused(ana.RevertPolicy(r.ctx, history[3].Seq, version), api.Conflict, "has changed")
	r.refused(ana.RevertPolicy(r.ctx, 99, "*"), api.NotFound, "99")
	check(t, ana.RevertPolicy(r.ctx, history[3].Seq, history[0].Version))
	text, _ := r.savedPolicy()
	contains(t, text, "# Edited.")
	contains(t, string(must(r.PolicyAt(r.ctx, history[1].Seq))), "# By hand.")

	// An edit is noticed though no one asks, and agents do not hear of it.
	must(policy.SaveFile(r.policyFile, []byte(draft("# Again.\n").Text), true))
	changes := 0
	for event, err := range r.Events(r.ctx, 0) {
		if check(t, err); event.Type == "policy.changed" {
			if changes++; changes == 6 {
				break
			}
		}
	}
	agent.open()
	for event, err := range agent.Events(r.ctx, 0) {
		check(t, err)
		equal(t, event.Type, "session.created")
		break
	}
	r.stop()
	write(t, site.policyFile, draft("# Meanwhile.\n").Text)
	var got []string
	for _, v := range slices.Backward(must(site.start().PolicyHistory(site.ctx))) {
		got = append(got, strings.TrimSpace(fmt.Sprint(v.Via, " ", v.Author, " ", v.Detail)))
	}
	equal(t, strings.ReplaceAll(strings.Join(got, "; "), "  "+site.policyFile, ""), "found; editor ana; approval ana Bash(seq *); outside; host admin a.test; revert ana 2; outside; outside")
}

func TestOneOfSeveralAdminsWins(t *testing.T) {
	site := newSite(t, "")
	servers := []*running{site.start(), site.start()}
	_, version := servers[0].savedPolicy()
	var saving sync.WaitGroup
	var won atomic.Int32
	for i := range 8 {
		saving.Go(func() {
			if servers[i%2].SetPolicy(site.ctx, fmt.Appendf(nil, "version: 1 # %d\n", i), version) == nil {
				won.Add(1)
			}
			must(servers[1-i%2].PolicyHistory(site.ctx))
		})
	}
	saving.Wait()
	history := must(servers[1].PolicyHistory(site.ctx))
	_, version = servers[0].savedPolicy()
	equal(t, fmt.Sprintln(won.Load(), len(history), history[0].Author, history[0].Version), "1 2 admin "+version+"\n")
}

func TestTheAuditLogIsSearchedAndTimed(t *testing.T) {
	r := newSite(t, "rules: [{deny: Bash(rm *)}, {ask: Bash(seq *)}]").start()
	viewer, since := r.as("viewer", api.Viewer), time.Now().Add(-time.Hour)
	s := must(r.NewSession(r.ctx, api.NewSession{Terms: api.Terms{Name: "named"}})).ID
	must(r.Allow(r.ctx, r.do(s, bash("", "seq 2")).Approval.ID, api.Grant{}))
	for _, command := range []string{"seq 2", "echo Needle", "rm needle", "exit 3"} {
		r.do(s, bash("", command))
	}
	r.do(r.open(), bash("", "echo other needle"))
	search := func(q api.AuditQuery) (found []string) {
		for q.Limit = 1; ; {
			page := must(viewer.Audit(r.ctx, q))
			for _, row := range page.Items {
				found = append(found, row.Summary+" "+row.Status)
			}
			if q.Before = page.Before; q.Before == 0 {
				return found
			}
		}
	}
	equal(t, fmt.Sprint(search(api.AuditQuery{Text: "NEEDLE", Session: "named", Since: since})), "[Bash(rm needle) denied Bash(echo Needle) ok]")
	equal(t, fmt.Sprint(search(api.AuditQuery{Status: "failed", Session: s[:8], Tool: "Bash"})), "[Bash(exit 3) failed]")
	equal(t, len(search(api.AuditQuery{Since: since.Add(2 * time.Hour)})), 0)
	denied := must(viewer.Audit(r.ctx, api.AuditQuery{Action: "deny", Kind: "call"})).Items[0]
	records := must(viewer.AuditRecords(r.ctx, denied.Seq))
	equal(t, fmt.Sprintln(denied.Rule, records[0].Call.Input.Script, records[1].Result.Status), "Bash(rm *) rm needle denied\n")
	r.refused(failure(viewer.Audit(r.ctx, api.AuditQuery{Status: "faild"})), api.Invalid, "failed")
	r.refused(failure(viewer.Audit(r.ctx, api.AuditQuery{Session: "no such"})), api.NotFound, "no such")
	r.refused(failure(viewer.AuditRecords(r.ctx, 9999)), api.NotFound, "9999")

	latency := must(viewer.Latency(r.ctx, time.Hour, ""))
	equal(t, fmt.Sprintln(latency.Tools, latency.Tiers[0].Tier, latency.Tiers[0].Whole.Calls, len(latency.Tiers[0].Steps)), "[Bash] namespace 3 60\n")
	equal(t, len(must(viewer.Latency(r.ctx, 0, "Read")).Tiers), 0)
	r.refused(failure(viewer.Latency(r.ctx, 31*24*time.Hour, "")), api.Invalid, "period_ms")
}
