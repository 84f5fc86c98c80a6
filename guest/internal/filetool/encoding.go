package filetool

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An encoding is how a file stores text.
type encoding uint8

const (
	// inUTF8 reads each byte that is not valid UTF-8 as Latin-1.
	inUTF8 encoding = iota
	// inLatin1 reads as inUTF8 does, and writes Latin-1 where it can.
	inLatin1
	inUTF16LE
	inUTF16BE
)

// byteOrderMark returns the encoding that head announces and the mark's length.
func byteOrderMark(head []byte) (encoding, int) {
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return inUTF8, 3
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return inUTF16LE, 2
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return inUTF16BE, 2
	}
	return inUTF8, 0
}

func (e encoding) wide() bool { return e == inUTF16LE || e == inUTF16BE }

// decode returns the first character of p, which is not empty, and its length.
func (e encoding) decode(p []byte) (rune, int) {
	if !e.wide() {
		r, n := utf8.DecodeRune(p)
		if n == 1 {
			r = rune(p[0])
		}
		return r, n
	}
	if len(p) < 2 {
		return utf8.RuneError, 1
	}
	r := e.unit(p)
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(p) >= 4 {
		if r = utf16.DecodeRune(r, e.unit(p[2:])); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

func (e encoding) unit(p []byte) rune {
	if e == inUTF16LE {
		return rune(p[0]) | rune(p[1])<<8
	}
	return rune(p[0])<<8 | rune(p[1])
}

// encode appends r to p.
func (e encoding) encode(p []byte, r rune) []byte {
	switch {
	case e.wide() && r > 0xffff:
		high, low := utf16.EncodeRune(r)
		return e.encode(e.encode(p, high), low)
	case e == inUTF16LE:
		return append(p, byte(r), byte(r>>8))
	case e == inUTF16BE:
		return append(p, byte(r>>8), byte(r))
	case e == inLatin1 && r <= 0xff:
		return append(p, byte(r))
	}
	return utf8.AppendRune(p, r)
}

// toUTF8 converts p, returning p itself if it needs no change.
func (e encoding) toUTF8(p []byte) []byte {
	if !e.wide() && utf8.Valid(p) {
		return p
	}
	out := make([]byte, 0, len(p))
	for len(p) > 0 {
		r, n := e.decode(p)
		out, p = utf8.AppendRune(out, r), p[n:]
	}
	return out
}

// looksLatin1 reports whether p has bytes beyond ASCII, none of them UTF-8.
func looksLatin1(p []byte) bool {
	if utf8.Valid(p) {
		return false
	}
	for len(p) > 0 {
		_, n := utf8.DecodeRune(p)
		if n > 1 {
			return false
		}
		p = p[n:]
	}
	return true
}

// skipMark returns what follows r's byte order mark, with UTF-16 made UTF-8.
func skipMark(r *bufio.Reader) io.Reader {
	// A failure to read shows again at the next read.
	head, _ := r.Peek(3)
	enc, n := byteOrderMark(head)
	_, _ = r.Discard(n)
	if enc.wide() {
		return &utf16Reader{r: r, enc: enc}
	}
	return r
}

type utf16Reader struct {
	r       *bufio.Reader
	enc     encoding
	pending bytes.Buffer
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	if u.pending.Len() == 0 {
		raw, err := u.r.Peek(u.r.Size())
		if len(raw) == 0 || (err != nil && !errors.Is(err, io.EOF)) {
			return 0, err
		}
		// Unless the file ends here, a surrogate pair may continue beyond raw.
		at := 0
		for at < len(raw) && (err != nil || at+4 <= len(raw)) {
			r, n := u.enc.decode(raw[at:])
			u.pending.WriteRune(r)
			at += n
		}
		_, _ = u.r.Discard(at)
	}
	return u.pending.Read(p)
}

// sniffLen is how much of a file decides whether it is binary.
const sniffLen = 8 << 10

// kinds names binary formats. Those that are sure may have no early NUL byte.
var kinds = [...]struct {
	at          int
	magic, name string
	sure        bool
}{
	{0, "%PDF-", "a PDF document", true},
	{0, "\x89PNG\r\n", "a PNG image", true},
	{0, "\xff\xd8\xff", "a JPEG image", true},
	{0, "GIF8", "a GIF image", false},
	{8, "WEBP", "a WebP image", false},
	{8, "WAVE", "WAV audio", false},
	{0, "ID3", "MP3 audio", false},
	{4, "ftyp", "an MP4 or related media file", false},
	{0, "\x7fELF", "an ELF executable or library", true},
	{0, "\x00asm", "a WebAssembly module", true},
	{0, "PK\x03\x04", "a ZIP archive or Office document", true},
	{0, "\x1f\x8b", "gzip data", true},
	{0, "\x28\xb5\x2f\xfd", "Zstandard data", true},
	{0, "\xfd7zXZ", "xz data", true},
	{257, "ustar", "a tar archive", false},
	{0, "SQLite format 3", "an SQLite database", false},
}

// binaryKind names what a file that starts with head is, or returns "" for text.
func binaryKind(head []byte) string {
	hasNUL := bytes.IndexByte(head, 0) >= 0
	for _, k := range &kinds {
		if (hasNUL || k.sure) && len(head) > k.at && bytes.HasPrefix(head[k.at:], []byte(k.magic)) {
			return k.name
		}
	}
	if hasNUL {
		return "data with NUL bytes"
	}
	return ""
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
