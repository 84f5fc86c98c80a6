package filetool

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cordon-run/cordon/guest/wire"
)

func callEdit(t tester, old, replacement string, all bool) wire.FileReply {
	t.Helper()
	return call(t, wire.FileRequest{Edit: &wire.FileEdit{Path: "f", Old: old, New: replacement, ReplaceAll: all}})
}

func TestEditChangesOnlyTheBytesAskedFor(t *testing.T) {
	for _, c := range []struct{ name, before, old, replacement, after string }{
		{"no final newline", "a\nb", "a", "x", "x\nb"},
		{"deletion", "a\nb\nc\n", "b\n", "", "a\nc\n"},
		{"no expansion", "a", "a", `$& $1 \1`, `$& $1 \1`},
		{"BOM", "\uFEFFa\n", "a", "b", "\uFEFFb\n"},
		{"CRLF", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
		{"CRLF, one line to two", "a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"},
		{"CRLF, last line open", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"CRLF, from the line's end", "a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"CRLF given", "a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"},
		{"CRLF given in the new text alone", "a\r\nb\r\n", "a\n", "x\r\ny\n", "x\r\ny\r\nb\r\n"},
		{"CRLF removed on purpose", "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"},
		{"mixed endings", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nB\nC\nD", "A\r\nB\nC\r\nD\n"},
		{"mixed endings, LF line", "a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"},
		{"Latin-1 elsewhere", "caf\xe9 a \xff", "a ", "b ", "caf\xe9 b \xff"},
		{"Latin-1 matched", "caf\xe9\n", "café", "thé à", "th\xe9 \xe0\n"},
		{"stray byte in UTF-8", "é \xff a", "é ÿ a", "é ÿ ü", "é \xff ü"},
		{"UTF-16LE", littleEndian("😀 a\r\nb\r\n"), "a\nb", "é\n😎", littleEndian("😀 é\r\n😎\r\n")},
		{"UTF-16BE", bigEndian("a\nb"), "b", "世", bigEndian("a\n世")},
		{"UTF-16 with damage", littleEndian("a") + "\x00\xd8!", "a", "b", littleEndian("b") + "\x00\xd8!"},
		{"empty file", "", "", "a\n", "a\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tree(t, map[string]string{"f": c.before})
			must(t, os.Chmod("f", 0o750))
			wantSuccess(t, callEdit(t, c.old, c.replacement, false), "1 occurrence")
			wantFile(t, "f", c.after)
			wantMode(t, "f", 0o750)
		})
	}
}

func TestEditRefusals(t *testing.T) {
	const content = "func main() {\n\tprintln(\"hello, world\")\n}\nx = 1\nx = 1\naaa\n"
	tree(t, map[string]string{"f": content})
	for _, c := range []struct{ old, replacement, want string }{
		{"x = 1", "y", "2 matches of old_string, at lines 4, 5"},
		{"aa", "b", "2 matches of old_string, at line 6"},
		{"x", "x", "exactly the same"},
		{"", "y", "already exists"},
		{"absent", "y", "not found"},
		{"absent", "func main", "already has new_string"},
		{"    println(“hello, world”)", "y", "white space, quotes or case:\n     2\t\tprintln("},
		{"     1\tfunc main() {\n", "y", "line numbers"},
		{"}\r\nx", "y", "line endings"},
		{"func run() {\n\tprintln(\"hello, world\")", "y", "nearest text is:\n     1\tfunc main() {\n     2\t"},
	} {
		wantFailure(t, callEdit(t, c.old, c.replacement, false), c.want)
		wantFile(t, "f", content)
	}
	wantSuccess(t, callEdit(t, "x = 1", "y", true), "2 occurrences, at lines 4, 5")
}

func TestEditCreatesAFileOnlyFromNothing(t *testing.T) {
	tree(t, nil)
	wantFailure(t, callEdit(t, "a", "b", false), "does not exist")
	wantSuccess(t, callEdit(t, "", "b", false), "created")
	wantFile(t, "f", "b")
	must(t, os.Truncate("f", maxEdit+1))
	wantFailure(t, callEdit(t, "b", "c", false), "128 MiB")
}

// In every encoding, an edit must equal the same replacement made in plain text.
func TestEditAgreesWithPlainReplacement(t *testing.T) {
	tree(t, nil)
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	encodings := []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\uFEFF" + crlf(s) },
		func(s string) string { return littleEndian(crlf(s)) },
		bigEndian,
	}
	letters := rapid.SampledFrom([]rune("ab\néè😀"))
	rapid.Check(t, func(t *rapid.T) {
		old := rapid.StringOfN(letters, 1, 4, -1).Draw(t, "old")
		replacement := rapid.StringOfN(letters, 0, 5, -1).Filter(func(s string) bool { return s != old }).Draw(t, "new")
		text := "-\n" + strings.Join(rapid.SliceOfN(rapid.StringOf(letters), 2, 4).Draw(t, "parts"), old)
		for _, encode := range encodings {
			put(t, "f", encode(text))
			wantSuccess(t, callEdit(t, old, replacement, true))
			wantFile(t, "f", encode(strings.ReplaceAll(text, old, replacement)))
		}
	})
}
