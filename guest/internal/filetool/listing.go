package filetool

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cordon-run/cordon/guest/wire"
)

// noteRoom is kept free for the notes that follow a listing.
const noteRoom = 300

// A listing builds a reply from whole lines, within a budget.
type listing struct {
	room      int
	lines     []string
	notes     []string
	truncated bool
}

func newListing(budget int) *listing {
	return &listing{room: budget - min(noteRoom, budget/2)}
}

// add appends a line and reports whether it fitted. The first always does, cut
// if need be, so that a reader who continues from there makes progress.
func (l *listing) add(line string) bool {
	line = printable(line)
	if len(line) > l.room {
		l.truncated = true
		if len(l.lines) > 0 {
			return false
		}
		line = clip(line, max(0, l.room-len(ellipsis))) + ellipsis
	}
	l.room -= len(line) + 1
	l.lines = append(l.lines, line)
	return true
}

// note adds a remark after the lines.
func (l *listing) note(text string) { l.notes = append(l.notes, text) }

func (l *listing) reply() wire.FileReply {
	text := strings.Join(l.lines, "\n")
	if len(l.lines) > 0 && len(l.notes) > 0 {
		text += "\n\n"
	}
	return wire.FileReply{Text: text + strings.Join(l.notes, "\n"), Truncated: l.truncated}
}

const ellipsis = "[...]"

// clip returns at most the first n bytes of s, without splitting a character.
func clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// counted returns "1 file" or "2 files".
func counted[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
