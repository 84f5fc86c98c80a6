package tool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

const utf8BOM = "\xef\xbb\xbf"

// Lines reads calls, one a line, in UTF-8 or in UTF-16 with a byte order mark.
type Lines struct {
	r       *bufio.Reader
	started bool
	err     error // what ended the input
}

// NewLines returns a Lines that reads from r.
func NewLines(r io.Reader) *Lines { return &Lines{r: bufio.NewReaderSize(r, 64<<10)} }

// Next returns the next line that is not blank, without its ending, as soon as
// it is complete. The caller may keep it. A line of more than MaxCall bytes
// gives a *TooLongError, after which Next goes on. The end is io.EOF.
func (l *Lines) Next() ([]byte, error) {
	if !l.started {
		l.started = true
		l.detectEncoding()
	}
	for l.err == nil {
		line, dropped := l.read()
		if l.err != nil && !errors.Is(l.err, io.EOF) {
			break
		}
		// Each of several concatenated files may bring a byte order mark.
		line = bytes.TrimPrefix(line, []byte(utf8BOM))
		if !dropped {
			line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		}
		if len(line) > MaxCall {
			return nil, tooLong(line[:MaxCall])
		}
		if len(bytes.TrimLeft(line, whitespace)) > 0 {
			return line, nil
		}
	}
	return nil, l.err
}

// read consumes one line, and drops what is clearly beyond the limit.
func (l *Lines) read() (line []byte, dropped bool) {
	const most = len(utf8BOM) + MaxCall + len("\r\n")
	for {
		part, err := l.r.ReadSlice('\n')
		fits := min(len(part), most-len(line))
		if need := len(line) + fits; need > cap(line) {
			// append grows a large slice slowly, leaving five times its size in garbage.
			line = append(make([]byte, 0, min(max(need, 4*cap(line)), most)), line...)
		}
		line = append(line, part[:fits]...)
		dropped = dropped || fits < len(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			l.err = err
			return line, dropped
		}
	}
}

// detectEncoding waits for a second byte only if the first may start a mark.
func (l *Lines) detectEncoding() {
	var start []byte
	if start, l.err = l.r.Peek(1); l.err != nil || start[0] < 0xfe {
		return
	}
	switch start, _ = l.r.Peek(2); string(start) {
	case "\xff\xfe":
		l.r = bufio.NewReader(&utf16Reader{r: l.r, order: binary.LittleEndian})
	case "\xfe\xff":
		l.r = bufio.NewReader(&utf16Reader{r: l.r, order: binary.BigEndian})
	}
}

// utf16Reader converts UTF-16 to UTF-8. What is not valid UTF-16 becomes a byte
// that is not valid UTF-8, so that the parser refuses that one call.
type utf16Reader struct {
	r       *bufio.Reader
	order   binary.ByteOrder
	pending bytes.Buffer
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	// Stopping at a line's end means never waiting for more than that line.
	for r := rune(0); r != '\n' && u.pending.Len() < len(p); {
		var err error
		switch r, err = u.readRune(); {
		case err != nil && u.pending.Len() == 0:
			return 0, err
		case err != nil:
			return u.pending.Read(p)
		case r < 0:
			u.pending.WriteByte(0xff)
		default:
			u.pending.WriteRune(r)
		}
	}
	return u.pending.Read(p)
}

// readRune returns a negative rune for a lone surrogate or a last odd byte.
func (u *utf16Reader) readRune() (rune, error) {
	unit, err := u.r.Peek(2)
	if len(unit) == 0 || (err != nil && !errors.Is(err, io.EOF)) {
		return 0, err
	}
	r, size := rune(-1), len(unit)
	if size == 2 {
		r = rune(u.order.Uint16(unit))
	}
	if high := r; utf16.IsSurrogate(high) {
		r = -1
		if pair, _ := u.r.Peek(4); len(pair) == 4 {
			if both := utf16.DecodeRune(high, rune(u.order.Uint16(pair[2:]))); both != utf8.RuneError {
				r, size = both, 4
			}
		}
	}
	_, err = u.r.Discard(size)
	return r, err
}
