package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/policy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openIn(t testing.TB, dir string) *Log {
	t.Helper()
	l, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close()) })
	return l
}

func bash(session, script string) Record {
	return Record{Session: session, Policy: "0123abcd", Ref: NewRef(), Call: &Call{
		Input:    policy.Call{Tool: "Bash", Script: script, Dir: "/workspace"},
		Decision: policy.Decision{Action: policy.Allow, Rule: "default", Reason: "No rule matches.", Tier: "namespace", Limits: policy.Default().Limits},
	}}
}

func resultOf(call Record, status string) Record {
	return Record{Session: call.Session, Ref: call.Ref, Result: &Result{Tool: "Bash", Status: status}}
}

func fill(t testing.TB, l *Log, n int) {
	t.Helper()
	for i := range n {
		must(t, l.Append(bash("s", fmt.Sprint("echo ", i+1))))
	}
}

func read(t testing.TB, l *Log, f Filter) (entries []Entry) {
	t.Helper()
	for e, err := range l.Records(f) {
		must(t, err)
		entries = append(entries, e)
	}
	return entries
}

func whole(t testing.TB, l *Log, kept ...Head) Report {
	t.Helper()
	report, err := l.Verify(kept...)
	must(t, err)
	if len(report.Problems) > 0 {
		t.Fatalf("the chain is broken: %q", report.Problems)
	}
	return report
}

// sql changes the file as another program would.
func sql(t testing.TB, dir, statements string) {
	t.Helper()
	must(t, touch(filepath.Join(dir, fileName)))
	db, err := connect(filepath.Join(dir, fileName), lockWait)
	must(t, err)
	must(t, errors.Join(db.conn.Exec(statements), db.close()))
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestEveryKindComesBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	l := openIn(t, dir)
	call := bash("s", "make <a >b && echo 'é\x00\u2028'")
	call.Call.Original = &policy.Call{Tool: "Bash", Args: []string{"make", ""}}
	records := []Record{
		call,
		{Session: "s", Ref: call.Ref, CallID: "7", Result: &Result{Tool: "Bash", Status: "ok", ExitCode: new(0), WallMS: 3}},
		{Approval: &Approval{Outcome: "granted", Scope: "once"}},
		{Connection: &Connection{Host: "example.com", Port: 443, Action: policy.Deny}},
		{Apply: &Apply{Workspace: "/w", Added: 1, Paths: []string{"a"}}},
		{PolicyChange: &PolicyChange{File: "/p.yaml", Old: "a", New: "b"}},
		{SessionEvent: &Session{Event: "opened"}},
	}
	for _, r := range records {
		must(t, l.Append(r))
	}
	must(t, l.Close())
	wantError(t, l.Append(call), "closed")

	l = openIn(t, dir)
	got := read(t, l, Filter{})
	for i, kind := range []Kind{KindCall, KindResult, KindApproval, KindConnection, KindApply, KindPolicy, KindSession} {
		want := records[i]
		want.Seq, want.Kind, want.Time = int64(i+1), kind, got[i].Time
		if !reflect.DeepEqual(got[i].Record, want) || want.Time.IsZero() {
			t.Errorf("got %s, want %+v", got[i].body, want)
		}
	}
	whole(t, l)
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		if info, _ := file.Info(); info.Mode() != 0o600 || len(files) != 3 {
			t.Errorf("%s, one of %d files, has mode %v", file.Name(), len(files), info.Mode())
		}
	}
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	l := openIn(t, t.TempDir())
	wantError(t, l.Append(Record{}), "has 0")
	wantError(t, l.Append(Record{Apply: &Apply{}, Approval: &Approval{}}), "has 2")
	wantError(t, l.Append(Record{Result: &Result{}}), "NewRef")
}

func TestSecretsNeverReachTheDisk(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	l.Mask("dummy-known-value")
	build := func() Record {
		r := bash("s", "login --password 'dummy-one dummy-two'; echo xdummy-known-valuex")
		r.Ref, r.CallID = "ref", "dummy-known-value"
		r.Call.Original = &policy.Call{Tool: "Bash", Args: []string{"login", "--token", "dummy-argument"}}
		r.Call.Decision.Reason = "It runs login --password dummy-one dummy-two."
		r.Call.Decision.Parts = []policy.Part{{Text: "echo xdummy-known-v…"}, {Text: "dummy-argument"}}
		return r
	}
	r := build()
	must(t, l.Append(r))
	must(t, l.Append(Record{Apply: &Apply{Held: []string{"dummy-known-value"}, Error: strings.Repeat("x", maxText-10) + "dummy-known-value"}}))
	if !reflect.DeepEqual(r, build()) {
		t.Errorf("Append changed the caller's record: %+v", r.Call)
	}
	for _, name := range []string{fileName, fileName + "-wal"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		if i := bytes.Index(data, []byte("dummy")); i >= 0 {
			t.Errorf("%s holds %q", name, data[i:i+20])
		}
	}
	want := []string{"call_id", "call.input.script", "call.original.args", "call.decision.reason", "call.decision.parts.text"}
	if got := read(t, l, Filter{})[0].Masked; !slices.Equal(got, want) {
		t.Errorf("masked: %q, want %q", got, want)
	}
}

func TestWhatIsAlteredIsMarked(t *testing.T) {
	l := openIn(t, t.TempDir())
	many := bash("s", "")
	many.Call.Input.Args = make([]string, 2*maxInput)
	for _, r := range []Record{
		bash("s", strings.Repeat("x", maxInput-100)), bash("s", "x"+strings.Repeat("é", maxInput)), bash("s", "cat \xff"), many,
		{Apply: &Apply{Paths: make([]string, 1000)}},
	} {
		must(t, l.Append(r))
	}
	got := read(t, l, Filter{})
	if e := got[0]; e.Cut != nil || len(e.Call.Input.Script) != maxInput-100 {
		t.Errorf("a script within the bound: %d bytes, cut %q", len(e.Call.Input.Script), e.Cut)
	}
	if e := got[1]; !slices.Contains(e.Cut, "call.input.script") || len(e.Call.Input.Script) > maxInput || !strings.HasSuffix(e.Call.Input.Script, "é") {
		t.Errorf("a long script: %d bytes, cut %q", len(e.Call.Input.Script), e.Cut)
	}
	if e := got[2]; !slices.Equal(e.NotUTF8, []string{"call.input.script"}) || e.Call.Input.Script != "cat \uFFFD" {
		t.Errorf("bytes that are not UTF-8: %s", e.body)
	}
	if e := got[3]; !slices.Contains(e.Cut, "call.input.args") || len(e.Call.Input.Args) > maxInput {
		t.Errorf("many arguments: %d, cut %q", len(e.Call.Input.Args), e.Cut)
	}
	if e := got[4]; !slices.Equal(e.Cut, []string{"apply.paths"}) || len(e.Apply.Paths) != maxItems {
		t.Errorf("many paths: %s", e.body)
	}
}

func TestFilters(t *testing.T) {
	l := openIn(t, t.TempDir())
	first, second, lost := bash("a", `echo "100%"`), bash("a", "make Test"), bash("b", "sleep 9")
	first.Time = time.Now().Add(-time.Hour)
	lost.Call.Decision.Action = policy.Ask
	malformed := Record{Session: "b", Ref: NewRef(), Result: &Result{Tool: "Nope", Status: "error"}}
	for _, r := range []Record{first, second, resultOf(second, "failed"), resultOf(first, "ok"), lost, malformed} {
		must(t, l.Append(r))
	}
	for _, c := range []struct {
		filter Filter
		want   []int64
	}{
		{Filter{Join: true}, []int64{1, 2, 5, 6}},
		{Filter{Join: true, Status: "ok"}, []int64{1}},
		{Filter{Join: true, Status: "error"}, []int64{6}},
		{Filter{Join: true, Status: NoResult}, []int64{5}},
		{Filter{Status: "ok"}, []int64{4}},
		{Filter{Session: "b", Newest: true}, []int64{6, 5}},
		{Filter{Kind: KindCall, Since: time.Now().Add(-30 * time.Minute)}, []int64{2, 5}},
		{Filter{Ref: first.Ref}, []int64{1, 4}},
		{Filter{Action: "ask"}, []int64{5}},
		{Filter{Tool: "Nope"}, []int64{6}},
		{Filter{After: 2, Before: 4}, []int64{3}},
		{Filter{Text: "%"}, []int64{1}},
		{Filter{Text: `echo "1`}, []int64{1}},
		{Filter{Text: "MAKE t"}, []int64{2}},
		{Filter{Text: "') OR 1 --"}, nil},
	} {
		var got []int64
		for _, e := range read(t, l, c.filter) {
			got = append(got, e.Seq)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.filter, got, c.want)
		}
	}
	if got := read(t, l, Filter{Join: true}); got[0].Result.Status != "ok" || got[1].Result.Status != "failed" || got[2].Result != nil {
		t.Errorf("calls got the wrong results: %+v", got)
	}

	fill(t, l, batchSize+1)
	for _, newest := range []bool{false, true} {
		if got := read(t, l, Filter{Session: "s", Newest: newest}); len(got) != batchSize+1 {
			t.Errorf("read %d records over two batches", len(got))
		}
	}
}

func TestRetentionByAge(t *testing.T) {
	l := openIn(t, t.TempDir())
	const old = pruneMost + 2*pruneEvery
	for range old {
		r := bash("s", "true")
		r.Time = time.Now().Add(-48 * time.Hour)
		must(t, l.Append(r))
	}
	l.Retain(24*time.Hour, 0)
	kept := whole(t, l).Head
	fill(t, l, pruneEvery)
	if report := whole(t, l); report.First != pruneMost+1 {
		t.Errorf("after one round the log starts at %d", report.First)
	}
	fill(t, l, 2*pruneEvery)
	if report := whole(t, l, kept); report.First != old+1 || report.Records != 3*pruneEvery {
		t.Errorf("in the end: %+v", report)
	}
}

func TestRetentionBySize(t *testing.T) {
	l := openIn(t, t.TempDir())
	const limit = 100 << 10
	l.Retain(0, limit)
	fill(t, l, 12*pruneEvery)
	used, err := l.db.usedBytes()
	must(t, err)
	if report := whole(t, l); report.First == 1 || report.Records < 100 || used > limit*11/10 {
		t.Errorf("%d bytes in use: %+v", used, report)
	}
}

func TestShortRunsKeepTheWALSmall(t *testing.T) {
	dir := t.TempDir()
	for range 60 {
		l := openIn(t, dir)
		fill(t, l, 1)
		must(t, l.Close())
		if info, err := os.Stat(l.path + "-wal"); err != nil || info.Size() > walAtOpen+32<<10 {
			t.Fatalf("the write-ahead log: %+v, %v", info, err)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, length := range []int{0, 100_000} {
		b.Run(fmt.Sprint("after=", length), func(b *testing.B) {
			l := openIn(b, b.TempDir())
			fill(b, l, length)
			for b.Loop() {
				must(b, l.Append(bash("s", "go test ./... 2>&1 | tail -n 20")))
			}
		})
	}
}

// BenchmarkOpen does what one "cordon run" does.
func BenchmarkOpen(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		l, err := Open(dir)
		must(b, err)
		call := bash(string(NewRef()), "true")
		must(b, errors.Join(l.Append(Record{Session: call.Session, SessionEvent: &Session{Event: "opened"}}),
			l.Append(call), l.Append(resultOf(call, "ok")), l.Close()))
	}
}
