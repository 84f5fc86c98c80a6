package filetool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
)

// maxEdit bounds a file before and after an edit, which holds both in memory.
const maxEdit = 128 << 20

var errEditTooLarge = errors.New("the size limit for an edit is 128 MiB, before and after; use sed or a script in Bash")

func edit(req *wire.FileEdit) (wire.FileReply, error) {
	path := expandHome(req.Path)
	if req.Old == req.New {
		return wire.FileReply{}, errors.New("no changes to make: old_string and new_string are exactly the same")
	}
	raw, err := load(path)
	if req.Old == "" && errors.Is(err, fs.ErrNotExist) {
		return write(&wire.FileWrite{Path: path, Content: req.New})
	}
	if err != nil {
		return wire.FileReply{}, cannot("edit", path, err)
	}
	// Read hides the CR of a CRLF, so a string without one is matched as Read shows
	// the file. A string with one is taken to mean the bytes.
	doc := newDocument(raw, !strings.Contains(req.Old, "\r"))
	n, err := countMatches(doc.text, req)
	if err == nil {
		raw, err = doc.replace(req.Old, req.New, n)
	}
	if err != nil {
		return wire.FileReply{}, cannot("edit", path, err)
	}
	if _, err := save(path, raw); err != nil {
		return wire.FileReply{}, cannot("write", path, err)
	}
	text := fmt.Sprintf("The file %s has been updated: replaced %s, at %s.",
		path, counted(n, "occurrence"), matchLines(doc.text, req.Old, n, len(req.Old)))
	if doc.enc == inLatin1 && strings.ContainsFunc(req.New, func(r rune) bool { return r > 0xff }) {
		text += " The file is not UTF-8 but looks like Latin-1; new characters that Latin-1 lacks were written as UTF-8."
	}
	return wire.FileReply{Text: text}, nil
}

func load(path string) ([]byte, error) {
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > maxEdit {
		return nil, errEditTooLarge
	}
	buf := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if n, err := buf.ReadFrom(io.LimitReader(f, maxEdit+1)); err != nil {
		return nil, err
	} else if n > maxEdit {
		return nil, errEditTooLarge
	}
	return buf.Bytes(), nil
}

// countMatches returns how many replacements to make, or why none may be.
func countMatches(text []byte, req *wire.FileEdit) (int, error) {
	old := []byte(req.Old)
	if len(old) == 0 {
		if len(text) > 0 {
			return 0, errors.New("an empty old_string creates a file, and this one already exists with content; give the text to replace, or use Write")
		}
		return 1, nil
	}
	n, step := bytes.Count(text, old), len(old)
	if n == 0 {
		return 0, fmt.Errorf("old_string was not found in the file.%s", nearMiss(text, req))
	}
	if req.ReplaceAll {
		return n, nil
	}
	if n == 1 && bytes.Contains(text[bytes.Index(text, old)+1:], old) {
		n, step = 2, 1 // The second overlaps the first.
	}
	if n > 1 {
		return 0, fmt.Errorf("found %d matches of old_string, at %s. Add surrounding text to make it unique, or set replace_all to true",
			n, matchLines(text, req.Old, n, step))
	}
	return 1, nil
}

// matchLines names the lines of the first n matches, which are at least step
// bytes apart, as in "lines 3, 8".
func matchLines(text []byte, old string, n, step int) string {
	const most = 10
	var lines []string
	for line, seen, from, last := 1, 0, 0, 0; n > 0; n-- {
		at := from + bytes.Index(text[from:], []byte(old))
		line += bytes.Count(text[seen:at], []byte("\n"))
		seen, from = at, at+step
		if line == last {
			continue
		}
		if last = line; len(lines) == most {
			lines = append(lines, "...")
			break
		}
		lines = append(lines, fmt.Sprint(line))
	}
	if len(lines) == 1 {
		return "line " + lines[0]
	}
	return "lines " + strings.Join(lines, ", ")
}
