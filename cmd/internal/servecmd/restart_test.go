package servecmd

import (
	"errors"
	"net/http"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

func TestWorkOutlastsAKilledServer(t *testing.T) {
	o := newOperator(t)
	o.write("policy.yaml", "version: 1\nrules: [{ask: Bash(seq *)}]\n")
	args := []string{"--workspace", "project", "--share-writable", "project", "--policy", "policy.yaml", "--listen", "unix:api.sock"}
	s := o.serve(args...)
	adminToken, agent := s.token, must(api.NewClient(api.Config{URL: s.url, Token: must(s.NewToken(o.ctx, api.NewToken{Name: "agent", Role: api.Agent})).Secret}))
	admin := s.Client
	s.Client = agent
	id := s.open()
	work := bash("1", "echo two > a.txt; mkdir out; echo $RANDOM$RANDOM | tee out/report.txt")
	finished := s.do(id, work)
	must(s.Checkpoint(o.ctx, id, "done"))
	granted, pending := s.do(id, bash("2", "seq 2")).Approval.ID, s.do(id, bash("3", "seq 3")).Approval.ID
	must(admin.Allow(o.ctx, granted, api.Grant{}))
	endless := bash("4", "echo ran >> count; echo started; sleep 1000")
	lost := s.begin(id, endless)
	check(t, s.process.Kill())
	_, _ = s.wait()
	<-lost

	if s = o.serve(args...); s.token != adminToken {
		t.Error("the admin's token changed")
	}
	s.Client = agent
	if again := s.do(id, work); !reflect.DeepEqual(again, finished) {
		t.Errorf("got %+v, want %+v", again, finished)
	}
	var report strings.Builder
	check(t, s.Artifact(o.ctx, id, finished.Artifacts[0].ID, &report))
	contains(t, report.String(), finished.Stdout.Text)
	interrupted := s.do(id, endless)
	contains(t, string(must(s.Call(o.ctx, id, "4")).State)+" "+string(interrupted.Status)+" "+interrupted.Content, "interrupted cancelled The call was interrupted")
	contains(t, string(must(s.Approval(o.ctx, pending)).State), "pending")
	contains(t, s.do(id, bash("2", "seq 2")).Content, "1\n2\n")
	if got := s.do(id, bash("5", "cat count a.txt")).Stdout.Text; got != "ran\ntwo\n" {
		t.Errorf("the workspace has %q", got)
	}
	check(t, s.Rollback(o.ctx, id, "done"))
	if applied := must(s.Apply(o.ctx, id, api.ApplyRequest{})); len(applied.Changes) != 2 || string(must(os.ReadFile(o.home+"/project/a.txt"))) != "two\n" {
		t.Errorf("applied %+v", applied)
	}
}

func TestAStoppedServerLetsCallsFinish(t *testing.T) {
	o := newOperator(t)
	s := o.serve("--workspace", "project", "--write-through", "--shutdown-grace", "1h")
	id := s.open()
	call := bash("1", "echo started; until [ -e go ]; do sleep 0.02; done; echo finished")
	running := s.begin(id, call)
	check(t, s.process.Signal(syscall.SIGTERM))
	for status := 0; status != http.StatusServiceUnavailable; time.Sleep(10 * time.Millisecond) {
		status, _ = fetch(http.DefaultClient, must(http.NewRequest(http.MethodGet, s.url+"/healthz", nil)))
	}
	_, err := s.Upload(o.ctx, id, "late", strings.NewReader(""), false)
	if p, ok := errors.AsType[*api.Problem](err); !ok || p.Code != api.Stopping {
		t.Errorf("new work got %v", err)
	}
	o.write("project/go", "")
	contains(t, (<-running).Content, "finished")
	_, err = s.wait()
	check(t, err)

	s = o.serve("--workspace", "project", "--write-through", "--shutdown-grace", "1ms")
	contains(t, s.do(id, call).Content, "finished")
	running = s.begin(id, bash("2", "echo started; sleep 1000"))
	check(t, s.process.Signal(syscall.SIGTERM))
	if result := <-running; result.Status != supervisor.Cancelled || !strings.Contains(result.Content, "started") || !strings.Contains(result.Content, "was interrupted") {
		t.Errorf("got %+v", result)
	}
	_, err = s.wait()
	check(t, err)
}
