// Package pattern matches commands against patterns in which * spans anything.
// A command may have holes, where its text is not known until it runs.
package pattern

import "strings"

// Holes are control characters, which Clean removes from real text.
const (
	// Any stands for any number of words, or none.
	Any = "\x00"
	// Word stands for text within one word.
	Word = "\x01"
	// Number stands for digits.
	Number = "\x02"
	// star is the wildcard of a pattern. A quoted * is an ordinary character.
	star = "\x03"
)

// Known reports whether text has no holes.
func Known(text string) bool { return FirstHole(text) < 0 }

// FirstHole returns the index of the first hole, or -1.
func FirstHole(text string) int {
	for i := range len(text) {
		if text[i] <= Number[0] {
			return i
		}
	}
	return -1
}

// Clean makes literal text safe to mix with holes.
func Clean(text string) string {
	return replaceUpTo(star[0], text, "\x1a")
}

// Fill puts the same text into every hole.
func Fill(text, with string) string { return replaceUpTo(Number[0], text, with) }

func replaceUpTo(last byte, text, with string) string {
	var b strings.Builder
	done := 0
	for i := range len(text) {
		if text[i] <= last {
			b.WriteString(text[done:i])
			b.WriteString(with)
			done = i + 1
		}
	}
	if done == 0 {
		return text
	}
	return b.String() + text[done:]
}

// A Pattern matches the words of a command, joined by spaces.
type Pattern struct {
	text string
	// pieces is the text between the stars.
	pieces []string
	// open says that any further words may follow.
	open bool
}

// A SyntaxError is a fault at a byte offset of a pattern.
type SyntaxError struct {
	Offset  int
	Message string
}

// Compile reads a pattern. Quotes are removed as a shell would remove them.
func Compile(source string) (Pattern, *SyntaxError) {
	if rest, ok := strings.CutSuffix(strings.TrimRight(source, " "), ":*"); ok {
		source = rest + " *"
	}
	var text []byte
	var quote byte
	opened := 0
	for i := 0; i < len(source); i++ {
		c := source[i]
		switch {
		case c <= star[0]:
			return Pattern{}, &SyntaxError{i, "it holds a control character; remove it"}
		case c == '\\' && i+1 < len(source) && source[i+1] > star[0] && (quote == 0 || source[i+1] == '*' || quote == '"' && strings.IndexByte(`"\$`, source[i+1]) >= 0):
			i++
			text = append(text, source[i])
		case c == '*':
			if len(text) == 0 || text[len(text)-1] != star[0] {
				text = append(text, star[0])
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			text = append(text, c)
		case c == '"' || c == '\'':
			quote, opened = c, i
		case strings.IndexByte(";|&\n", c) >= 0:
			return Pattern{}, &SyntaxError{i, "each command of a list or pipe is judged by itself, so this would never match; write one rule for each command, or quote the character"}
		case c == '<' || c == '>':
			return Pattern{}, &SyntaxError{i, "redirections are no part of a command; leave it out, and name the file in an Edit(...) or Read(...) rule"}
		case c == ' ' || c == '\t':
			if len(text) > 0 && text[len(text)-1] != ' ' {
				text = append(text, ' ')
			}
		default:
			text = append(text, c)
		}
	}
	if quote != 0 {
		return Pattern{}, &SyntaxError{opened, "this quote is never closed; close it, or put a backslash before it"}
	}
	return build(strings.TrimRight(string(text), " ")), nil
}

func build(text string) Pattern {
	text, open := strings.CutSuffix(text, " "+star)
	return Pattern{text: text, pieces: strings.Split(text, star), open: open}
}

// Quote writes a word so that Compile reads it literally.
func Quote(word string) string {
	if word != "" && !strings.ContainsAny(word, " \t\n;|&<>*\\'\"$`()") {
		return word
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `*`, `\*`, `$`, `\$`).Replace(word) + `"`
}

// String is the same for patterns that differ only in spelling.
func (p Pattern) String() string {
	text := strings.ReplaceAll(strings.ReplaceAll(p.text, "*", `\*`), star, "*")
	if p.open {
		text += " *"
	}
	return text
}

// All reports whether p matches every command.
func (p Pattern) All() bool { return p.text == star }

// Prefix is the text that every match starts with.
func (p Pattern) Prefix() string { return p.pieces[0] }

// Words returns the words of p. Those with a wildcard equal no real word.
func (p Pattern) Words() []string { return strings.Fields(p.text) }

// Sample is a command that p matches, with a hole for each wildcard. A pattern
// that matches the sample matches all that p does.
func (p Pattern) Sample() string {
	text := strings.ReplaceAll(p.text, star, Any)
	if p.open {
		text += " " + Any
	}
	return text
}

// WithProgram replaces the first word.
func (p Pattern) WithProgram(name string) Pattern {
	if _, rest, ok := strings.Cut(p.text, " "); ok {
		name += " " + rest
	}
	q := build(name)
	q.open = p.open
	return q
}

// Match reports whether p matches the command whatever its holes hold.
func (p Pattern) Match(command string) bool {
	rest, ok := strings.CutPrefix(command, p.pieces[0])
	if !ok {
		return false
	}
	if len(p.pieces) == 1 {
		return rest == "" || p.open && rest[0] == ' '
	}
	last := p.pieces[len(p.pieces)-1]
	for _, piece := range p.pieces[1 : len(p.pieces)-1] {
		if _, rest, ok = strings.Cut(rest, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, last) || p.open && strings.Contains(rest, last+" ")
}

// MayMatch reports whether p matches the command for some content of its holes.
// It costs at most the product of the two lengths.
func (p Pattern) MayMatch(command string) bool {
	hole := FirstHole(command)
	if hole < 0 {
		return p.Match(command)
	}
	if n := min(hole-1, len(p.pieces[0])); n > 0 && command[:n] != p.text[:n] {
		return false
	}
	text := p.text
	if p.open {
		text += " " + star
	}
	// at[i] says that text[:i] can match what has been read of the command.
	states := make([]bool, 2*(len(text)+1))
	at, next := states[:len(text)+1], states[len(text)+1:]
	at[0] = true
	for j := 0; j < len(command); j++ {
		c := command[j]
		// A word that is only Any may vanish, and take a space with it.
		optional := c == ' ' && (loneAny(command, j+1) || j == 1 && loneAny(command, 0))
		clear(next)
		alive := false
		for i := range at {
			if i > 0 && at[i-1] && text[i-1] == star[0] {
				at[i] = true
			}
			switch {
			case c == Number[0]:
				next[i] = at[i] || i > 0 && next[i-1] && (text[i-1] == star[0] || '0' <= text[i-1] && text[i-1] <= '9')
			case c <= Word[0]:
				// One word holds spaces only where a pattern looks inside the arguments.
				next[i] = at[i] || i > 0 && next[i-1] && (c == Any[0] || text[i-1] != ' ' || len(p.pieces) > 1 && i > len(p.pieces[0]))
			case at[i] && (optional || i < len(text) && text[i] == star[0]):
				next[i] = true
			default:
				next[i] = i > 0 && at[i-1] && text[i-1] == c
			}
			alive = alive || next[i]
		}
		if !alive {
			return false
		}
		at, next = next, at
	}
	end := len(p.text)
	return at[end] || at[len(text)] || p.open && at[len(text)-1] || end > 0 && text[end-1] == star[0] && at[end-1]
}

func loneAny(command string, i int) bool {
	return i < len(command) && command[i] == Any[0] && (i+1 == len(command) || command[i+1] == ' ')
}

// EndsWord reports whether Prefix ends where a word does.
func (p Pattern) EndsWord() bool { return len(p.pieces) == 1 }
