package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const untilGo = "echo started; until [ -e go ]; do sleep 0.02; done; "

func TestACallWithAnIDRunsOnce(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	call := bash("a/b c", untilGo+"echo x >> count; echo $RANDOM$RANDOM")
	ctx, hangUp := context.WithCancel(r.ctx)
	lost := r.begin(ctx, s, call)
	hangUp()
	<-lost

	results := make([]supervisor.Result, 8)
	var retries sync.WaitGroup
	for i := range results {
		retries.Go(func() { results[i], _ = r.Do(r.ctx, s, call, api.CallOptions{}) })
	}
	r.refused(failure(r.Do(r.ctx, s, bash(call.ID, "true"), api.CallOptions{})), api.Conflict, "another call")
	equal(t, must(r.Call(r.ctx, s, call.ID)).State, api.Running)
	r.prints(s, "touch go", "")
	retries.Wait()
	for _, result := range append(results, r.do(s, call), *must(r.Call(r.ctx, s, call.ID)).Result) {
		if result.Status != supervisor.OK || result.Content != results[0].Content {
			t.Errorf("got %+v, and first %+v", result, results[0])
		}
	}
	r.prints(s, "cat count", "x\n")
	r.refused(failure(r.Do(r.ctx, s, bash(call.ID, "true"), api.CallOptions{})), api.Conflict, "another call")

	// Its JSON may be written another way.
	first := r.request("POST", "/v1/sessions/"+s+"/calls", `{"id":"2","name":"Bash","input":{"command":"echo $RANDOM$RANDOM","timeout":9000}}`)
	again := r.request("POST", "/v1/sessions/"+s+"/calls", "{\n\"input\": {\"timeout\": 9000, \"command\": \"echo $RANDOM$RANDOM\"}, \"name\": \"Bash\", \"id\": \"2\"}")
	equal(t, first.status, http.StatusOK)
	equal(t, again.body, first.body)
}

func TestACallWithoutAnIDEndsWithItsClient(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	ctx, hangUp := context.WithCancel(r.ctx)
	lost := r.begin(ctx, s, bash("", "echo $$ > pid; echo started; exec sleep 1000"))
	hangUp()
	<-lost
	r.eventually("the call has ended", func() bool { return must(r.Calls(r.ctx, s, 0))[0].State == api.Finished })
	equal(t, must(r.Calls(r.ctx, s, 0))[0].Status, supervisor.Cancelled)
	r.prints(s, "test ! -e /proc/$(cat pid) && echo gone", "gone\n")
}

func TestCancelStopsOneCall(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	doomed, other := r.begin(r.ctx, s, bash("..", "echo started; sleep 1000")), r.begin(r.ctx, s, bash("2", untilGo))
	equal(t, must(r.Cancel(r.ctx, s, "..")).Status, supervisor.Cancelled)
	equal(t, (<-doomed).Status, supervisor.Cancelled)
	r.prints(s, "touch go", "")
	equal(t, (<-other).Status, supervisor.OK)
	equal(t, must(r.Cancel(r.ctx, s, "2")).Status, supervisor.OK)
	r.refused(failure(r.Cancel(r.ctx, s, "3")), api.NotFound, `no call "3"`)
	equal(t, len(must(r.Calls(r.ctx, s, 2))), 1)
}

func TestStreamedOutputIsWholeWhileTheResultIsBounded(t *testing.T) {
	r := newSite(t, "limits: {output: 1000}").start()
	s := r.open()
	var stdout, stderr, stored strings.Builder
	call := bash("1", `printf '\342'; sleep 0.05; printf '\202\254\n'; yes é | head -50000; echo oops >&2`)
	call.Stdout, call.Stderr = &stdout, &stderr
	result := r.do(s, call)
	want := "€\n" + strings.Repeat("é\n", 50000)
	if stdout.String() != want || stderr.String() != "oops\n" || !result.Stdout.Truncated {
		t.Errorf("got %d bytes that begin %.20q, %q and %+v", stdout.Len(), stdout.String(), stderr.String(), result.Stdout.Truncated)
	}
	check(t, r.Artifact(r.ctx, s, result.Stdout.Artifact, &stored))
	equal(t, stored.String() == want, true)

	r.refused(failure(r.Do(r.ctx, "none", call, api.CallOptions{})), api.NotFound, "no session")
}

func TestAModelsCallIsAnsweredInItsShape(t *testing.T) {
	r := newSite(t, "rules: [{deny: Bash(git push *), reason: No pushes.}]").start()
	s := r.open()
	answer := func(block string) string {
		return string(must(r.Reply(r.ctx, s, json.RawMessage(block), api.CallOptions{})))
	}
	answer(`{"type":"tool_use","id":"toolu_1","name":"bash","input":{"command":"cd /tmp; kept=yes"}}`)
	contains(t, answer(`{"type":"tool_use","id":"toolu_2","name":"bash","input":{"command":"echo $kept $PWD"}}`), `"type":"tool_result"`, `"tool_use_id":"toolu_2"`, "yes /tmp")
	shell := `{"type":"shell_call","id":"sh_1","call_id":"call_1","status":"completed","action":{"commands":["echo $RANDOM$RANDOM","exit 3"],"timeout_ms":null}}`
	first := answer(shell)
	contains(t, first, `"type":"shell_call_output"`, `"call_id":"call_1"`, `"exit_code":3`)
	equal(t, answer(shell), first)
	contains(t, answer(`{"type":"shell_call","call_id":"call_2","action":{"commands":["git push origin"]}}`), "No pushes.")
	contains(t, answer(`{"type":"apply_patch_call","call_id":"call_3","operation":{"type":"update_file","path":"/workspace/a.txt","diff":"@@\n-one\n+two\n"}}`), `"status":"completed"`)
	r.prints(s, "cat /workspace/a.txt", "two\n")

	contains(t, string(must(r.Tools(r.ctx, "anthropic", true))), "bash_20250124", "str_replace_based_edit_tool")
	contains(t, string(must(r.Tools(r.ctx, "openai", false))), `"function"`, `"Grep"`)
}

func TestJobs(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	job := must(r.StartJob(r.ctx, s, api.NewJob{Command: "tr a-z A-Z", Stdin: true})).Job
	sleeper := must(r.StartJob(r.ctx, s, api.NewJob{Command: "sleep 1000"})).Job
	equal(t, len(must(r.Jobs(r.ctx, s))), 2)
	written := must(r.WriteJob(r.ctx, s, job, api.JobInput{Input: "hello\n", Close: true}))
	if output := written.Content; written.ExitCode == nil {
		contains(t, output+must(r.ReadJob(r.ctx, s, job, time.Minute)).Content, "HELLO", "has ended")
	} else {
		contains(t, output, "HELLO")
	}
	contains(t, must(r.KillJob(r.ctx, s, sleeper)).Content, "has ended")
	equal(t, len(must(r.Jobs(r.ctx, s))), 0)
}

func TestAdmissionAnswers429(t *testing.T) {
	site := newSite(t, "").alone("these limits are a worker's")
	site.limits.OpenSessions, site.limits.Calls, site.limits.OwnSessions = 2, 1, 1
	r := site.start()
	agent := r.asAgent("agent")
	own, s := agent.open(), r.open()
	busy := func(path, body, says string, header ...string) {
		t.Helper()
		got := r.request("POST", path, body, header...)
		r.isProblem(got, http.StatusTooManyRequests, says)
		equal(t, got.header.Get("Retry-After"), "1")
	}
	busy("/v1/sessions", "", "--max-sessions)")
	must(r.Suspend(r.ctx, own))
	check(t, r.RemoveToken(r.ctx, "agent"))
	successor := must(r.NewToken(r.ctx, api.NewToken{Name: "agent", Role: api.Agent}))
	busy("/v1/sessions", "", "--max-sessions-per-token", "Authorization", "Bearer "+successor.Secret)

	blocker := r.begin(r.ctx, s, bash("1", "echo started; sleep 1000"))
	second := `{"id":"2","name":"Bash","input":{"command":"echo ran"}}`
	busy("/v1/sessions/"+s+"/calls", second, "--max-calls")
	must(r.Cancel(r.ctx, s, "1"))
	<-blocker
	contains(t, r.request("POST", "/v1/sessions/"+s+"/calls", second).body, `"status":"ok"`)
	contains(t, r.request("GET", "/metrics", "").body, `cordon_busy_total{limit="calls"} 1`, `cordon_calls_total{status="ok",tool="Bash"} 1`,
		"cordon_sessions_open 1", `cordon_http_requests_total{route="POST /v1/sessions",status="429"} 2`)
}

func TestCallsAndSuspensionsRace(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	var clients sync.WaitGroup
	statuses := make([]supervisor.Status, 48)
	for client := range 8 {
		clients.Go(func() {
			for i := client; i < len(statuses); i += 8 {
				result, err := r.Do(r.ctx, s, bash(fmt.Sprint(i), fmt.Sprintf("echo ran >> %d", i)), api.CallOptions{})
				if statuses[i] = result.Status; err == nil && i%12 == 0 {
					_, err = r.Suspend(r.ctx, s)
				}
				if err != nil || result.Status != supervisor.OK && result.Status != supervisor.Cancelled {
					t.Errorf("call %d: %v, %+v", i, err, result)
				}
			}
		})
	}
	clients.Wait()
	for i, status := range statuses {
		if status == supervisor.OK {
			r.prints(s, fmt.Sprintf("cat %d", i), "ran\n")
		}
	}
}
