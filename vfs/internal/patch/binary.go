package patch

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"fmt"
)

// writeLiteral writes a blob as a binary hunk: deflated, then in base 85.
func writeLiteral(w *bufio.Writer, b *blob) error {
	fmt.Fprintf(w, "literal %d\n", b.size())
	lines := &base85{w: w}
	z, err := zlib.NewWriterLevel(lines, zlib.BestSpeed)
	if err != nil {
		return err
	}
	if err := b.copyTo(z); err != nil {
		return err
	}
	if err := z.Close(); err != nil {
		return err
	}
	if err := lines.flush(); err != nil {
		return err
	}
	return w.WriteByte('\n')
}

// base85 writes git's lines of up to 52 bytes, each led by its length.
type base85 struct {
	w    *bufio.Writer
	line [52]byte
	n    int
}

const (
	lengthDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	base85Digits = "0123456789" + lengthDigits + "!#$%&()*+-;<=>?@^_`{|}~"
)

func (e *base85) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(e.line[e.n:], rest)
		e.n, rest = e.n+n, rest[n:]
		if e.n == len(e.line) {
			if err := e.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (e *base85) flush() error {
	if e.n == 0 {
		return nil
	}
	clear(e.line[e.n:])
	out := append(e.w.AvailableBuffer(), lengthDigits[e.n-1])
	for i := 0; i < e.n; i += 4 {
		var group [5]byte
		for j, v := 4, binary.BigEndian.Uint32(e.line[i:]); j >= 0; j, v = j-1, v/85 {
			group[j] = base85Digits[v%85]
		}
		out = append(out, group[:]...)
	}
	e.n = 0
	_, err := e.w.Write(append(out, '\n'))
	return err
}
