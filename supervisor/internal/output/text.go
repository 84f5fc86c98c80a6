package output

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Split shares limit between two streams that need the given numbers of bytes.
// A stream that needs no more than half is kept whole, and the other has the
// rest. The shares add up to limit.
func Split(limit int, stdout, stderr int64) (int, int) {
	limit = max(limit, 0)
	if stdout < stderr {
		long, short := Split(limit, stderr, stdout)
		return short, long
	}
	short := min(stderr, int64(limit/2))
	if spare := int64(limit) - stdout - stderr; spare > 0 && stderr > 0 {
		short += spare / 2
	}
	return limit - int(short), int(short)
}

// cut shows a stream of total bytes, which starts with head and ends with tail,
// in budget bytes. The text of each of the two must be at least that long.
func cut(head, tail []byte, total int64, budget int) string {
	// The count is not known yet, but has no more digits than the total.
	room := budget - len(marker(total))
	if room < 0 {
		n := prefix(head, budget)
		// A character that the end of head splits must not be shown as invalid.
		for i := range n {
			if int64(len(head)) < total && !utf8.FullRune(head[i:]) {
				return text(head[:i])
			}
		}
		return text(head[:n])
	}
	head = head[:prefix(head, room/2)]
	tail = tail[len(tail)-suffix(tail, room-textLen(head)):]
	return text(head) + marker(total-int64(len(head)+len(tail))) + text(tail)
}

func marker(omitted int64) string {
	return fmt.Sprintf("\n[... %d bytes omitted ...]\n", omitted)
}

// text returns p with U+FFFD in place of each invalid byte.
func text(p []byte) string {
	if utf8.Valid(p) {
		return string(p)
	}
	var b strings.Builder
	for _, r := range string(p) {
		b.WriteRune(r)
	}
	return b.String()
}

// textLen returns len(text(p)).
func textLen(p []byte) int {
	if utf8.Valid(p) {
		return len(p)
	}
	n := 0
	for _, r := range string(p) {
		n += utf8.RuneLen(r)
	}
	return n
}

// prefix returns the length of the longest start of p whose text fits in room.
func prefix(p []byte, room int) int {
	n := 0
	for n < len(p) {
		r, size := utf8.DecodeRune(p[n:])
		if room -= utf8.RuneLen(r); room < 0 {
			break
		}
		n += size
	}
	return n
}

// suffix returns the length of the longest end of p whose text fits in room.
func suffix(p []byte, room int) int {
	n := 0
	for n < len(p) {
		r, size := utf8.DecodeLastRune(p[:len(p)-n])
		if room -= utf8.RuneLen(r); room < 0 {
			break
		}
		n += size
	}
	return n
}
