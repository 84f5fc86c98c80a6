package auditcmd

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// A fixture is a log, and the commands that read it.
type fixture struct {
	*testing.T
	dir string
	log *audit.Log
	// recorder decides the calls that are recorded, and ceiling is the system's policy.
	recorder *policy.Classifier
	ceiling  *policy.Policy
	status   int
}

func newFixture(t *testing.T, recordedUnder string) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	p, err := policy.Load(f.file("version: 1\n" + recordedUnder))
	f.must(err)
	f.recorder, err = policy.NewClassifier(p)
	f.must(err)
	f.log, err = f.open()
	f.must(err)
	exit = func(status int) { f.status = status }
	findPolicy = func(file string) (policy.Policy, *policy.Policy, error) {
		if file == "" {
			return p, f.ceiling, nil
		}
		named, err := policy.Load(file)
		return named, f.ceiling, err
	}
	t.Cleanup(func() {
		exit, findPolicy = os.Exit, policy.Find
		f.must(f.log.Close())
	})
	return f
}

func (f *fixture) open() (*audit.Log, error) { return audit.Open(f.dir) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) file(content string) string {
	path := filepath.Join(f.TempDir(), "file.yaml")
	f.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (f *fixture) call(session, script string, change ...func(*audit.Record)) audit.Record {
	input := policy.Call{Tool: "Bash", Script: script}
	r := audit.Record{Session: session, Ref: audit.NewRef(), Call: &audit.Call{Input: input, Decision: f.recorder.Decide(input)}}
	for _, change := range change {
		change(&r)
	}
	f.must(f.log.Append(r))
	return r
}

func (f *fixture) end(call audit.Record, status string, code int) {
	f.must(f.log.Append(audit.Record{Session: call.Session, Ref: call.Ref, Result: &audit.Result{Tool: "Bash", Status: status, ExitCode: &code}}))
}

func (f *fixture) connect(call audit.Record, host string, port int) {
	v := f.recorder.DecideHost(host, port, call.Call.Decision.Grants...)
	f.must(f.log.Append(audit.Record{Session: call.Session, Ref: call.Ref,
		Connection: &audit.Connection{Host: host, Port: port, Action: policy.Action(v.Action), Rule: v.Rule}}))
}

func (f *fixture) execute(ctx context.Context, out io.Writer, args ...string) error {
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Command(f.open), Replay(f.open), Suggest(f.open))
	root.SetOut(out)
	root.SetErr(out)
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

// want runs a command, and matches its output, or its error, against a pattern in
// which a blank stands for any number of them.
func (f *fixture) want(status int, pattern string, args ...string) string {
	f.Helper()
	var out strings.Builder
	f.status = 0
	if err := f.execute(f.Context(), &out, args...); err != nil {
		f.status = 125
		out.WriteString(err.Error())
	}
	if f.status != status || !regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +")).MatchString(out.String()) {
		f.Errorf("%q: status %d, and\n%s\nwant %d, and\n%s", args, f.status, out.String(), status, pattern)
	}
	return out.String()
}

func TestList(t *testing.T) {
	f := newFixture(t, "rules: [{deny: Bash(git push *)}]")
	f.want(0, `^No record matches`, "audit", "ls")
	f.end(f.call("one1", "make", func(r *audit.Record) { r.Time = time.Now().Add(-3 * time.Hour) }), "failed", 2)
	f.end(f.call("one2", "git push"), "denied", 0)
	f.call("two", "sleep 9")

	f.want(0, `^SEQ .*\n1 .* one1 call allow failed \(2\) Bash\(make\)\n3 .* deny denied Bash\(git push\)\n5 .* no_result Bash\(sleep 9\)\n$`, "audit", "ls")
	f.want(0, `^SEQ .*\n5 .*\nThese are the last 1`, "audit", "ls", "-n", "1")
	f.want(0, `^SEQ .*\n3 .*\n5 .*\n$`, "audit", "ls", "--since", "2h", "-n", "0")
	f.want(0, `^SEQ .*\n3 .*\n$`, "audit", "ls", "--action", "deny")
	f.want(0, `^SEQ .*\n3 .*\n$`, "audit", "ls", "GIT", "push")
	f.want(0, `^SEQ .*\n2 .*\n4 .*\n$`, "audit", "ls", "--kind", "result")
	f.want(0, `^SEQ .*\n5 .*\n$`, "audit", "ls", "--session", "t")
	f.want(0, `^SEQ .*\n5 .*\n$`, "audit", "ls", "--session", "last")
	f.want(0, `^\{"seq":1,.*"script":"make".*"exit_code":2.*\n$`, "audit", "ls", "--status", "failed", "--json")
	f.want(0, `(?s)^seq 3\n.*call.decision.rule Bash\(git push \*\)\n.*\n\nseq 4\n.*result.status denied`, "audit", "show", "4")
	f.want(0, `^SEQ .*\n4 .* result .*\n5 .* call allow - .*\n$`, "audit", "tail", "-n", "2")

	f.want(125, `none of allow, ask, deny`, "audit", "ls", "--action", "denied")
	f.want(125, `give more of the id`, "audit", "ls", "--session", "one")
	f.want(125, `no recorded session`, "audit", "ls", "--session", "%")
	f.want(125, `neither a duration`, "audit", "ls", "--since", "soon")
	f.want(125, `there is no record 9`, "audit", "show", "9")
	f.want(125, `not a record's number`, "audit", "show", "x")
}

func TestStoredTextCannotSteerATerminal(t *testing.T) {
	f := newFixture(t, "")
	const hostile = "a\x1b[2J\r\u009b\u202e\U000e0041\nseq 7"
	f.connect(f.call("s", hostile, func(r *audit.Record) { r.CallID = hostile }), hostile, 1)
	draft := f.file("version: 1\ndefault: deny")
	for _, args := range [][]string{
		{"audit", "ls"}, {"audit", "ls", "--json"}, {"audit", "show", "1"}, {"audit", "tail"}, {"audit", "export", "--csv"}, {"replay", draft}, {"suggest"},
	} {
		if out := f.want(0, `\[2J`, args...); strings.ContainsAny(out, "\x1b\r\u009b\u202e\U000e0041") || strings.Contains(out, "\nseq 7") {
			t.Errorf("%q printed %q", args, out)
		}
	}
	var r audit.Record
	f.must(json.Unmarshal([]byte(f.want(0, "", "audit", "ls", "--json", "--kind", "call")), &r))
	if r.Call.Input.Script != hostile {
		t.Errorf("JSON gave back %q", r.Call.Input.Script)
	}
}

func TestFollow(t *testing.T) {
	f := newFixture(t, "")
	f.call("s", "echo old")
	ctx, stop := context.WithCancel(t.Context())
	r, w := io.Pipe()
	go func() { w.CloseWithError(f.execute(ctx, w, "audit", "tail", "-f", "--json", "echo")) }()
	lines := bufio.NewScanner(r)
	if !lines.Scan() || !strings.Contains(lines.Text(), "echo old") {
		t.Fatalf("first: %q, %v", lines.Text(), lines.Err())
	}
	f.call("s", "true")
	f.call("s", "echo new")
	if !lines.Scan() || !strings.Contains(lines.Text(), "echo new") {
		t.Fatalf("then: %q, %v", lines.Text(), lines.Err())
	}
	if stop(); lines.Scan() || lines.Err() != nil {
		t.Errorf("last: %q, %v", lines.Text(), lines.Err())
	}
}

func TestExportAndVerify(t *testing.T) {
	f := newFixture(t, "")
	f.want(0, `no records`, "audit", "verify")
	for _, ago := range []time.Duration{9, 1, 9, 0} {
		f.call("s", "echo marker", func(r *audit.Record) { r.Time = time.Now().Add(-ago * time.Hour) })
	}
	_, head, _ := strings.Cut(f.want(0, `whole: 4 records, from 1 to 4.\nhead 4:\w{64}\n$`, "audit", "verify"), "head ")
	f.want(0, `"ok":true`, "audit", "verify", "--json", "--head", head)
	f.want(1, `tail was cut`, "audit", "verify", "--head", "9"+head)
	f.want(125, `not a head`, "audit", "verify", "--head", "4")

	exported := f.want(0, "", "audit", "export", "--since", "2h")
	f.want(0, `from 2 to 4`, "audit", "verify", "--head", head, f.file(exported))
	f.want(1, `record 2 was changed`, "audit", "verify", f.file(strings.Replace(exported, "marker", "market", 1)))

	f.must(f.log.Close())
	path := filepath.Join(f.dir, "audit.db")
	f.must(os.Remove(path + "-wal"))
	f.must(os.WriteFile(path, bytes.Repeat([]byte("text"), 1000), 0o600))
	f.want(1, `audit.db: it is damaged`, "audit", "verify")
}

func TestCSVHoldsNoFormula(t *testing.T) {
	f := newFixture(t, "")
	for _, tool := range []string{"=1+1", " @A1", "-1", "+1"} {
		f.must(f.log.Append(audit.Record{Ref: audit.NewRef(), Result: &audit.Result{Tool: tool, Status: "error"}}))
	}
	rows, err := csv.NewReader(strings.NewReader(f.want(0, "^seq,", "audit", "export", "--csv"))).ReadAll()
	if err != nil || len(rows) != 5 {
		t.Fatalf("%q, %v", rows, err)
	}
	for _, row := range rows[1:] {
		if what := row[len(row)-1]; what[0] != '\'' {
			t.Errorf("a cell is %q", what)
		}
	}
}
