// Package display prints what a sandbox or a client chose, so that it cannot steer the terminal.
package display

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"

	"github.com/cordon-run/cordon/cmd/internal/prompt"
)

// Line makes text one line, with all of it to be seen.
func Line(text string) string { return strings.ReplaceAll(prompt.Visible(text), "\t", "<U+0009>") }

// Lines is Line for text that may keep its newlines and tabs.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = prompt.Visible(line)
	}
	return strings.Join(lines, "\n")
}

// Path quotes a name that is not plain, so that a script can still tell what it is.
func Path(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name || Line(name) != name {
		return strconv.QuoteToASCII(name)
	}
	return name
}

// Table prints rows under a heading, whose columns are its words.
func Table(heading string, rows [][]string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// JSON prints one line. It also escapes the controls beyond ASCII, which encoding/json lets through.
func JSON[T any](value T) error { return WriteJSON(os.Stdout, value) }

// WriteJSON is JSON for any writer.
func WriteJSON[T any](w io.Writer, value T) error {
	var text, out bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r == '\n' || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err := out.WriteTo(w)
	return err
}

// When writes a time as "5m ago" or "in 3d", and none as nothing.
func When(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	away, format := time.Until(t), "in %d%s"
	if away <= 0 {
		away, format = -away, "%d%s ago"
	}
	unit, name := time.Second, "s"
	switch {
	case away >= 48*time.Hour:
		unit, name = 24*time.Hour, "d"
	case away >= 2*time.Hour:
		unit, name = time.Hour, "h"
	case away >= 2*time.Minute:
		unit, name = time.Minute, "m"
	}
	return fmt.Sprintf(format, away.Round(unit)/unit, name)
}

// Count writes "1 call" or "2 calls".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
