package artifact

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, l Limits) *Store { return Open(filepath.Join(t.TempDir(), "store"), l) }

func backdate(t *testing.T, path string, age time.Duration) {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

// putAged stores content as if that had been done age ago.
func putAged(t *testing.T, s *Store, content string, age time.Duration) Blob {
	t.Helper()
	b, err := s.Put(strings.NewReader(content), math.MaxInt64)
	must(t, err)
	backdate(t, s.path(blobsDir, b.ID), age)
	return b
}

func get(s *Store, id string) (string, error) {
	f, err := s.Get(id)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return string(data), err
}

func count(t *testing.T, s *Store, dir string) int {
	t.Helper()
	files, err := s.list(dir)
	must(t, err)
	return len(files)
}

func TestPutAndGet(t *testing.T) {
	s := newStore(t, Limits{})
	b, err := s.Put(strings.NewReader("hello"), 5)
	must(t, err)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("hello")))
	if b != (Blob{ID: sum[:idLen], SHA256: sum, Size: 5}) {
		t.Errorf("got %+v", b)
	}
	if got, err := get(Open(s.dir, Limits{}), b.ID); got != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := s.Put(strings.NewReader("hello!"), 5); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte too many gave %v", err)
	}
	if again := putAged(t, s, "hello", 0); again != b || count(t, s, blobsDir) != 1 || count(t, s, tmpDir) != 0 {
		t.Error("the store holds more than the one artifact")
	}
	must(t, filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	for _, id := range []string{"", "../format", b.ID[:8], strings.ToUpper(b.ID), "a/../../format" + strings.Repeat("a", 18)} {
		if _, err := s.Get(id); !errors.Is(err, errNotFound) || !strings.Contains(err.Error(), "not an artifact ID") {
			t.Errorf("Get(%q) gave %v", id, err)
		}
	}
}

func TestStoreIsMadeOnDemand(t *testing.T) {
	s := newStore(t, Limits{})
	must(t, s.Prune())
	if _, err := s.Get(strings.Repeat("0", idLen)); !errors.Is(err, errNotFound) || !strings.Contains(err.Error(), "expired") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("reading made the store")
	}
	putAged(t, s, "a", 0)
	must(t, os.RemoveAll(s.dir))
	putAged(t, s, "b", 0)
}

func TestAnotherFormatIsLeftAlone(t *testing.T) {
	s := newStore(t, Limits{})
	b := putAged(t, s, "a", 1000*time.Hour)
	must(t, os.WriteFile(s.path(formatFile), []byte("cordon-artifacts 2\n"), 0o600))
	_, createErr := s.Create()
	_, getErr := s.Get(b.ID)
	for _, err := range []error{createErr, getErr, s.Prune()} {
		if err == nil || !strings.Contains(err.Error(), "cordon-artifacts 2") {
			t.Errorf("got %v", err)
		}
	}
	if count(t, s, blobsDir) != 1 {
		t.Error("the store was changed")
	}
}

func TestPruneRemovesTheOldestFirst(t *testing.T) {
	ages := []time.Duration{3 * time.Hour, 2 * time.Hour, time.Hour, time.Second, 0}
	for _, c := range []struct {
		limits  Limits
		removed int
	}{
		{Limits{}, 0},
		{Limits{MaxAge: 150 * time.Minute}, 1},
		{Limits{MaxBytes: 3}, 2},
		{Limits{MaxCount: 4}, 1},
		{Limits{MaxBytes: 1, MaxCount: 1}, 3},
	} {
		s := newStore(t, c.limits)
		var blobs []Blob
		for i, age := range ages {
			blobs = append(blobs, putAged(t, s, fmt.Sprint(i), age))
		}
		must(t, s.Prune())
		for i, b := range blobs {
			if _, err := get(s, b.ID); (err != nil) != (i < c.removed) {
				t.Errorf("with %+v, the artifact of age %v gave %v", c.limits, ages[i], err)
			}
		}
	}
}

func TestStoringAgainRenews(t *testing.T) {
	s := newStore(t, Limits{MaxAge: time.Hour})
	b := putAged(t, s, "a", 2*time.Hour)
	listed, err := s.list(blobsDir)
	must(t, err)
	_, err = s.Put(strings.NewReader("a"), 1)
	must(t, err)
	must(t, s.removeUnlessRenewed(listed[0]))
	must(t, s.Prune())
	_, err = get(s, b.ID)
	must(t, err)
}

func TestPruneWaitsUntilItIsDue(t *testing.T) {
	const expired = 1000 * time.Hour
	s := newStore(t, Limits{MaxBytes: 2000})
	prune := func(want int) {
		t.Helper()
		must(t, s.Prune())
		if got := count(t, s, blobsDir); got != want {
			t.Fatalf("%d artifacts are left, want %d", got, want)
		}
	}
	putAged(t, s, "a", expired)
	prune(0)
	putAged(t, s, "b", expired)
	prune(1)
	putAged(t, s, strings.Repeat("c", 100), expired)
	prune(0)
	putAged(t, s, "d", expired)
	backdate(t, s.path(prunedFile), pruneEvery)
	prune(0)
}

func TestPruneTellsDeadWritersFromSlowOnes(t *testing.T) {
	s := newStore(t, Limits{})
	slow, err := s.Create()
	must(t, err)
	dead, err := s.Create()
	must(t, err)
	backdate(t, slow.file.Name(), time.Hour)
	backdate(t, dead.file.Name(), time.Hour)
	// Closing the descriptor is all that a kill does.
	must(t, dead.file.Close())
	must(t, s.Prune())
	_, err = slow.Commit()
	must(t, err)
	if n := count(t, s, tmpDir); n != 0 {
		t.Errorf("%d temporary files are left", n)
	}
	if _, err := slow.Write([]byte("late")); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a write after Commit gave %v", err)
	}
}

func TestStoresShareAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			s := Open(dir, Limits{MaxCount: 1})
			for i := range 25 {
				want := strings.Repeat("x", i*1000)
				b, putErr := s.Put(strings.NewReader(want), 1<<20)
				pruneErr := s.Prune()
				got, getErr := get(s, b.ID)
				if err := errors.Join(putErr, pruneErr, getErr); err != nil || got != want {
					t.Errorf("got %d of %d bytes: %v", len(got), len(want), err)
				}
			}
		})
	}
	users.Wait()
}
