package output

import (
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

// Page returns the text of up to limit bytes of f from offset, the offset of the
// next page, and f's size. The last page has next equal to size.
//
// No character is split: both ends move back to the start of one, so pages join
// to the whole. The text has at most limit bytes, U+FFFD for invalid ones
// included, with two exceptions: it always has a character if any is left, and
// it has all of the character that offset points into.
func Page(f *os.File, offset, limit int64) (page string, next, size int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return "", 0, 0, err
	}
	page, next, err = PageOf(f, info.Size(), offset, limit)
	return page, next, info.Size(), err
}

// PageOf is Page for anything of a known size.
func PageOf(f io.ReaderAt, size, offset, limit int64) (page string, next int64, err error) {
	if offset < 0 || offset > size {
		return "", 0, fmt.Errorf("offset %d is outside the artifact, which has %d bytes", offset, size)
	}
	if limit <= 0 {
		return "", 0, fmt.Errorf("limit %d is not a positive number of bytes", limit)
	}
	limit = min(limit, 3*(size-offset))
	from := max(0, offset-utf8.UTFMax)
	buf := make([]byte, min(size, offset+limit+utf8.UTFMax)-from)
	if n, err := f.ReadAt(buf, from); n < len(buf) {
		return "", 0, err
	}
	at := int(offset - from)
	start := charStart(buf, at)
	buf = buf[start:]
	_, first := utf8.DecodeRune(buf)
	n := max(first, prefix(buf, int(limit)+at-start))
	return text(buf[:n]), from + int64(start+n), nil
}

// charStart returns the start of the valid character that p[at] is in, or at.
func charStart(p []byte, at int) int {
	for i := max(0, at-utf8.UTFMax+1); i < at; i++ {
		if _, size := utf8.DecodeRune(p[i:]); i+size > at {
			return i
		}
	}
	return at
}
