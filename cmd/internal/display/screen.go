package display

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"
)

// AtTerminal reports whether standard output is one.
func AtTerminal() bool { return term.IsTerminal(syscall.Stdout) }

// Content lets write fill standard output: exactly, unless that is a terminal.
func Content(write func(io.Writer) error) error {
	if !AtTerminal() {
		return write(os.Stdout)
	}
	s := &screen{to: os.Stdout}
	err := write(s)
	return errors.Join(err, s.flush(len(s.rest)))
}

// A screen applies Lines to a stream. rest is a character that has only begun.
type screen struct {
	to   io.Writer
	rest []byte
}

func (s *screen) Write(p []byte) (int, error) {
	s.rest = append(s.rest, p...)
	whole := len(s.rest)
	for i := max(whole-utf8.UTFMax+1, 0); i < whole; i++ {
		if !utf8.FullRune(s.rest[i:]) {
			whole = i
		}
	}
	return len(p), s.flush(whole)
}

func (s *screen) flush(n int) error {
	text := Lines(string(s.rest[:n]))
	s.rest = bytes.Clone(s.rest[n:])
	_, err := io.WriteString(s.to, text)
	return err
}
