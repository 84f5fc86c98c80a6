package filetool

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
)

func callGlob(t tester, pattern, path string) wire.FileReply {
	t.Helper()
	return call(t, wire.FileRequest{Glob: &wire.FileGlob{Pattern: pattern, Path: path}})
}

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), " ")
}

func TestGlobPatterns(t *testing.T) {
	dir := tree(t, map[string]string{
		"a.go": "", "src/b.go": "", "src/c.ts": "", "src/deep/d.go": "", ".hidden/e.go": "",
		".git/f.go": "", ".gitignore": "*.go", "app/[id]/page.ts": "",
	})
	t.Setenv("HOME", dir)
	must(t, os.Symlink("..", "src/loop"))
	must(t, os.Symlink("c.ts", "src/link.ts"))
	for _, c := range []struct{ pattern, path, want string }{
		{"*.go", "", "a.go"},
		{"./*.go", ".", "a.go"},
		{"**/*.go", "", ".hidden/e.go a.go src/b.go src/deep/d.go"},
		{"*/*.{go,ts}", "", ".hidden/e.go src/b.go src/c.ts src/link.ts"},
		{"{src/deep,.hidden}/*", "", ".hidden/e.go src/deep/d.go"},
		{"**", "src/deep/", "src/deep/d.go"},
		{"../*.go", "src", "src/../a.go"},
		{".git/*", "", ".git/f.go"},
		{"app/[id]/*.ts", "", "app/[id]/page.ts"},
		{dir + "/src/*.go", "app", dir + "/src/b.go"},
		{"~/a.go", "", dir + "/a.go"},
		{"nowhere/*", "", "No files found"},
	} {
		if got := callGlob(t, c.pattern, c.path); got.Failed || sortedLines(got.Text) != c.want {
			t.Errorf("%s in %q gave %q, want %s", c.pattern, c.path, got.Text, c.want)
		}
	}
	wantSuccess(t, callGlob(t, "*.ts", ""), "No files found", "**/*.ts")
	wantFailure(t, callGlob(t, "[a", ""), "not a valid glob")
	wantFailure(t, callGlob(t, "*", "a.go"), "directory")
	wantFailure(t, callGlob(t, "*", "scr"), "Did you mean src?")
}

func TestGlobReturnsTheNewest(t *testing.T) {
	tree(t, nil)
	byAge := make([]string, 350)
	for i := range byAge {
		name, age := fmt.Sprint("f", i), i*37%len(byAge)
		put(t, name, "")
		must(t, os.Chtimes(name, time.Time{}, time.Unix(1e9-int64(age), 0)))
		byAge[age] = name
	}
	got := callGlob(t, "*", "")
	wantSuccess(t, got, strings.Join(byAge[:100], "\n")+"\n\n", "100 of 350")
	if !got.Truncated {
		t.Error("not marked as truncated")
	}
}
