package tool

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func inUTF16(order binary.AppendByteOrder, s string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func allLines(t *testing.T, r io.Reader) []string {
	t.Helper()
	var got []string
	for lines := NewLines(r); ; {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return got
		}
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(line))
	}
}

func TestLinesEncodings(t *testing.T) {
	const text = "\uFEFFa\r\n\r\n \t\n😀\u0a0a\n\uFEFFc"
	for _, input := range []string{text, text + "\n", inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text+"\r\n")} {
		if got := allLines(t, iotest.OneByteReader(strings.NewReader(input))); !slices.Equal(got, []string{"a", "😀\u0a0a", "c"}) {
			t.Errorf("%q gave %q", input, got)
		}
	}
	for input, want := range map[string][]string{
		"":                            nil,
		"\xff":                        {"\xff"},
		"\xff\xfe\x00\xd8\n\x00a\x00": {"\xff", "a"},
		"\xff\xfea\x00b":              {"a\xff"},
	} {
		if got := allLines(t, strings.NewReader(input)); !slices.Equal(got, want) {
			t.Errorf("%q gave %q", input, got)
		}
	}
}

// forbidden fails the test where a pipe with nothing in it would block.
type forbidden struct{ t *testing.T }

func (f forbidden) Read([]byte) (int, error) {
	f.t.Error("read beyond the line")
	return 0, io.EOF
}

func TestLinesDoesNotWaitForMore(t *testing.T) {
	for _, input := range []string{"1\n", inUTF16(binary.LittleEndian, "\uFEFF1\n")} {
		if got, err := NewLines(io.MultiReader(strings.NewReader(input), forbidden{t})).Next(); string(got) != "1" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestLinesReportsAFailedRead(t *testing.T) {
	lines := NewLines(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe)))
	if got, err := lines.Next(); got != nil || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLinesGoesOnAfterALongOne(t *testing.T) {
	fill := strings.Repeat("x", MaxCall)
	lines := NewLines(strings.NewReader(`{"id":"7","input":{"file_path":"f","content":"` + fill + "\"}}\n" + fill + "\r\n" + fill + "x\nlast"))
	_, err := lines.Next()
	if long, ok := errors.AsType[*TooLongError](err); !ok || *long != (TooLongError{ID: "7", Field: "input.content"}) {
		t.Fatalf("got %v", err)
	}
	if line, err := lines.Next(); len(line) != MaxCall {
		t.Fatalf("a line at the limit gave %d bytes, %v", len(line), err)
	}
	if _, err := lines.Next(); err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Fatalf("a line one byte over gave %v", err)
	}
	if line, err := lines.Next(); string(line) != "last" {
		t.Fatalf("got %.20q, %v", line, err)
	}
}
