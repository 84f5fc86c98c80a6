package store

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openStore(t *testing.T, path string) *Store {
	s := must(Open(path))
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func withSession(t *testing.T) (s *Store, path string) {
	dir := t.TempDir() + "/a folder? #1%20"
	check(t, os.Mkdir(dir, 0o700))
	s = openStore(t, dir+"/server.db")
	check(t, s.AddSession(Session{Session: api.Session{ID: "s", Owner: "agent"}}))
	return s, dir + "/server.db"
}

// The file holds what version 1 stored, and never changes.
func TestVersion1OpensWhole(t *testing.T) {
	path := t.TempDir() + "/server.db"
	db := must(sql.Open("sqlite3", path))
	must(db.Exec(string(must(os.ReadFile("testdata/v1.sql")))))
	check(t, db.Close())

	s := openStore(t, path)
	session := must(s.Named("review"))[0]
	call := must(s.Call(session.ID, "1"))
	approval := must(s.Approvals("agent", "", supervisor.Granted))[0]
	got := fmt.Sprintln(session.Owner, session.Recipe.Asked.Workspace, session.Recipe.Confined, session.Recipe.Shares, session.CreatedAt.Year(),
		call.State, call.Result.Stdout.Text, must(s.Artifacts(session.ID))[0].Path, approval.Call.Script, approval.Scope,
		must(s.Token("cordon_example")).Role, must(s.Events(Sight{Owner: "agent"}, 0, 1))[0].Type)
	if want := "agent /srv/app true [{/srv/app true}] 2026 finished done out/x seq 2 session agent session.created\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if l := must(s.Leased(session.ID)); l.Secret != "secret" || l.Metadata["a"] != "b" || l.AtEnd != KeepMemory || !l.Due.Equal(l.EndAt) {
		t.Errorf("the lease is %+v", l.Lease)
	}
	d := must(s.Discussion("mnopqrstuvwx"))
	got = fmt.Sprintln(d.Artifact.Newest.Author, string(must(s.Content(d.Artifact.ID, 1)).Bytes), d.Threads[0].Waiting().Text, must(s.Trace(d.Artifact.ID, "t1c1"))[0].Stage)
	if want := "admin (person) hi Why probe\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANewerOrDamagedFileIsRefusedAndKept(t *testing.T) {
	s, path := withSession(t)
	check(t, exec(s.db, `PRAGMA user_version = 99`))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "format version 99") {
		t.Errorf("got %v", err)
	}
	path = t.TempDir() + "/server.db"
	text := strings.Repeat("no database\n", 500)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), path) || string(must(os.ReadFile(path))) != text {
		t.Errorf("got %v", err)
	}
}

func TestWhatAFullDiskRefusedIsStoredLaterAndFirst(t *testing.T) {
	s, path := withSession(t)
	check(t, s.BeginCall("s", "1", "Bash", "digest", nil))
	check(t, exec(s.db, `PRAGMA max_page_count = 1`)) // It is raised to what the file has.
	result := supervisor.Result{ID: "1", Status: supervisor.OK, Content: strings.Repeat("x", 100_000)}
	if err := s.EndCall("s", api.Finished, result, ""); !IsFull(err) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v", err)
	}
	if err := s.BeginCall("s", "2", "Bash", "digest", nil); !IsFull(err) {
		t.Errorf("another call began: %v", err)
	}
	check(t, exec(s.db, `PRAGMA max_page_count = 100000`))
	check(t, s.Settle())
	if call := must(s.Call("s", "1")); call.State != api.Finished || call.Result.Content != result.Content {
		t.Errorf("it is %s", call.State)
	}
}

func question(id string) api.ApprovalRecord {
	return api.ApprovalRecord{ID: id, Session: "s", State: supervisor.Pending, ExpiresAt: time.Now().Add(time.Hour)}
}

func grant(until time.Time) func(*api.ApprovalRecord) error {
	return func(a *api.ApprovalRecord) error {
		a.State, a.Scope, a.ExpiresAt = supervisor.Granted, supervisor.Once, until
		return nil
	}
}

func TestOneOfManyConnectionsGetsASingleGrantAndTheSession(t *testing.T) {
	s, path := withSession(t)
	must(s.Ask("digest", question("first")))
	must(s.Answer("first", grant(time.Now().Add(time.Hour))))
	var granted, claimed atomic.Int32
	var racing sync.WaitGroup
	for i := range 8 {
		racing.Go(func() {
			other, name := openStore(t, path), fmt.Sprint(i)
			if must(other.Ask("digest", question(name))).State == supervisor.Granted {
				granted.Add(1)
			}
			if must(other.Claim("s", name)).Holder == name {
				claimed.Add(1)
			}
		})
	}
	racing.Wait()
	if pending := must(s.Approvals("", "s", supervisor.Pending)); granted.Load() != 1 || claimed.Load() != 1 || len(pending) != 1 {
		t.Errorf("%d were granted, %d hold the session, and %d are pending", granted.Load(), claimed.Load(), len(pending))
	}
}

func TestAGrantThatLayUnusedExpires(t *testing.T) {
	s, _ := withSession(t)
	must(s.Ask("digest", question("first")))
	must(s.Answer("first", grant(time.Now().Add(-time.Second))))
	if listed := must(s.Approval("first")); listed.State != supervisor.Expired {
		t.Errorf("it shows as %s", listed.State)
	}
	if a := must(s.Ask("digest", question("second"))); a.State != supervisor.Expired {
		t.Errorf("got %+v", a)
	}
}

func TestPendingApprovalsAreBounded(t *testing.T) {
	s, _ := withSession(t)
	for i := range maxPending {
		must(s.Ask(fmt.Sprint(i), question(fmt.Sprint(i))))
	}
	if _, err := s.Ask("more", question("more")); !errors.Is(err, ErrTooMany) {
		t.Errorf("got %v", err)
	}
}

func TestLargeApprovalsAndResultsAreBounded(t *testing.T) {
	s, _ := withSession(t)
	large := question("")
	large.Input = []byte(`"` + strings.Repeat("<", maxApprovalBytes/4) + `"`)
	for i := range 5 {
		large.ID = fmt.Sprint(i)
		if _, err := s.Ask(large.ID, large); (i == 4) != errors.Is(err, ErrTooMany) {
			t.Fatalf("approval %d gave %v", i, err)
		}
	}
	if list := must(s.Approvals("", "", "")); len(list) != 4 || list[0].Input != nil {
		t.Errorf("%d are listed", len(list))
	}
	huge := supervisor.Result{ID: "1", Status: supervisor.OK, Content: strings.Repeat("x", maxDocument)}
	check(t, errors.Join(s.BeginCall("s", "1", "Bash", "digest", nil), s.EndCall("s", api.Finished, huge, "")))
	if call := must(s.Call("s", "1")); call.State != api.Finished || call.Result != nil {
		t.Errorf("the call is %s", call.State)
	}
}

func TestAnOldCallLosesItsResultAndKeepsItsID(t *testing.T) {
	s, _ := withSession(t)
	run := func(id string) {
		check(t, errors.Join(s.BeginCall("s", id, "Bash", "digest", nil), s.EndCall("s", api.Finished, supervisor.Result{ID: id, Status: supervisor.OK}, "")))
	}
	run("first")
	run("second")
	check(t, exec(s.db, `INSERT INTO calls (session, seq) VALUES ('s', ?)`, KeptResults))
	run("last")
	if must(s.Call("s", "first")).Result != nil || must(s.Call("s", "second")).Result == nil {
		t.Error("the wrong results were dropped")
	}
	if err := s.BeginCall("s", "first", "Bash", "digest", nil); !errors.Is(err, ErrTaken) {
		t.Errorf("got %v", err)
	}
}
