package filetool

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	chunkLen = 128 << 10
	// maxHeld is the most text searched at once: one line, or with multiline one
	// file. Anything longer is searched in pieces.
	maxHeld = 32 << 20
	// maxMatches bounds the positions remembered for one piece of text.
	maxMatches = 250_000
)

var (
	errBinary  = errors.New("it is a binary file")
	errPieces  = errors.New("it was searched in pieces of 32 MiB, and a match across two is missed")
	errTooMany = errors.New("it has too many matches to list")
)

// A sink receives a file's text in order, as runs of whole lines.
type sink interface {
	// plain takes lines that do not match.
	plain(lines []byte)
	// matched takes lines that do, with where in them the matches are if that is
	// already known. It reports whether to go on.
	matched(lines []byte, matches [][]int) bool
}

// A scanner searches one file after another, reusing its buffers.
type scanner struct {
	pattern   *pattern
	multiline bool
	reader    *bufio.Reader
	buf       []byte
}

func newScanner(p *pattern, multiline bool) *scanner {
	return &scanner{pattern: p, multiline: multiline, reader: bufio.NewReaderSize(nil, sniffLen), buf: make([]byte, chunkLen)}
}

// scan feeds a file to out. It stops at the first piece that has a NUL byte.
func (s *scanner) scan(file io.Reader, out sink) error {
	s.reader.Reset(file)
	r := skipMark(s.reader)
	var partial error
	for held, size := 0, chunkLen; ; {
		n, err := io.ReadFull(r, s.buf[held:size])
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !last {
			return err
		}
		if bytes.IndexByte(s.buf[held:held+n], 0) >= 0 {
			return errBinary
		}
		held += n
		end := held
		if !last {
			end = bytes.LastIndexByte(s.buf[:held], '\n') + 1
			if end == 0 || s.multiline {
				if size < maxHeld {
					size *= 4
					s.buf = append(s.buf, make([]byte, max(0, size-len(s.buf)))...)
					continue
				}
				partial = errPieces
			}
			if end == 0 {
				end = held
			}
		}
		more, err := s.search(s.normalize(s.buf[:end]), out)
		if err != nil {
			return err
		}
		if !more {
			return nil
		}
		if last {
			return partial
		}
		held = copy(s.buf, s.buf[end:held])
	}
}

// normalize makes text what Read would show, in place where it can.
func (s *scanner) normalize(text []byte) []byte {
	if !s.pattern.wantsCR && bytes.IndexByte(text, '\r') >= 0 {
		kept := text[:0]
		for line := range bytes.Lines(text) {
			if body, ok := bytes.CutSuffix(line, []byte("\r\n")); ok {
				kept = append(append(kept, body...), '\n')
			} else {
				kept = append(kept, line...)
			}
		}
		text = kept
	}
	if !s.pattern.ascii {
		text = inUTF8.toUTF8(text)
	}
	return text
}

func (s *scanner) search(text []byte, out sink) (more bool, err error) {
	s.pattern.prefilter.reset(text)
	if s.multiline {
		return s.searchAcross(text, out)
	}
	done := 0
	for from := 0; from < len(text); {
		at := s.pattern.prefilter.candidate(from)
		if at == len(text) {
			break
		}
		start, end := lineStart(text, at), lineEnd(text, at)
		if s.pattern.re.Match(bytes.TrimSuffix(text[start:end], []byte("\n"))) {
			out.plain(text[done:start])
			if done = end; !out.matched(text[start:end], nil) {
				return false, nil
			}
		}
		from = end
	}
	out.plain(text[done:])
	return true, nil
}

// searchAcross lets matches span lines. Those that share a line are one run.
func (s *scanner) searchAcross(text []byte, out sink) (more bool, err error) {
	var matches [][]int
	if s.pattern.prefilter.candidate(0) < len(text) {
		matches = s.pattern.re.FindAllIndex(text, maxMatches)
	}
	if len(matches) == maxMatches {
		err = errTooMany
	}
	done := 0
	for len(matches) > 0 {
		start, end, n := lineStart(text, matches[0][0]), 0, 0
		if start == len(text) || start < done {
			break // An empty match at the very end is in no new line.
		}
		for ; n < len(matches) && (n == 0 || matches[n][0] < end); n++ {
			m := matches[n]
			if last := max(m[0], m[1]-1); last >= end {
				end = lineEnd(text, last)
			}
			m[0], m[1] = m[0]-start, m[1]-start
		}
		out.plain(text[done:start])
		if !out.matched(text[start:end], matches[:n]) {
			return false, nil
		}
		done, matches = end, matches[n:]
	}
	out.plain(text[done:])
	return true, err
}

func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd returns the place after the newline that ends the line at at.
func lineEnd(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}
