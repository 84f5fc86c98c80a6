package supervisor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// another returns a second Supervisor with the same home.
func another(t *testing.T, home string, backends ...sandbox.Backend) *Supervisor {
	t.Helper()
	sup, err := New(Config{Home: home, Backends: backends})
	must(t, err)
	sup.ceiling = ""
	t.Cleanup(func() { must(t, sup.Close()) })
	return sup
}

func reopen(t *testing.T, sup *Supervisor, id string, o SessionOptions) *Session {
	t.Helper()
	s, err := sup.Reopen(t.Context(), id, o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func wantIs(t *testing.T, err, class error) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got %v, want %v", err, class)
	}
}

func wantSaid(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func wantChanged(t *testing.T, s *Session, want ...string) {
	t.Helper()
	changes, err := s.Changes()
	must(t, err)
	var got []string
	for _, c := range changes {
		got = append(got, string(c.Kind)+" "+c.Path)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the changes %q, want %q", got, want)
	}
}

func eventsOf(t *testing.T, s *Session) string {
	t.Helper()
	var events []string
	for _, e := range records(t, s, audit.Filter{Kind: audit.KindSession, Session: s.ID()}) {
		events = append(events, e.SessionEvent.Event)
	}
	return strings.Join(events, " ")
}

func TestASuspendedSessionGoesOn(t *testing.T) {
	o := SessionOptions{Keep: true, Workspace: project(t, map[string]string{"a": "a\n", "b": "b\n"})}
	s := open(t, o)
	sup, id := s.sup, s.ID()
	expect(t, sh(t, s, "echo 1 > a; echo home > ~/h; mkdir $'d\\xff'; cd d*; sleep 300 &"), OK, "")
	_, err := sup.Reopen(t.Context(), id, o)
	wantIs(t, err, ErrInUse)
	wantIs(t, sup.Discard(id), ErrInUse)
	must(t, s.SetMode(t.Context(), policy.Plan))
	must(t, errors.Join(s.Suspend(), s.Suspend(), s.Close()))
	expect(t, sh(t, s, "true"), Error, "closed")
	must(t, os.WriteFile(o.Workspace+"/b", []byte("host\n"), 0o644))

	// Without a tier to run in, all but calls work.
	s = reopen(t, another(t, sup.Home()), id, o)
	wantChanged(t, s, "modified a")
	_, err = s.Checkpoint(t.Context(), "asleep")
	must(t, err)
	_, err = s.Apply(vfs.ApplyOptions{})
	must(t, errors.Join(err, s.Suspend()))

	s = reopen(t, sup, id, o)
	wantChanged(t, s)
	r := sh(t, s, "cat ../a ~/h; pwd | grep -ac $'d\\xff'")
	if expect(t, r, OK, "1\nhome\n1\n[The sandbox was started again for a change of mode"); !slices.Equal(r.Notes[1:], []string{reopenedNote}) {
		t.Errorf("got the notes %q", r.Notes)
	}
	expect(t, do(t, s, "Write", `{"file_path": "g", "content": ""}`), Denied, "plan mode")
	must(t, s.SetMode(t.Context(), ""))
	expect(t, sh(t, s, "echo 2 | tee ../a > ../b"), OK, "")
	_, err = s.Apply(vfs.ApplyOptions{})
	if conflict, ok := errors.AsType[*vfs.ConflictError](err); !ok || !slices.Equal(conflict.Paths, []string{"b"}) {
		t.Errorf("got %v, want a conflict on b alone", err)
	}
	if got := eventsOf(t, s); got != "opened mode suspended reopened checkpoint suspended reopened mode" {
		t.Errorf("the log has %q", got)
	}

	must(t, s.Suspend())
	if ids, err := sup.Kept(); err != nil || !slices.Equal(ids, []string{id}) {
		t.Errorf("kept are %q, %v", ids, err)
	}
	must(t, sup.Discard(id))
	for _, id := range []string{id, "", "..", "../kept/" + id} {
		_, err = sup.Reopen(t.Context(), id, o)
		wantIs(t, err, ErrNoSession)
		wantIs(t, sup.Discard(id), ErrNoSession)
	}
	for _, folder := range []string{"/kept", "/sessions"} {
		if left, _ := os.ReadDir(sup.Home() + folder); len(left) > 0 {
			t.Errorf("%v is left in %s", left, folder)
		}
	}
	wantSaid(t, open(t, SessionOptions{}).Suspend(), "Keep")
}

// holdSession is the process that TestAKeptSessionOutlivesAKill kills.
func holdSession(t *testing.T, home string) {
	s, err := another(t, home, namespace.New(namespace.Options{})).NewSession(context.Background(), SessionOptions{Keep: true})
	must(t, err)
	expect(t, sh(t, s, "mkdir d; cd d; echo one > f"), OK, "")
	_, err = s.Checkpoint(t.Context(), "one")
	must(t, err)
	expect(t, sh(t, s, "echo two > f; sleep 300 &"), OK, "")
	fmt.Println(s.ID())
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestAKeptSessionOutlivesAKill(t *testing.T) {
	if home := os.Getenv("CORDON_TEST_HOLD"); home != "" {
		holdSession(t, home)
		return
	}
	sup := open(t, SessionOptions{}).sup
	holder := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), "CORDON_TEST_HOLD="+sup.Home())
	_, errIn := holder.StdinPipe()
	out, err := holder.StdoutPipe()
	must(t, errors.Join(errIn, err, holder.Start()))
	id, _ := bufio.NewReader(out).ReadString('\n')
	id = strings.TrimSpace(id)
	_, err = sup.Reopen(t.Context(), id, SessionOptions{})
	must(t, holder.Process.Kill())
	_ = holder.Wait()
	wantIs(t, err, ErrInUse)
	cgroups, _ := os.ReadFile(sup.Home() + "/kept/" + id + "/cgroups")

	// The new one's sweep runs meanwhile.
	s := reopen(t, another(t, sup.Home(), sup.backends...), id, SessionOptions{})
	for dir := range strings.FieldsSeq(string(cgroups)) {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
	expect(t, sh(t, s, "cat f"), OK, "two\n[The session was suspended")
	must(t, s.Rollback(t.Context(), "one"))
	expect(t, sh(t, s, "cat f"), OK, "one\n")
}

func TestReopenLosesNothingWhenItFails(t *testing.T) {
	o := SessionOptions{Keep: true, Workspace: project(t, nil)}
	s := open(t, o)
	expect(t, sh(t, s, "touch f"), OK, "")
	must(t, s.Suspend())
	fails := func(o SessionOptions, text string) {
		t.Helper()
		_, err := s.sup.Reopen(t.Context(), s.ID(), o)
		wantSaid(t, err, text)
	}
	fails(SessionOptions{Shares: []string{t.TempDir()}}, ErrNotShared.Error())
	fails(SessionOptions{PolicyFile: "/no/such"}, "/no/such")
	away := t.TempDir() + "/away"
	must(t, os.Rename(o.Workspace, away))
	fails(o, "is gone")
	must(t, os.Mkdir(o.Workspace, 0o755))
	fails(o, "was replaced")
	must(t, errors.Join(os.Remove(o.Workspace), os.Rename(away, o.Workspace)))
	for file, newer := range map[string]string{"/session.json": `{"version": 2, "mode": []}`, "/saved/workspace": "cordon-workspace 2\n"} {
		good, err := os.ReadFile(s.dir.Path + file)
		must(t, errors.Join(err, os.WriteFile(s.dir.Path+file, []byte(newer), 0o600)))
		fails(o, "newer version")
		must(t, os.WriteFile(s.dir.Path+file, good[:len(good)-1], 0o600))
		fails(o, "damaged")
		must(t, os.WriteFile(s.dir.Path+file, good, 0o600))
	}
	wantChanged(t, reopen(t, s.sup, s.ID(), o), "added f")
}

// posing is the namespace tier under a stronger one's name.
type posing struct{ sandbox.Backend }

func (posing) Tier() sandbox.Tier { return sandbox.Container }

func TestNothingLeadsBackToAWeakerTier(t *testing.T) {
	o := SessionOptions{Keep: true, PolicyFile: save(t, "", "rules: [{allow: Bash(id), tier: container}]")}
	s := open(t, o)
	sup := s.sup
	<-sup.swept
	sup.backends = append(sup.backends, posing{sup.backends[0]})
	_, err := s.Checkpoint(t.Context(), "weak")
	must(t, err)
	expect(t, sh(t, s, "id"), OK, "")
	stays := func(s *Session) {
		t.Helper()
		if before, r := s.Tier(), sh(t, s, "true"); before != sandbox.Container || r.Tier != sandbox.Container {
			t.Errorf("the tier is %q, and the call ran in %q", before, r.Tier)
		}
	}
	must(t, s.Rollback(t.Context(), "weak"))
	stays(s)
	child := fork(t, s, "weak", SessionOptions{Keep: true})
	must(t, errors.Join(s.Suspend(), child.Suspend()))
	stays(reopen(t, sup, child.ID(), SessionOptions{}))
	expect(t, sh(t, reopen(t, another(t, sup.Home(), sup.backends[0]), s.ID(), o), "true"), Error, `no tier "container"`)
}

func TestBusy(t *testing.T) {
	s := open(t, SessionOptions{})
	want := func(busy bool, when string) {
		t.Helper()
		if s.Busy() != busy {
			t.Errorf("%s: Busy is %v", when, !busy)
		}
	}
	f, err := s.Forward(0, 8000)
	must(t, err)
	defer f.Close()
	expect(t, sh(t, s, `python3 -c 'import os, socket, time; s = socket.create_server(("127.0.0.1", 8000)); os.fork() or time.sleep(300)'`), OK, "")
	want(false, "while only listening")
	conn, err := s.Dial(t.Context(), 8000)
	must(t, err)
	want(true, "with a connection")
	conn.Close()
	want(false, "after it")
	expect(t, do(t, s, "Bash", `{"command": "sleep 300", "run_in_background": true}`), OK, "")
	want(true, "with a job")
	conn, err = s.Dial(t.Context(), 8000)
	must(t, errors.Join(err, s.Close()))
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("a connection outlived its session")
	}
	want(false, "when closed")
}
