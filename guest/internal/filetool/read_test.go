package filetool

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/guest/wire"
)

func callRead(t tester, req wire.FileRead) wire.FileReply {
	t.Helper()
	return call(t, wire.FileRequest{Read: &req})
}

func TestReadShowsTextHoweverItWasSaved(t *testing.T) {
	tree(t, nil)
	const text = "café\r\n\r\nend"
	for _, content := range []string{
		"café\n\nend\n", text, "\uFEFF" + text, littleEndian(text), bigEndian(text + "\n"), "caf\xe9\n\r\nend",
	} {
		put(t, "f", content)
		wantText(t, callRead(t, wire.FileRead{Path: "f"}), "     1\tcafé\n     2\t\n     3\tend")
	}
}

func TestReadJoinsSurrogatesAcrossBuffers(t *testing.T) {
	tree(t, map[string]string{"f": littleEndian(strings.Repeat("😀\n", 50_000))})
	got := call(t, wire.FileRequest{Read: &wire.FileRead{Path: "f", AllowLarge: true}, MaxOutput: 1 << 20})
	if n := strings.Count(got.Text, "😀"); n != 50_000 || got.Truncated {
		t.Errorf("got %d whole characters, truncated %v", n, got.Truncated)
	}
}

func TestReadRanges(t *testing.T) {
	dir := tree(t, map[string]string{"f": "a\nb\nc\n", "empty": "", "long": strings.Repeat("x\n", 2001)})
	t.Setenv("HOME", dir)
	wantText(t, callRead(t, wire.FileRead{Path: "~/f", Offset: 2, Limit: 1}), "     2\tb")
	wantText(t, callRead(t, wire.FileRead{Path: dir + "/f", Offset: 3, Limit: 9}), "     3\tc")
	wantSuccess(t, callRead(t, wire.FileRead{Path: "f", Offset: 4}), "3 lines", "offset 4")
	wantSuccess(t, callRead(t, wire.FileRead{Path: "empty"}), "empty")
	wantSuccess(t, callRead(t, wire.FileRead{Path: "f", Pages: "1-2"}), "     1\ta", "pages was ignored")
	wantSuccess(t, callRead(t, wire.FileRead{Path: "long"}), "  2000\tx\n\n", "Continue with offset 2001")
	wantSuccess(t, callRead(t, wire.FileRead{Path: "/proc/self/status"}), "     1\tName:")
}

func TestReadContinuesWhereItSays(t *testing.T) {
	var content, want, got strings.Builder
	for n := 1; n <= 500; n++ {
		fmt.Fprintf(&content, "line %d\n", n)
		fmt.Fprintf(&want, "%6d\tline %d\n", n, n)
	}
	tree(t, map[string]string{"f": content.String()})
	for offset, more := 0, true; more; {
		reply := call(t, wire.FileRequest{Read: &wire.FileRead{Path: "f", Offset: offset}, MaxOutput: 1000})
		lines, note, _ := strings.Cut(reply.Text, "\n\n")
		got.WriteString(lines + "\n")
		if more = reply.Truncated; more {
			_, err := fmt.Sscanf(note, "[Showing lines %d-%d. Continue with offset %d.]", new(int), new(int), &offset)
			must(t, err)
		}
	}
	if got.String() != want.String() {
		t.Errorf("the pages do not join to the file:\n%s", &got)
	}
}

func TestReadCutsALongLineInBoundedMemory(t *testing.T) {
	tree(t, map[string]string{"f": strings.Repeat("é", 16<<20) + "\r\nnext\n"})
	var got wire.FileReply
	if n := allocated(func() { got = callRead(t, wire.FileRead{Path: "f"}) }); n > 2<<20 {
		t.Errorf("allocated %d bytes", n)
	}
	wantText(t, got, fmt.Sprintf("     1\t%s [... line cut, %d more bytes]\n     2\tnext", strings.Repeat("é", 2000), 32<<20-4000))
	if !got.Truncated {
		t.Error("not marked as truncated")
	}
}

func TestReadNamesBinaryFiles(t *testing.T) {
	tree(t, map[string]string{"a": "\x89PNG\r\n\x1a\n", "b": "%PDF-1.7\n", "c": "ab\x00", "d": "GIF8 is a prefix"})
	wantFailure(t, callRead(t, wire.FileRead{Path: "a"}), "PNG image", "8 bytes")
	wantFailure(t, callRead(t, wire.FileRead{Path: "b", Pages: "1"}), "PDF", "pages", "pdftotext")
	wantFailure(t, callRead(t, wire.FileRead{Path: "c"}), "binary", "3 bytes")
	wantSuccess(t, callRead(t, wire.FileRead{Path: "d"}), "is a prefix")
}

func TestReadSuggestsANearName(t *testing.T) {
	dir := tree(t, map[string]string{"src/main.go": ""})
	for _, path := range []string{"src/Main.go", "src/mian.go", "src/main.py", "scr/main.go", "/no/such/project/src/main.go"} {
		wantFailure(t, callRead(t, wire.FileRead{Path: path}), "does not exist", dir, "Did you mean src/main.go?")
	}
	if got := callRead(t, wire.FileRead{Path: "src/other.c"}); strings.Contains(got.Text, "Did you mean") {
		t.Errorf("a far name was suggested: %s", got.Text)
	}
	must(t, os.Symlink("gone", "link"))
	wantFailure(t, callRead(t, wire.FileRead{Path: "link"}), "symbolic link to gone")
}
