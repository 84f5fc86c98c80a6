package filetool

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"unicode/utf8"
)

const (
	// maxColumns is the most bytes of one line that Grep shows.
	maxColumns = 500
	// maxContext bounds the lines that are held in case a match follows.
	maxContext = 10_000
)

// A pager passes on the entries that offset, head_limit and the budget allow.
type pager struct {
	out           *listing
	offset, limit int
	seen          int  // entries skipped or shown
	full          bool // an entry has been refused
}

func (p *pager) add(entry string) {
	switch {
	case p.full:
	case p.seen < p.offset:
		p.seen++
	case p.seen-p.offset == p.limit || !p.out.add(entry):
		p.full = true
	default:
		p.seen++
	}
}

// finish says where the page stands, with none as the text for no entries.
func (p *pager) finish(none string) {
	switch {
	case p.full:
		p.out.truncated = true
		p.out.note(fmt.Sprintf("[Showing entries %d-%d. There are more: continue with offset %d.]", p.offset+1, p.seen, p.seen))
	case p.seen == 0:
		p.out.note(none)
	case p.seen <= p.offset:
		p.out.note(fmt.Sprintf("[Offset %d is past the last entry, which is number %d.]", p.offset, p.seen))
	}
}

// A counter is the sink for the modes that show no text.
type counter struct {
	n     int
	first bool           // stop at the first match
	each  *regexp.Regexp // if set, count its matches rather than lines
}

func (*counter) plain([]byte) {}

func (c *counter) matched(lines []byte, matches [][]int) bool {
	if matches == nil && c.each != nil {
		matches = c.each.FindAllIndex(bytes.TrimSuffix(lines, []byte("\n")), maxMatches)
	}
	c.n += max(1, len(matches))
	return !c.first
}

// A printer is the sink that shows lines as ripgrep does: path:number:text for
// a match, path-number-text for context, and "--" between groups.
type printer struct {
	page          *pager
	re            *regexp.Regexp
	before, after int
	numbers, only bool

	// The rest is about the current file.
	path    string   // empty if it is the only file
	line    int      // number of the next line
	printed int      // number of the last line shown, or -1
	owed    int      // lines still to show after the last match
	held    []string // the lines just before line, at most before of them
}

func (p *printer) begin(path string) {
	p.path, p.line, p.printed, p.owed, p.held = path, 1, -1, 0, p.held[:0]
}

func (p *printer) plain(lines []byte) {
	for ; p.owed > 0 && len(lines) > 0; p.owed-- {
		end := lineEnd(lines, 0)
		p.print(p.line, "-", p.window(lines[:end], false))
		p.line += bytes.Count(lines[:end], []byte("\n"))
		lines = lines[end:]
	}
	p.line += bytes.Count(lines, []byte("\n"))
	start := len(lines)
	for n := 0; n < p.before && start > 0; n++ {
		start = lineStart(lines, start-1)
	}
	for line := range bytes.Lines(lines[start:]) {
		if line[len(line)-1] == '\n' {
			p.held = append(p.held, p.window(line, false))
		}
	}
	p.held = p.held[max(0, len(p.held)-p.before):]
}

func (p *printer) matched(lines []byte, matches [][]int) bool {
	for i, text := range p.held {
		p.print(p.line-len(p.held)+i, "-", text)
	}
	p.held, p.owed = p.held[:0], p.after
	if p.only {
		p.printMatches(lines, matches)
	} else {
		p.printLines(p.line, lines)
	}
	p.line += bytes.Count(lines, []byte("\n"))
	return !p.page.full
}

func (p *printer) printMatches(lines []byte, matches [][]int) {
	if matches == nil {
		matches = p.re.FindAllIndex(bytes.TrimSuffix(lines, []byte("\n")), maxMatches)
	}
	n, seen := p.line, 0
	for _, m := range matches {
		n += bytes.Count(lines[seen:m[0]], []byte("\n"))
		seen = m[0]
		p.printLines(n, lines[m[0]:m[1]])
	}
}

func (p *printer) printLines(n int, lines []byte) {
	for line := range bytes.Lines(lines) {
		if p.page.full {
			return
		}
		p.print(n, ":", p.window(line, !p.only))
		n++
	}
}

func (p *printer) print(n int, separator, text string) {
	if p.before+p.after > 0 && p.page.seen > 0 && n > p.printed+1 {
		p.page.add("--")
	}
	p.printed = n
	if p.numbers {
		text = strconv.Itoa(n) + separator + text
	}
	if p.path != "" {
		text = p.path + separator + text
	}
	p.page.add(text)
}

// window returns a line's text. Of a long line it returns the start, or the
// part around the first match.
func (p *printer) window(line []byte, findMatch bool) string {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	if len(line) <= maxColumns {
		return string(inUTF8.toUTF8(line))
	}
	start := 0
	if findMatch {
		if m := p.re.FindIndex(line); m != nil && m[1] > maxColumns {
			start = max(0, m[0]-maxColumns/5)
		}
	}
	boundary := func(i int) int {
		for n := 1; n < utf8.UTFMax && i > 0 && i < len(line) && !utf8.RuneStart(line[i]); n++ {
			i--
		}
		return i
	}
	start = boundary(start)
	end := boundary(min(len(line), start+maxColumns))
	text := string(inUTF8.toUTF8(line[start:end]))
	if start > 0 {
		text = ellipsis + text
	}
	if end < len(line) {
		text += ellipsis
	}
	return text
}
