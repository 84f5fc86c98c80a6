package filetool

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cordon-run/cordon/guest/wire"
)

func callGrep(t tester, req wire.FileGrep) wire.FileReply {
	t.Helper()
	return call(t, wire.FileRequest{Grep: &req})
}

// filesWith returns the sorted names of the files that req finds.
func filesWith(t tester, req wire.FileGrep) string {
	t.Helper()
	got := callGrep(t, req)
	wantSuccess(t, got)
	_, names, _ := strings.Cut(got.Text, "\n")
	return sortedLines(names)
}

func TestGrepContent(t *testing.T) {
	tree(t, map[string]string{"a": "one\ntwo two\nthree\nfour\nfive\nsix\nTwo", "b": "two\n"})
	for _, c := range []struct {
		req  wire.FileGrep
		want string
	}{
		{wire.FileGrep{Pattern: "two"}, "a:2:two two\nb:1:two"},
		{wire.FileGrep{Pattern: "two$", Path: "a", IgnoreCase: true}, "2:two two\n7:Two"},
		{wire.FileGrep{Pattern: "^two$", LineNumbers: new(false)}, "b:two"},
		{wire.FileGrep{Pattern: "t.o", OnlyMatching: true}, "a:2:two\na:2:two\nb:1:two"},
		{wire.FileGrep{Pattern: "wo", Context: 1}, "a-1-one\na:2:two two\na-3-three\n--\na-6-six\na:7:Two\n--\nb:1:two"},
		{wire.FileGrep{Pattern: "^f", Path: "a", Context: 9, Before: new(0), After: new(1)}, "4:four\n5:five\n6-six"},
		{wire.FileGrep{Pattern: `ree.*?fi|ve\ns`, Multiline: true}, "a:3:three\na:4:four\na:5:five\na:6:six"},
		{wire.FileGrep{Pattern: `ee\s+fo`, Multiline: true, OnlyMatching: true}, "a:3:ee\na:4:fo"},
		{wire.FileGrep{Pattern: `ee\s+fo`}, "No matches found"},
		{wire.FileGrep{Pattern: ".", Offset: 2, HeadLimit: new(1)}, "a:3:three\n\n[Showing entries 3-3. There are more: continue with offset 3.]"},
		{wire.FileGrep{Pattern: "two", HeadLimit: new(2)}, "a:2:two two\nb:1:two"},
		{wire.FileGrep{Pattern: "two", Offset: 5}, "[Offset 5 is past the last entry, which is number 2.]"},
	} {
		c.req.Mode = wire.GrepContent
		wantText(t, callGrep(t, c.req), c.want)
	}
}

func TestGrepFilesAndCounts(t *testing.T) {
	tree(t, map[string]string{"a": "x x\nx\n", "b": "x", "c": "y", "binary": "x\x00", "many": strings.Repeat("z\n", 300)})
	must(t, os.Chtimes("a", time.Time{}, time.Unix(1e9, 0)))
	must(t, os.Symlink(".", "loop"))
	wantText(t, callGrep(t, wire.FileGrep{Pattern: "x"}), "Found 2 files\nb\na")
	wantText(t, callGrep(t, wire.FileGrep{Pattern: "x", Offset: 1}), "Found 2 files\na")
	wantText(t, callGrep(t, wire.FileGrep{Pattern: "x", Mode: wire.GrepCount}), "a:2\nb:1\n\nFound 3 total occurrences across 2 files.")
	wantSuccess(t, callGrep(t, wire.FileGrep{Pattern: "x", Mode: wire.GrepCount, OnlyMatching: true}), "a:3\n")
	wantSuccess(t, callGrep(t, wire.FileGrep{Pattern: "z", Mode: wire.GrepContent}), "many:250:z\n\n", "offset 250")
	wantSuccess(t, callGrep(t, wire.FileGrep{Pattern: "z", Mode: wire.GrepContent, HeadLimit: new(0)}), "many:300:z")
	wantFailure(t, callGrep(t, wire.FileGrep{Pattern: "x", Path: "binary"}), "binary file")
}

func TestGrepReadsTextHoweverItWasSaved(t *testing.T) {
	const text = "café\r\nend\r\n"
	tree(t, map[string]string{"bom": "\uFEFF" + text, "le": littleEndian(text), "be": bigEndian(text), "latin": "caf\xe9\n"})
	for _, pattern := range []string{"^café$", "^caf.$", `^\w{4}$`, `(?i)CAF\u00c9`, `\<caf[\w]`} {
		wantText(t, callGrep(t, wire.FileGrep{Pattern: pattern, Mode: wire.GrepContent}), "be:1:café\nbom:1:café\nlatin:1:café\nle:1:café")
	}
	if got := filesWith(t, wire.FileGrep{Pattern: `\r$`}); got != "be bom le" {
		t.Errorf("files with CRLF: %s", got)
	}
}

func TestGrepRefusals(t *testing.T) {
	tree(t, nil)
	for want, req := range map[string]wire.FileGrep{
		"missing closing )": {Pattern: "f("},
		"Look-around":       {Pattern: "(?<=a)b"},
		"Backreferences":    {Pattern: `(a)\1`},
		"set multiline":     {Pattern: `a\nb`},
		"one of asm, c":     {Pattern: "a", Type: "nope"},
		"glob \"{a\"":       {Pattern: "a", Glob: "{a"},
		"does not exist":    {Pattern: "a", Path: "nope"},
	} {
		wantFailure(t, callGrep(t, req), want)
	}
}

func TestGrepSaysWhatItCouldNotRead(t *testing.T) {
	tree(t, map[string]string{"open": "x", "secret": "x"})
	must(t, os.Chmod("secret", 0))
	obeyPermissions(t)
	wantSuccess(t, callGrep(t, wire.FileGrep{Pattern: "x"}), "Found 1 file\nopen", "secret: permission denied")
}

func TestGrepFilters(t *testing.T) {
	dir := tree(t, map[string]string{"a.go": "x", "a_test.go": "x", "src/b.ts": "x", "src/lib/c.tsx": "x", ".env": "x", ".git/HEAD": "x"})
	for _, c := range []struct{ path, glob, fileType, want string }{
		{"", "", "", ".env a.go a_test.go src/b.ts src/lib/c.tsx"},
		{"", "*.{ts,tsx}", "", "src/b.ts src/lib/c.tsx"},
		{"", "*.tsx,.env a.go", "", ".env a.go src/lib/c.tsx"},
		{"", "!*_test.go", "go", "a.go"},
		{"", "!lib", "ts", "src/b.ts"},
		{"", "./src/*", "", "src/b.ts"},
		{"src", "lib/**", "", "src/lib/c.tsx"},
		{"./src/", "src/*.ts", "", "src/b.ts"},
		{dir + "/src", dir + "/**/*.ts", "", dir + "/src/b.ts"},
	} {
		if got := filesWith(t, wire.FileGrep{Pattern: "x", Path: c.path, Glob: c.glob, Type: c.fileType}); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestGrepIgnoresWhatGitDoes(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git is not installed")
	}
	tree(t, map[string]string{
		".gitignore":     "# note\r\n*.log\r\n!keep.log\n/top\nbuild/\ndoc/**\n!doc/keep\n**/gen/*.c\n{a,b}\n\\#hash\ntrail  \nspace\\ \nv[0-9]\n[\n",
		"sub/.gitignore": "!again.log\n/local\n",
	})
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		must(t, err)
		return strings.TrimSpace(string(out))
	}
	git("init", "-q")
	put(t, ".git/info/exclude", "private\n")
	for _, dir := range []string{"", "sub/", "sub/deep/"} {
		for name := range strings.SplitSeq("x.log,keep.log,again.log,top,build/keep.log,y/build,doc/x,doc/keep,gen/x.c,gen/d/x.c,a,#hash,trail,space ,v1,vx,local,private", ",") {
			put(t, dir+name, "x")
		}
		put(t, dir+"{a,b}", "x")
	}
	for _, path := range []string{".", "sub", "sub/deep"} {
		want := sortedLines(git("ls-files", "--others", "--exclude-standard", path))
		if got := filesWith(t, wire.FileGrep{Path: path}); got != want {
			t.Errorf("in %s got\n%s\ngit has\n%s", path, got, want)
		}
	}
}

func TestGrepIgnoreFiles(t *testing.T) {
	tree(t, map[string]string{
		".gitignore": "*.o\n*.keep\n", ".ignore": "*.min\n!*.keep\n",
		"src/a.o": "x", "src/a.min": "x", "src/a.keep": "x",
		"linked/.git": "gitdir: ../main/.git/worktrees/w\n", "linked/b.o": "x", "linked/private": "x",
		"main/.git/worktrees/w/commondir": "../..\n", "main/.git/info/exclude": "private",
	})
	for path, want := range map[string]string{"": "linked/b.o src/a.keep", "src": "src/a.keep", "src/a.o": "src/a.o", "linked": "linked/b.o"} {
		if got := filesWith(t, wire.FileGrep{Pattern: "x", Path: path}); got != want {
			t.Errorf("in %q got %s, want %s", path, got, want)
		}
	}
}

func TestGrepContextCrossesChunks(t *testing.T) {
	const width = 8
	var content strings.Builder
	for n := 1; n <= 3*chunkLen/width; n++ {
		fmt.Fprintf(&content, "%07d\n", n)
	}
	tree(t, map[string]string{"f": content.String()})
	for n := chunkLen/width - 2; n <= chunkLen/width+3; n++ {
		want := fmt.Sprintf("%d-%07[1]d\n%d-%07[2]d\n%d:%07[3]d\n%d-%07[4]d\n%d-%07[5]d", n-2, n-1, n, n+1, n+2)
		for _, multiline := range []bool{false, true} {
			req := wire.FileGrep{Pattern: fmt.Sprintf("%07d", n), Path: "f", Mode: wire.GrepContent, Context: 2, Multiline: multiline}
			wantText(t, callGrep(t, req), want)
		}
	}
}

func TestGrepLargeFiles(t *testing.T) {
	tree(t, map[string]string{
		"lines": strings.Repeat("some ordinary line\n", 1<<20) + "needle\n",
		"wide":  strings.Repeat("é", 100_000) + "needle" + strings.Repeat("é", 1000),
		"huge":  strings.Repeat("x", maxHeld+10) + "\nneedle\n",
	})
	grepIn := func(path string) wire.FileReply {
		return callGrep(t, wire.FileGrep{Pattern: "needle", Path: path, Mode: wire.GrepContent})
	}
	if n := allocated(func() { wantText(t, grepIn("lines"), "1048577:needle") }); n > 2<<20 {
		t.Errorf("allocated %d bytes", n)
	}
	wantText(t, grepIn("wide"), "1:[...]"+strings.Repeat("é", 50)+"needle"+strings.Repeat("é", 197)+"[...]")
	wantSuccess(t, grepIn("huge"), "2:needle", "in pieces")
}

// The prefilter must never change which lines match.
func TestGrepAgreesWithRegexp(t *testing.T) {
	tree(t, nil)
	atoms := rapid.SampledFrom([]string{"a", "K", "ks", "é", "É", "ab", ".", "|", "^", "$", "a*", "b+", "(ab|k)", "(s|)", "(ab){2}", "(ab){0,2}", "(?i:b)", "[ab]", `\s`})
	lines := rapid.SliceOfN(rapid.StringOfN(rapid.SampledFrom([]rune("aabBkKs éÉ\u212a\u017f")), 0, 6, -1), 1, 12)
	rapid.Check(t, func(t *rapid.T) {
		req := wire.FileGrep{Path: "f", Mode: wire.GrepContent, IgnoreCase: rapid.Bool().Draw(t, "fold")}
		req.Pattern = strings.Join(rapid.SliceOfN(atoms, 1, 4).Draw(t, "pattern"), "")
		re := regexp.MustCompile(req.Pattern)
		if req.IgnoreCase {
			re = regexp.MustCompile("(?i)" + req.Pattern)
		}
		text := lines.Draw(t, "lines")
		var want []string
		for i, line := range text {
			if re.MatchString(line) {
				want = append(want, fmt.Sprintf("%d:%s", i+1, line))
			}
		}
		if want == nil {
			want = []string{"No matches found"}
		}
		put(t, "f", strings.Join(text, "\n")+"\n")
		wantText(t, callGrep(t, req), strings.Join(want, "\n"))
	})
}
