package codecache

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheLeastUsedEntriesGo(t *testing.T) {
	c := Cache{t.TempDir(), 25}
	age := func(path string, by time.Duration) {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-by)); err != nil {
			t.Fatal(err)
		}
	}
	add := func(id byte, size int) error {
		d := c.Draft()
		defer d.Close()
		d.Add(make([]byte, size))
		return d.Commit([32]byte{id})
	}
	has := func(id byte) bool { return c.Has([32]byte{id}) }

	left, busy := c.Draft(), c.Draft()
	defer left.Close()
	defer busy.Close()
	left.Add([]byte("left"))
	busy.Add([]byte("busy"))
	age(left.file.Name(), 2*abandoned)
	if add(1, 10) != nil || add(2, 10) != nil || add(9, 26) == nil {
		t.Fatal("only the entry that is too large must be refused")
	}
	age(c.path([32]byte{1}), 2*time.Minute)
	age(c.path([32]byte{2}), time.Minute)
	if !has(1) || add(3, 10) != nil || !has(1) || has(2) || !has(3) || has(9) {
		t.Error("the entry that was used longest ago must be the one to go")
	}
	if drafts, _ := filepath.Glob(filepath.Join(c.dir, draftPrefix+"*")); len(drafts) != 1 || drafts[0] != busy.file.Name() {
		t.Errorf("the drafts are %q", drafts)
	}
}
