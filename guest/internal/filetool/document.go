package filetool

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// A document is a file's bytes together with the text that they stand for, so
// that a match in the text can be replaced in the bytes.
type document struct {
	raw  []byte
	mark int // length of the byte order mark
	enc  encoding
	// text is UTF-8. If folded, each CRLF of the file is an LF in it.
	text   []byte
	folded bool
}

func newDocument(raw []byte, foldCRLF bool) *document {
	d := &document{raw: raw}
	if d.enc, d.mark = byteOrderMark(raw); d.mark == 0 && looksLatin1(raw) {
		d.enc = inLatin1
	}
	d.text = d.enc.toUTF8(raw[d.mark:])
	if d.folded = foldCRLF && bytes.Contains(d.text, []byte("\r\n")); d.folded {
		d.text = bytes.ReplaceAll(d.text, []byte("\r\n"), []byte("\n"))
	}
	return d
}

// replace returns the file's bytes with the first n matches of old replaced.
func (d *document) replace(old, replacement string, n int) ([]byte, error) {
	// What both strings start and end with is context, and keeps its bytes.
	start, end := 0, 0
	if !strings.Contains(replacement, "\r") {
		start, end = commonEnds(old, replacement)
	}
	replacement = replacement[start : len(replacement)-end]

	needle := []byte(old)
	out := make([]byte, 0, len(d.raw)+2*len(replacement))
	c := cursor{doc: d, at: d.mark, lineEnd: -1}
	copied, from := 0, 0
	for range n {
		match := from + bytes.Index(d.text[from:], needle)
		from = match + len(old)
		c.seek(match + start)
		out = c.encode(append(out, d.raw[copied:c.at]...), replacement, from-end)
		c.seek(from - end)
		if copied = c.at; len(out) > maxEdit {
			return nil, errEditTooLarge
		}
	}
	if len(out)+len(d.raw)-copied > maxEdit {
		return nil, errEditTooLarge
	}
	return append(out, d.raw[copied:]...), nil
}

// commonEnds returns the lengths of the whole characters that a and b start
// with and, in what is left, end with.
func commonEnds(a, b string) (start, end int) {
	for start < len(a) {
		_, n := utf8.DecodeRuneInString(a[start:])
		if !strings.HasPrefix(b[start:], a[start:start+n]) {
			break
		}
		start += n
	}
	for a, b = a[start:], b[start:]; a != ""; {
		_, n := utf8.DecodeLastRuneInString(a)
		if !strings.HasSuffix(b, a[len(a)-n:]) {
			break
		}
		a, b, end = a[:len(a)-n], b[:len(b)-n], end+n
	}
	return start, end
}

// A cursor moves forward through a document's text and its bytes together.
type cursor struct {
	doc     *document
	pos, at int // in text and in raw
	// crlf is the ending of the line that ends at lineEnd in the text, the last
	// that the cursor has passed or looked ahead to.
	crlf    bool
	lineEnd int
}

func (c *cursor) seek(pos int) {
	d := c.doc
	if !d.folded && !d.enc.wide() && len(d.text) == len(d.raw)-d.mark {
		c.pos, c.at = pos, pos+d.mark
	}
	for c.pos < pos {
		r, n := d.enc.decode(d.raw[c.at:])
		c.at += n
		if d.text[c.pos] == '\n' {
			if c.crlf, c.lineEnd = r == '\r', c.pos; c.crlf {
				c.at += n
			}
		}
		c.pos += utf8.RuneLen(r)
	}
}

// encode appends s to out, in place of the text from the cursor up to end. Each
// new line takes the ending of the line that it replaces, or of the last one.
func (c *cursor) encode(out []byte, s string, end int) []byte {
	previous := rune(0)
	for _, r := range s {
		if r == '\n' && c.doc.folded && c.nextEnding(end) && previous != '\r' {
			out = c.doc.enc.encode(out, '\r')
		}
		out, previous = c.doc.enc.encode(out, r), r
	}
	return out
}

// nextEnding reports whether the cursor's line ends in CRLF, and moves past the
// ending if it is before end. A last line without one follows the line before.
func (c *cursor) nextEnding(end int) bool {
	if c.lineEnd < c.pos {
		i := bytes.IndexByte(c.doc.text[c.pos:], '\n')
		if i < 0 {
			c.lineEnd = len(c.doc.text)
			return c.crlf
		}
		ahead := *c
		ahead.seek(c.pos + i + 1)
		c.crlf, c.lineEnd = ahead.crlf, ahead.lineEnd
	}
	if c.lineEnd < end {
		c.seek(c.lineEnd + 1)
	}
	return c.crlf
}
