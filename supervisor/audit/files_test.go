package audit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func version1(t *testing.T) (dir string) {
	text, err := os.ReadFile("testdata/version1.sql")
	must(t, err)
	dir = t.TempDir()
	sql(t, dir, string(text))
	return dir
}

func TestVersion1IsStillRead(t *testing.T) {
	l := openIn(t, version1(t))
	got := read(t, l, Filter{Join: true, Tool: "Bash"})
	if len(got) != 1 || got[0].Call.Input.Script != "make test" || got[0].Call.Decision.Limits.Timeout != 2*time.Minute || got[0].Result.Status != "failed" {
		t.Errorf("got %+v", got)
	}
	fill(t, l, 1)
	if report := whole(t, l); report.Records != 8 {
		t.Errorf("got %+v", report)
	}
}

func TestMigration(t *testing.T) {
	dir := version1(t)
	older := openIn(t, dir)
	head := whole(t, older).Head
	later := append(slices.Clone(migrations), `ALTER TABLE records ADD COLUMN extra TEXT`)

	_, err := open(dir, append(slices.Clone(later), `DROP TABLE missing`), lockWait)
	wantError(t, err, "bringing it to format version")
	fill(t, older, 1) // The failure changed nothing.

	for range 2 {
		l, err := open(dir, later, lockWait)
		must(t, err)
		must(t, l.db.exec(`SELECT extra FROM records`))
		fill(t, l, 1)
		whole(t, l, head)
		must(t, l.Close())
	}
	_, err = Open(dir)
	wantError(t, err, older.path, "format version 2", "upgrade Cordon")
	wantError(t, older.Append(bash("s", "true")), "upgrade Cordon")
}

func TestADamagedFileIsLeftAlone(t *testing.T) {
	foreign := t.TempDir()
	sql(t, foreign, `CREATE TABLE other (a)`)
	other, err := os.ReadFile(filepath.Join(foreign, fileName))
	must(t, err)
	for name, content := range map[string][]byte{"empty": {}, "text": bytes.Repeat([]byte("text\n"), 1000), "foreign": other} {
		path := filepath.Join(t.TempDir(), fileName)
		must(t, os.WriteFile(path, content, 0o600))
		_, err := Open(filepath.Dir(path))
		wantError(t, err, path, "move audit.db*")
		if after, _ := os.ReadFile(path); !errors.Is(err, ErrDamaged) || !bytes.Equal(after, content) {
			t.Errorf("%s: %v, and %d bytes became %d", name, err, len(content), len(after))
		}
	}
}

func TestAnOrphanedWALIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	fill(t, l, 2)
	must(t, errors.Join(l.Close(), os.Rename(l.path, l.path+".away")))
	_, err := Open(dir)
	wantError(t, err, l.path+"-wal", "put it back")
	must(t, os.Rename(l.path+".away", l.path))
	if report := whole(t, openIn(t, dir)); report.Records != 2 {
		t.Errorf("got %+v", report)
	}
}

func TestAHeldLockIsNamed(t *testing.T) {
	dir := t.TempDir()
	holder := openIn(t, dir)
	must(t, holder.db.exec(`BEGIN IMMEDIATE`))
	l, err := open(dir, migrations, 20*time.Millisecond)
	must(t, err)
	wantError(t, l.Append(bash("s", "true")), l.path, "another process keeps it locked")
	must(t, holder.db.exec(`ROLLBACK`))
	fill(t, l, 1)
	must(t, l.Close())
}

func TestNoRoomIsNamed(t *testing.T) {
	dir := t.TempDir()
	var stderr strings.Builder
	cmd := writer(t, dir, "s", "1000", "100000")
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	wantError(t, errors.New(stderr.String()), filepath.Join(dir, fileName), "free some space")
	l := openIn(t, dir)
	if got, want := wantInOrder(t, l, "s"), bytes.Count(out, []byte("\n")); got != want || want == 0 {
		t.Errorf("%d records were accepted, and %d are there", want, got)
	}
	fill(t, l, 1)
	whole(t, l)
}

func TestAReadOnlyLogIsNamed(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	// Root may write whatever the mode says.
	must(t, l.db.exec(`PRAGMA query_only = ON`))
	wantError(t, l.Append(bash("s", "true")), l.path, "writable")
	if os.Geteuid() != 0 {
		must(t, errors.Join(l.Close(), os.Chmod(l.path, 0o400)))
		again, err := Open(dir)
		if err == nil {
			err = errors.Join(again.Append(bash("s", "true")), again.Close())
		}
		wantError(t, err, l.path, "writable")
	}
}
