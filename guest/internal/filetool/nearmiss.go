package filetool

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon-run/cordon/guest/wire"
)

// nearMiss says why old_string may not have been found in text.
func nearMiss(text []byte, req *wire.FileEdit) string {
	if bare := withoutLineNumbers(req.Old); bare != "" && bytes.Contains(text, []byte(bare)) {
		return " It includes the line numbers that Read prints, which are not in the file."
	}
	if lf := strings.ReplaceAll(req.Old, "\r\n", "\n"); lf != req.Old &&
		bytes.Contains(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte(lf)) {
		return " Its line endings differ from the file's; write them as LF, which matches either kind."
	}
	loose, old := bytes.Map(loosen, text), strings.Map(loosen, req.Old)
	height := strings.Count(strings.TrimSuffix(old, "\n"), "\n") + 1
	if i := bytes.Index(loose, []byte(old)); i >= 0 && strings.Trim(old, "\n") != "" {
		return " This differs from it only in white space, quotes or case:" + excerpt(text, lineAt(loose, i), height)
	}
	hint := " Read the file again to see its current content."
	if len(req.New) >= minAnchor && bytes.Contains(text, []byte(req.New)) {
		hint = " The file already has new_string, so the edit may have been made."
	}
	for _, anchor := range anchors(old) {
		if i := bytes.Index(loose, []byte(anchor)); i >= 0 {
			before, _, _ := strings.Cut(old, anchor)
			above := strings.Count(before, "\n")
			return hint + " The nearest text is:" + excerpt(text, max(1, lineAt(loose, i)-above), height)
		}
	}
	return hint
}

// minAnchor is the shortest text that is unlikely to be in a file by chance.
const minAnchor = 6

// anchors returns the parts of old that best identify its place: its longest
// lines, then the halves of the longest.
func anchors(old string) []string {
	lines := strings.SplitN(old, "\n", 200)
	slices.SortStableFunc(lines, func(a, b string) int { return len(b) - len(a) })
	half := len(lines[0]) / 2
	lines = append(lines[:min(len(lines), 8)], lines[0][:half], lines[0][half:])
	return slices.DeleteFunc(lines, func(s string) bool { return len(s) < minAnchor })
}

// loosen drops the differences that are easy to miss when copying text. It
// keeps line ends, so that lines keep their numbers.
func loosen(r rune) rune {
	switch {
	case r != '\n' && unicode.IsSpace(r):
		return -1
	case strings.ContainsRune("'‘’“”", r):
		return '"'
	}
	return unicode.ToLower(r)
}

// withoutLineNumbers returns "" unless every line of s starts as Read's do.
func withoutLineNumbers(s string) string {
	var bare strings.Builder
	for line := range strings.Lines(s) {
		number, rest, ok := strings.Cut(strings.TrimLeft(line, " "), "\t")
		if !ok || number == "" || strings.Trim(number, "0123456789") != "" {
			return ""
		}
		bare.WriteString(rest)
	}
	return bare.String()
}

func lineAt(text []byte, i int) int { return 1 + bytes.Count(text[:i], []byte("\n")) }

// excerpt shows up to height lines of text as Read would, each after a newline.
func excerpt(text []byte, first, height int) string {
	var b strings.Builder
	n := 0
	for line := range bytes.Lines(text) {
		if n++; n >= first+min(height, 20) {
			break
		}
		if n >= first {
			line = bytes.TrimRight(line, "\r\n")
			shown, _ := showLine(line, int64(len(line)))
			fmt.Fprintf(&b, "\n%6d\t%s", n, shown)
		}
	}
	return b.String()
}
