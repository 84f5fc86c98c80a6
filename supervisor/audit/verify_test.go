package audit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func wantProblems(t *testing.T, report Report, err error, want ...string) {
	t.Helper()
	must(t, err)
	if !slices.EqualFunc(report.Problems, want, strings.Contains) {
		t.Errorf("got %q, want %q", report.Problems, want)
	}
}

func TestVerifyNamesTheDamage(t *testing.T) {
	const copyOf2 = `, time, kind, session, ref, tool, action, status, prev, hash, body FROM records WHERE seq = 2`
	cases := map[string][]string{
		`UPDATE records SET body = replace(body, 'echo', 'true') WHERE seq = 3`: {"record 3 was changed"},
		`UPDATE records SET hash = zeroblob(32) WHERE seq = 3`:                  {"record 3 was changed"},
		`UPDATE records SET prev = NULL WHERE seq = 5`:                          {"record 5 was changed"},
		`UPDATE records SET session = CAST(session AS BLOB) WHERE seq = 3`:      {"record 3 was changed"},
		`DELETE FROM records WHERE seq IN (2, 3)`:                               {"records 2 to 3 were removed"},
		`DELETE FROM records WHERE seq = 1`:                                     {"record 1 was removed"},
		`DELETE FROM records WHERE seq = 5`:                                     {"record 5 was removed from the end"},
		`DELETE FROM records`:                                                   {"records 1 to 5 were removed from the end"},
		`INSERT INTO records SELECT 0` + copyOf2:                                {"record 0 was inserted"},
		`INSERT INTO records SELECT 6` + copyOf2:                                {"record 6 was moved or copied", "record 6 was inserted at the end"},
		`UPDATE chain SET head_hash = zeroblob(32)`:                             {"record 5 was replaced"},
		`DELETE FROM chain`:                                                     {"it is damaged"},
		`DROP TABLE records`:                                                    {"it is damaged"},
		`UPDATE records SET seq = -seq WHERE seq IN (2, 3); UPDATE records SET seq = 5 + seq WHERE seq < 0`: {"record 2 was moved", "record 3 was moved"},
	}
	for _, column := range []string{"time", "kind", "session", "ref", "tool", "action", "status"} {
		cases[fmt.Sprintf(`UPDATE records SET %s = 1 WHERE seq = 4`, column)] = []string{"record 4 was changed"}
	}
	for damage, want := range cases {
		t.Run(want[0], func(t *testing.T) {
			dir := t.TempDir()
			l := openIn(t, dir)
			fill(t, l, 5)
			sql(t, dir, damage)
			report, err := l.Verify()
			wantProblems(t, report, err, want...)
		})
	}
}

func TestVerifyFindsARecordThatWasHashedAgain(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	fill(t, l, 3)
	e := read(t, l, Filter{})[1]
	body := bytes.Replace(e.body, []byte("echo"), []byte("true"), 1)
	sql(t, dir, fmt.Sprintf(`UPDATE records SET body = '%s', hash = x'%s' WHERE seq = 2`, body, e.Prev.next(body)))
	report, err := l.Verify()
	wantProblems(t, report, err, "record 3 does not follow from 2")
}

func TestWritingOnDoesNotHealACutTail(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	fill(t, l, 3)
	sql(t, dir, `DELETE FROM records WHERE seq = 3`)
	fill(t, l, 1)
	report, err := l.Verify()
	wantProblems(t, report, err, "record 3 was removed")
}

func TestAKeptHeadCatchesACarefulForger(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	fill(t, l, 3)
	kept, err := ParseHead(whole(t, l).Head.String() + "\n")
	must(t, err)
	whole(t, l, kept)

	sql(t, dir, `DELETE FROM records WHERE seq = 3; UPDATE chain SET head = 2, head_hash = (SELECT hash FROM records WHERE seq = 2)`)
	whole(t, l)
	report, err := l.Verify(kept)
	wantProblems(t, report, err, "its tail was cut")

	fill(t, l, 3)
	report, err = l.Verify(kept)
	wantProblems(t, report, err, "record 3 does not have the hash that was kept")

	sql(t, dir, `UPDATE chain SET anchor = 4, anchor_hash = (SELECT hash FROM records WHERE seq = 4); DELETE FROM records WHERE seq <= 4`)
	report, err = l.Verify(kept)
	wantProblems(t, report, err, "record 3 is gone")
}

func TestAnExportVerifiesByItself(t *testing.T) {
	l := openIn(t, t.TempDir())
	must(t, l.Append(bash("s", "a <b >c && \x1b\u2028")))
	fill(t, l, 3)
	head := whole(t, l).Head
	var out strings.Builder
	must(t, l.Export(&out, Filter{}))
	line := slices.Collect(strings.Lines(out.String()))
	for _, c := range []struct {
		text string
		want []string
	}{
		{out.String(), nil},
		{line[2] + line[3], nil},
		{line[0] + line[2] + line[3], []string{"record 2 was removed"}},
		{line[0] + line[1] + line[1] + line[2] + line[3], []string{"record 2 was inserted or moved"}},
		{strings.Replace(out.String(), "echo 2", "echo 9", 1), []string{"record 3 was changed"}},
		{line[0] + line[1] + line[2] + line[3][:50], []string{"line 4 is not", "its tail was cut"}},
	} {
		report, err := VerifyExport(strings.NewReader(c.text), head)
		wantProblems(t, report, err, c.want...)
	}
}
