package httpapi

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

func TestAShellEditIsUndoneForkedAndApplied(t *testing.T) {
	r := newSite(t, "").start()
	s := r.open()
	r.prints(s, "echo two > a.txt", "")
	must(r.Checkpoint(r.ctx, s, "good"))
	r.prints(s, "rm a.txt; echo junk > b.txt", "")
	fork := must(r.Fork(r.ctx, s, api.Fork{Terms: api.Terms{Name: "junk"}}))
	equal(t, fork.Parent, s)
	check(t, r.Rollback(r.ctx, s, "good"))
	r.refused(r.Rollback(r.ctx, s, "bad"), api.NotFound, "bad")
	r.prints(s, "ls; cat a.txt", "a.txt\ntwo\n")
	r.prints("junk", "ls", "b.txt\n")

	var patch strings.Builder
	check(t, r.Diff(r.ctx, s, &patch))
	contains(t, patch.String(), "-one\n+two\n")
	if applied := must(r.Apply(r.ctx, s, api.ApplyRequest{})); !slices.Equal(applied.Changes, []vfs.Change{{Path: "a.txt", Kind: vfs.Modified}}) {
		t.Errorf("applied %+v", applied)
	}
	equal(t, string(must(os.ReadFile(r.project+"/a.txt"))), "two\n")
	equal(t, len(must(r.Changes(r.ctx, s))), 0)
	equal(t, strings.Join(r.refused(failure(r.Apply(r.ctx, "junk", api.ApplyRequest{})), api.Conflict, "a.txt").Paths, ","), "a.txt")

	check(t, r.RemoveCheckpoint(r.ctx, s, "good"))
	equal(t, len(must(r.Checkpoints(r.ctx, s))), 0)
	must(r.Suspend(r.ctx, "junk"))
	check(t, errors.Join(r.RemoveSession(r.ctx, s), r.RemoveSession(r.ctx, "junk")))
	equal(t, len(must(r.Sessions(r.ctx))), 0)
	r.keeps(0)
}

func TestFilesGoUpAndDownExactly(t *testing.T) {
	r := newSite(t, "rules: [{deny: Read(.env)}]").start()
	s := r.open()
	content := make([]byte, maxCall+12345)
	must(rand.Read(content))
	const path = "out/a b&c=\"é\".html"
	artifact := must(r.Upload(r.ctx, s, path, bytes.NewReader(content), true)).Artifacts[0]
	r.prints(s, "test -x out/*", "")

	broken := io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), iotest.ErrReader(errors.New("unplugged")))
	if _, err := r.Upload(r.ctx, s, path, broken, false); err == nil {
		t.Error("half an upload passed")
	}
	r.eventually("the upload has ended", func() bool {
		calls := must(r.Calls(r.ctx, s, 2))
		return len(calls) == 1 && calls[0].State == api.Finished
	})
	var file, stored bytes.Buffer
	check(t, errors.Join(r.Download(r.ctx, s, path, &file), r.Artifact(r.ctx, s, artifact.ID, &stored)))
	equal(t, bytes.Equal(file.Bytes(), content) && bytes.Equal(stored.Bytes(), content), true)
	equal(t, must(r.Artifacts(r.ctx, s))[0], artifact)

	part := r.request("GET", "/v1/sessions/"+s+"/artifacts/"+artifact.ID, "", "Range", "bytes=5-9")
	equal(t, part.status, http.StatusPartialContent)
	equal(t, part.body, string(content[5:10]))
	contains(t, part.header.Get("Content-Disposition")+part.header.Get("Content-Security-Policy"), "attachment", "sandbox")

	must(r.Upload(r.ctx, s, "empty", strings.NewReader(""), false))
	equal(t, r.request("GET", "/v1/sessions/"+s+"/files?path=empty", "").header.Get("Content-Type"), bytesType)
	r.refused(r.Download(r.ctx, s, "none", io.Discard), api.NotFound, "none")
	equal(t, r.refused(r.Download(r.ctx, s, ".env", io.Discard), api.Forbidden, "Read(.env)").Result.Status, supervisor.Denied)
	r.refused(failure(r.Upload(r.ctx, s, ".env", strings.NewReader("x"), false)), api.Forbidden, "Read(.env)")
}

func TestAnIdleSessionIsSuspendedAndKeepsItsFiles(t *testing.T) {
	r := newSite(t, "").start()
	idle, working := r.open(), r.open()
	r.prints(idle, "mkdir sub; cd sub; echo kept > file", "")
	must(r.StartJob(r.ctx, working, api.NewJob{Command: "sleep 1000"}))
	must(r.SetTerms(r.ctx, working, api.Terms{IdleTimeoutMS: 1}))
	must(r.SetTerms(r.ctx, idle, api.Terms{IdleTimeoutMS: 1}))
	r.eventually("it is suspended", func() bool { return must(r.Session(r.ctx, idle)).State == api.Suspended })
	equal(t, must(r.Session(r.ctx, working)).State, api.Open)

	equal(t, len(must(r.Changes(r.ctx, idle))), 1)
	equal(t, must(r.Session(r.ctx, idle)).State, api.Suspended)
	r.prints(idle, "cat file", "kept\n")
}

func TestAnExpiredSessionCanBeReviewedUntilItIsRemoved(t *testing.T) {
	site := newSite(t, "")
	r := site.start()
	s := r.open()
	finished := r.do(s, bash("1", "echo two > a.txt"))
	endless := r.begin(r.ctx, s, bash("2", "echo started; sleep 1000"))
	must(r.SetTerms(r.ctx, s, api.Terms{LifetimeMS: 1}))
	contains(t, (<-endless).Content, "lifetime ended")
	equal(t, must(r.Session(r.ctx, s)).State, api.Expired)
	r.refused(failure(r.Do(r.ctx, s, bash("3", "true"), api.CallOptions{})), api.Gone, "expired")
	equal(t, r.do(s, bash("1", "echo two > a.txt")).Usage, finished.Usage)
	equal(t, len(must(r.Changes(r.ctx, s))), 1)
	must(r.SetTerms(r.ctx, s, api.Terms{LifetimeMS: time.Hour.Milliseconds()}))
	r.prints(s, "cat a.txt", "two\n")

	r.stop()
	site.limits.KeepExpired = time.Millisecond
	r = site.start()
	// The first keeps the time that it was given.
	must(r.SetTerms(r.ctx, s, api.Terms{LifetimeMS: 1}))
	must(r.SetTerms(r.ctx, r.open(), api.Terms{LifetimeMS: 1}))
	r.eventually("the second is removed", func() bool { return len(must(r.Sessions(r.ctx))) < 2 })
	equal(t, must(r.Sessions(r.ctx))[0].ID, s)
	r.keeps(1)
}

func TestAServerPassesRequestsToTheSessionsHolder(t *testing.T) {
	site := newSite(t, "").alone("a front holds no session")
	holder, other := site.start(), site.start()
	secret := must(holder.NewToken(site.ctx, api.NewToken{Name: "agent", Role: api.Agent})).Secret
	holder.Client, other.Client = holder.client(secret), other.client(secret)
	s := holder.open()
	holder.prints(s, "sleep 1000 >/dev/null 2>&1 & echo $! > pid; echo two > a.txt", "")
	other.prints(s, "cat /proc/$(cat pid)/comm", "sleep\n")
	var echoed strings.Builder
	must(other.Exec(site.ctx, s, api.Exec{Args: []string{"cat"}}, api.Streams{Stdin: strings.NewReader("by way of another"), Stdout: &echoed}))
	equal(t, echoed.String(), "by way of another")
	other.refused(failure(other.Apply(site.ctx, s, api.ApplyRequest{})), api.Forbidden, "--share-writable")

	endless := other.begin(site.ctx, s, bash("1", "echo started; sleep 1000"))
	holder.stop()
	contains(t, (<-endless).Content, "was interrupted")
	equal(t, must(other.Call(site.ctx, s, "1")).State, api.Interrupted)
	other.prints(s, "cat a.txt", "two\n")
}

func TestEventsAreThoseOfOnesOwnSessions(t *testing.T) {
	r := newSite(t, "rules: [{ask: Bash(deploy)}]").start()
	agent := r.asAgent("agent")
	r.open()
	s := agent.open()
	var types []string
	for event, err := range agent.Events(r.ctx, 0) {
		check(t, err)
		equal(t, event.Session, s)
		switch types = append(types, event.Type); event.Type {
		case "session.created":
			agent.do(s, bash("1", "deploy"))
		case "approval.pending":
			must(r.Deny(r.ctx, event.Approval, api.Denial{}))
			check(t, r.RemoveSession(r.ctx, s))
		}
		if event.Type == "session.removed" {
			break
		}
	}
	if inFleet() { // A front makes it, and a worker opens it.
		equal(t, types[1], "session.opened")
		types = slices.Delete(types, 1, 2)
	}
	equal(t, strings.Join(types, " "), "session.created call.started approval.pending call.postponed approval.denied session.removed")
}

func TestAnotherHolderIsNoWayRoundTheServer(t *testing.T) {
	site := newSite(t, "")
	holder := site.start()
	secret := must(holder.NewToken(site.ctx, api.NewToken{Name: "agent", Role: api.Agent})).Secret
	holder.Client = holder.client(secret)
	s := holder.open()

	site.limits.Lifetime = time.Hour
	brief := site.start().client(secret)
	site.refused(failure(brief.SetTerms(site.ctx, s, api.Terms{LifetimeMS: 2 * time.Hour.Milliseconds()})), api.Forbidden, "lifetime_ms")
	site.serving.Shares = nil
	strict := site.start().client(secret)
	site.refused(failure(strict.Do(site.ctx, s, bash("", "cat a.txt"), api.CallOptions{})), api.Forbidden, "--share")
}
