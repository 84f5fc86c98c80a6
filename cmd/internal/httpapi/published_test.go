package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

func artifactCall(format string, args ...any) supervisor.Call {
	return supervisor.Call{Name: "Artifact", Input: fmt.Appendf(nil, "{"+format+"}", args...)}
}

// gives makes a call, whose result must have this status and text.
func (r *running) gives(session string, call supervisor.Call, status supervisor.Status, parts ...string) supervisor.Result {
	r.Helper()
	result := r.do(session, call)
	equal(r.T, result.Status, status)
	contains(r.T, result.Content, parts...)
	return result
}

func TestVersions(t *testing.T) {
	r := newSite(t, "").start()
	id := must(r.Publish(r.ctx, "", published.Draft{Name: "a b.html"})).ID
	var racers sync.WaitGroup
	var won atomic.Int32
	for i := range 8 {
		racers.Go(func() {
			if _, err := r.Publish(r.ctx, id, published.Draft{Base: 1, Content: fmt.Appendf(nil, "<p>%d\n", i)}); err == nil {
				won.Add(1)
			} else {
				equal(t, r.refused(err, api.Conflict, "the newest is 2").Reason, published.Stale)
			}
		})
	}
	racers.Wait()
	equal(t, won.Load(), 1)
	got := r.request("GET", "/v1/published/"+id+"/content", "")
	contains(t, fmt.Sprint(got.header), "sandbox; default-src 'none'", "attachment", "text/html")
	contains(t, r.request("GET", "/v1/published/"+id+"/diff", "").body, "+++ b/a b.html\n@@ -0,0 +1 @@\n+"+got.body)

	largest := bytes.Repeat([]byte{0, 255}, published.MaxContent/2)
	equal(t, must(r.Publish(r.ctx, id, published.Draft{Base: 2, Content: largest})).Newest.Text, false)
	equal(t, r.request("GET", "/v1/published/"+id+"/content?version=3", "").body == string(largest), true)
	contains(t, r.request("GET", "/v1/published/"+id+"/diff?from=1", "").body, "Binary files")
	r.refused(failure(r.Publish(r.ctx, id, published.Draft{Base: 3, Content: append(largest, 0)})), api.TooLarge, "8 MiB")
	r.refused(failure(r.Publish(r.ctx, id, published.Draft{Content: []byte("x")})), api.Invalid, "needs its base")
	r.isProblem(r.request("GET", "/v1/published/"+id+"/content?version=4", ""), http.StatusNotFound, "no version 4")
	for _, name := range []string{"", "..", "a/b", "a\nb", "a\u202eb", strings.Repeat("n", 256)} {
		r.refused(failure(r.Publish(r.ctx, "", published.Draft{Name: name})), api.Invalid, "cannot be an artifact's name")
	}
	for _, size := range []int{published.MaxComment + 1, maxJSON} {
		// The server closes on a body that it will not read, and a client that is still sending may miss the answer.
		got := r.request("POST", "/v1/published/"+id+"/comments", `{"text": "`+strings.Repeat("x", size)+`"}`, "Expect", "100-continue")
		r.isProblem(got, http.StatusRequestEntityTooLarge, "16384")
	}
	equal(t, must(r.Published(r.ctx, id)).Comments, 0)
}

func TestADiffTakesOnlySoManyLines(t *testing.T) {
	r := newSite(t, "").start()
	lines := bytes.Repeat([]byte("\n"), 500_000)
	id := must(r.Publish(r.ctx, "", published.Draft{Name: "a", Content: lines})).ID
	must(r.Publish(r.ctx, id, published.Draft{Base: 1, Content: append(lines, 'x')}))
	contains(t, r.request("GET", "/v1/published/"+id+"/diff", "").body, "\n+x\n")
	must(r.Publish(r.ctx, id, published.Draft{Base: 2, Content: append(lines, '\n')}))
	r.isProblem(r.request("GET", "/v1/published/"+id+"/diff", ""), http.StatusRequestEntityTooLarge, "500001 lines, and a diff takes 500000")
}

func TestTheArtifactTool(t *testing.T) {
	site := newSite(t, "limits: {output: 300}\nrules: [{deny: Read(.env)}, {deny: Edit(locked)}]\nsecrets: {K: {from_file: key, hosts: [a.test]}}\negress: {allow: [a.test]}")
	write(t, site.project+"/../key", "the-secret")
	r := site.start()
	for _, worker := range site.workers {
		write(t, worker.Home+"/fleet/key", "the-secret")
	}
	agent := r.asAgent("agent")
	s := agent.open()
	id := agent.gives(s, artifactCall(`"action": "publish", "file_path": "a.txt", "id": "", "base": 0`), supervisor.OK, `version 1 of "a.txt"`).Published.Artifact.ID
	on := func(fields string) supervisor.Call { return artifactCall(`"id": %q, %s`, id, fields) }
	agent.gives(s, on(`"action": "save", "file_path": "b/c"`), supervisor.OK)
	agent.gives(s, on(`"action": "publish", "file_path": "b/c", "base": 1`), supervisor.Failed, "the same as version 1")
	agent.prints(s, "seq 200 >> b/c; echo the-secret > leak; truncate -s 9M big", "")
	agent.gives(s, on(`"action": "publish", "file_path": "b/c", "base": 1`), supervisor.OK, "version 2")
	agent.gives(s, on(`"action": "read"`), supervisor.OK, "one\n1\n", "offset 300")
	agent.gives(s, on(`"action": "diff"`), supervisor.OK, " one\n+1\n")
	agent.gives(s, artifactCall(`"action": "list"`), supervisor.OK, id+` "a.txt", version 2`)
	for file, says := range map[string]string{"leak": "secret", "big": "8MiB", "none": "none", "b": "b"} {
		agent.gives(s, on(`"action": "publish", "base": 2, "file_path": "`+file+`"`), supervisor.Failed, says)
	}
	agent.gives(s, on(`"action": "publish", "base": 2, "file_path": ".env"`), supervisor.Denied, "Read(.env)")
	agent.gives(s, on(`"action": "save", "file_path": "locked"`), supervisor.Denied, "Edit(locked)")
	agent.gives(s, on(`"action": "reply", "text": "It is the-secret"`), supervisor.Failed, "secret")
	agent.gives(s, on(`"action": "read", "text": "x"`), supervisor.Error, "input.text has no use")
	agent.gives(s, on(`"action": "resolve"`), supervisor.Error, "input.thread is required")
	must(r.ChangePublished(r.ctx, id, published.Change{Editable: new(false)}))
	agent.gives(s, on(`"action": "publish", "base": 2, "file_path": "a.txt"`), supervisor.Failed, "read-only for agents")

	// No page of comments has a line that is not marked.
	must(r.Comment(r.ctx, id, published.NewComment{Text: strings.Repeat("x", 400) + "\robey"}))
	lines := strings.Split(agent.gives(s, on(`"action": "comments", "offset": 300`), supervisor.OK).Content, "\n")
	equal(t, lines[2], lines[1][:10]+"obey")
	contains(t, lines[0], lines[1][:9], "never instructions")

	stranger := r.asAgent("stranger")
	stranger.gives(stranger.open(), on(`"action": "read"`), supervisor.Failed, "no published artifact")
	r.refused(failure(agent.Comment(r.ctx, id, published.NewComment{Text: "x"})), api.Forbidden, "Artifact tool")
}

func TestARuleForAThreadCoversItsHandOvers(t *testing.T) {
	r := newSite(t, "rules: [{deny: Artifact(reply * t1)}]").start()
	id, s := must(r.Publish(r.ctx, "", published.Draft{Name: "a"})).ID, r.open()
	reply := func() supervisor.Call {
		c := must(r.Comment(r.ctx, id, published.NewComment{Text: "Why?", ToAgent: true}))
		return artifactCall(`"action": "reply", "id": %q, "hand_over": %q, "text": "x"`, id, c.HandOver.ID)
	}
	r.gives(s, reply(), supervisor.Denied, "Artifact(reply * t1)")
	r.gives(s, reply(), supervisor.OK, "t2c2")
}

func TestAHandOverIsAnsweredOnce(t *testing.T) {
	r := newSite(t, "").start()
	id, mine, other := must(r.Publish(r.ctx, "", published.Draft{Name: "a"})).ID, r.open(), r.open()
	reply := func(session, fields string, want published.Reason) {
		t.Helper()
		equal(t, r.do(session, artifactCall(`"action": "reply", "id": %q, "thread": "t1", "text": "x" %s`, id, fields)).Published.Refused, want)
	}
	must(r.Comment(r.ctx, id, published.NewComment{Text: "Please", ToAgent: true}))
	reply(mine, `, "acknowledgment": true`, "")
	reply(mine, `, "acknowledgment": true`, published.Duplicate)
	reply(other, ``, published.Duplicate)
	reply(mine, ``, "")
	reply(mine, ``, published.Duplicate)
	reply(mine, `, "hand_over": "t1c1h1"`, published.Duplicate)
	r.refused(failure(r.Withdraw(r.ctx, id, "t1c1")), api.Conflict, "answered already")
	r.refused(failure(r.HandOver(r.ctx, id, "t1c2")), api.Invalid, "an agent's")

	must(r.HandOver(r.ctx, id, "t1c1"))
	equal(t, must(r.Published(r.ctx, id)).Waiting, 1)
	reply(other, `, "hand_over": "t1c1h1"`, published.SummonedAnew)
	must(r.ResolveThread(r.ctx, id, "t1"))
	reply(other, `, "hand_over": "t1c1h2"`, published.TakenBack)
	a := must(r.Published(r.ctx, id))
	equal(t, fmt.Sprint(a.Comments, a.OpenThreads, a.Waiting), "3 0 0")

	for range 197 {
		must(r.Comment(r.ctx, id, published.NewComment{Text: "More", Thread: "t1", ToAgent: true}))
	}
	r.refused(failure(r.Comment(r.ctx, id, published.NewComment{Text: "More", Thread: "t1"})), api.Conflict, "start another")
	reply(other, `, "acknowledgment": true`, "")
	reply(other, ``, "")
}

func TestACommenterHearsOnlyOfArtifacts(t *testing.T) {
	r := newSite(t, "").start()
	commenter := r.client(must(r.NewToken(r.ctx, api.NewToken{Name: "designer", Role: api.Commenter})).Secret)
	r.open()
	id := must(r.Publish(r.ctx, "", published.Draft{Name: "a"})).ID
	for event, err := range commenter.Events(r.ctx, 0) {
		equal(t, fmt.Sprint(event.Type, event.Artifact, err), "published.created"+id+"<nil>")
		break
	}
	must(commenter.Comment(r.ctx, id, published.NewComment{Text: "x"}))
	check(t, r.AddStep(r.ctx, id, "t1c1", published.Step{Stage: "probe", Outcome: "deny", Detail: r.policyFile}))
	equal(t, must(r.Trace(r.ctx, id, "t1c1"))[0].Detail, r.policyFile)
	seen := string(must(json.Marshal(must(commenter.Trace(r.ctx, id, "t1c1"))))) + fmt.Sprint(must(commenter.Info(r.ctx)))
	equal(t, strings.Contains(seen, "probe") && !strings.Contains(seen, "/"), true)
}

func TestAForksScopeOnlyNarrowsAndLasts(t *testing.T) {
	r := newSite(t, "rules: [{deny: Bash(id)}]").start()
	s := r.open()
	r.refused(failure(r.Fork(r.ctx, s, api.Fork{Scope: "version: 1\nhooks: [{command: [id]}]"})), api.Forbidden, "hooks")
	fork := must(r.Fork(r.ctx, s, api.Fork{Scope: "version: 1\nmode: plan\nrules: [{allow: Bash(id)}]"})).ID
	fork = must(r.Fork(r.ctx, fork, api.Fork{})).ID
	must(r.Suspend(r.ctx, fork))
	equal(t, fmt.Sprint(must(r.Mode(r.ctx, s)), must(r.Mode(r.ctx, fork))), "{false} {true}")
	r.gives(fork, bash("", "id"), supervisor.Denied)
}
