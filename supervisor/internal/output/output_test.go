package output

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/cordon-run/cordon/supervisor/internal/artifact"
)

// mixedBytes draws text of every width, with and without broken characters.
func mixedBytes(t *rapid.T) []byte {
	pieces := []string{"a", "line\n", "é", "世", "😀", "\uFFFD", "\x00", "a longer run of plain text"}
	if rapid.Bool().Draw(t, "binary") {
		pieces = append(pieces, "\xff", "\x80", "\xe4\xb8", "\xf0\x9f\x98")
	}
	least := rapid.SampledFrom([]int{0, 40}).Draw(t, "least")
	return []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), least, 120).Draw(t, "data"), ""))
}

// replaced is the text of p by the language's own conversion.
func replaced(p []byte) string { return string([]rune(string(p))) }

// sourceLen returns how many bytes at the start of data stand for n characters.
func sourceLen(data []byte, n int) int {
	at := 0
	for range n {
		_, size := utf8.DecodeRune(data[at:])
		at += size
	}
	return at
}

func stored(store *artifact.Store, id string) ([]byte, error) {
	f, err := store.Get(id)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

func write(c *Capture, p []byte) {
	if n, err := c.Write(p); n != len(p) || err != nil {
		panic(fmt.Sprintf("Write took %d of %d bytes: %v", n, len(p), err))
	}
}

func TestCaptureProperties(t *testing.T) {
	store := artifact.Open(t.TempDir(), artifact.Limits{})
	rapid.Check(t, func(t *rapid.T) {
		data := mixedBytes(t)
		limit := rapid.IntRange(0, 300).Draw(t, "limit")
		budget := limit - rapid.IntRange(0, limit).Draw(t, "unused")
		keep := rapid.IntRange(1, 900).Draw(t, "keep")
		c := NewCapture(limit, int64(keep), store)
		for rest := data; len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			write(c, rest[:n])
			rest = rest[n:]
		}
		need, s, whole := c.Need(), c.Finish(budget), replaced(data)
		if len(s.Text) > budget || !utf8.ValidString(s.Text) || s.Bytes != int64(len(data)) || s.Err != nil {
			t.Fatalf("got %+v", s)
		}
		if s.Truncated != (len(whole) > budget) || s.Truncated != (need > int64(budget)) {
			t.Fatalf("Truncated is %v and Need %d for %d bytes of text", s.Truncated, need, len(whole))
		}
		checkText(t, s, data, budget)

		if (s.Artifact == "") != (s.Text == string(data)) {
			t.Fatalf("artifact %q for text %q", s.Artifact, s.Text)
		}
		if s.Artifact != "" {
			got, err := stored(store, s.Artifact)
			if want := data[:min(keep, len(data))]; !bytes.Equal(got, want) || s.Kept != int64(len(want)) {
				t.Fatalf("stored %q (Kept %d, %v), want %q", got, s.Kept, err, want)
			}
		}
	})
}

func checkText(t *rapid.T, s Stream, data []byte, budget int) {
	whole := replaced(data)
	head, rest, marked := strings.Cut(s.Text, "\n[... ")
	if !strings.HasPrefix(whole, head) || (!s.Truncated && s.Text != whole) {
		t.Fatalf("%q does not start %q", s.Text, whole)
	}
	if marked != (s.Truncated && budget >= len(marker(s.Bytes))) {
		t.Fatalf("marker is wrongly present or absent in %q", s.Text)
	}
	if !marked {
		return
	}
	count, tail, _ := strings.Cut(rest, " bytes omitted ...]\n")
	chars := utf8.RuneCountInString
	omitted := sourceLen(data, chars(whole)-chars(tail)) - sourceLen(data, chars(head))
	if !strings.HasSuffix(whole, tail) || count != fmt.Sprint(omitted) || omitted <= 0 || len(s.Text) < budget-8 {
		t.Fatalf("%q omits %d bytes of %q", s.Text, omitted, data)
	}
}

func TestTinyBudgetsSplitNoCharacter(t *testing.T) {
	for limit := range 12 {
		c := NewCapture(limit, 0, nil)
		write(c, []byte("😀😀😀😀"))
		if got, want := c.Finish(limit).Text, strings.Repeat("😀", limit/4); got != want {
			t.Errorf("limit %d gave %q", limit, got)
		}
	}
}

func TestCaptureTouchesNoDiskUnlessNeeded(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	store := artifact.Open(dir, artifact.Limits{})
	c := NewCapture(5, 100, store)
	write(c, []byte("hello"))
	if s := c.Finish(5); s != (Stream{Text: "hello", Bytes: 5}) {
		t.Errorf("got %+v", s)
	}
	write(c, []byte("late output"))
	if _, err := os.Stat(dir); err == nil {
		t.Error("the store was made")
	}

	c = NewCapture(5, 100, store)
	write(c, []byte("hello, world"))
	c.Discard()
	if left, _ := filepath.Glob(dir + "/*/*"); len(left) > 0 {
		t.Errorf("Discard left %v", left)
	}
}

func TestCaptureSurvivesABrokenStore(t *testing.T) {
	c := NewCapture(100, 1000, artifact.Open("/dev/null/store", artifact.Limits{}))
	write(c, []byte(strings.Repeat("x", 500)+"LAST"))
	if s := c.Finish(100); s.Err == nil || s.Artifact != "" || s.Kept != 0 || !strings.HasSuffix(s.Text, "LAST") {
		t.Errorf("got %+v", s)
	}
}

func TestCaptureMemoryIsFlatUnderConcurrentWriters(t *testing.T) {
	c := NewCapture(30_000, 1<<20, artifact.Open(t.TempDir(), artifact.Limits{}))
	chunk := bytes.Repeat([]byte("y\n"), 2048)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 4096 {
				write(c, chunk)
			}
		})
	}
	writers.Wait()
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n > 2<<20 {
		t.Errorf("allocated %d bytes", n)
	}
	if s := c.Finish(30_000); c.Len() != 64<<20 || s.Bytes != 64<<20 || s.Kept != 1<<20 {
		t.Errorf("counted %d bytes and kept %d", s.Bytes, s.Kept)
	}
}

func TestSplitProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.Int64Range(0, 100).Draw(t, "limit")
		out, errs := rapid.Int64Range(0, 150).Draw(t, "stdout"), rapid.Int64Range(0, 150).Draw(t, "stderr")
		a, b := Split(int(limit), out, errs)
		if int64(a+b) != limit || int64(a) < min(out, max(limit/2, limit-errs)) || int64(b) < min(errs, max(limit/2, limit-out)) {
			t.Fatalf("got %d and %d", a, b)
		}
	})
}

func TestPagesJoinToTheWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	rapid.Check(t, func(t *rapid.T) {
		data := mixedBytes(t)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		limit := rapid.Int64Range(1, 60).Draw(t, "limit")
		// A reader of valid text may also count its own way through.
		byLimit := utf8.Valid(data) && limit >= utf8.UTFMax && rapid.Bool().Draw(t, "by limit")
		var joined strings.Builder
		for offset := int64(0); offset < int64(len(data)); {
			page, next, size, err := Page(f, offset, limit)
			if err != nil || size != int64(len(data)) || next <= offset || (!byLimit && int64(len(page)) > max(limit, utf8.UTFMax)) {
				t.Fatalf("at %d got %q, %d, %d, %v", offset, page, next, size, err)
			}
			joined.WriteString(page)
			if byLimit {
				next = offset + limit
			}
			offset = next
		}
		if joined.String() != replaced(data) {
			t.Fatalf("got %q", &joined)
		}
		end := int64(len(data))
		if page, next, _, err := Page(f, end, 1<<62); page != "" || next != end || err != nil {
			t.Fatalf("at the end got %q, %d, %v", page, next, err)
		}
		if _, _, _, err := Page(f, end+1, limit); err == nil {
			t.Fatal("an offset past the end was accepted")
		}
	})
}

func BenchmarkCapturePastKeep(b *testing.B) {
	c := NewCapture(30_000, 0, nil)
	chunk := make([]byte, 32<<10)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		write(c, chunk)
	}
}
