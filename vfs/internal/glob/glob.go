// Package glob matches many doublestar globs at once, one name at a time, so
// that a walk knows where it need not look. A match covers all below it.
package glob

import (
	"errors"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxChoices bounds what the braces of one glob expand to.
const maxChoices = 1024

// A Pattern is a glob without braces, split at its slashes.
type Pattern []segment

type segment struct {
	kind kind
	text string
}

type kind uint8

const (
	literal kind = iota
	suffix       // a star and then text
	wild
	anyDepth
)

func (s segment) matches(name string) bool {
	if s.kind == suffix {
		return strings.HasSuffix(name, s.text)
	}
	return doublestar.MatchUnvalidated(s.text, name)
}

// Expand checks a glob and gives one clean glob for each choice in its braces.
func Expand(glob string) ([]string, error) {
	if glob == "" || strings.Contains(glob, "\x00") || !doublestar.ValidatePattern(glob) {
		return nil, errors.New("it is malformed; write it like .env, secrets/** or **/*.{pem,key}")
	}
	var done []string
	for todo := []string{glob}; len(todo) > 0; todo = todo[1:] {
		marks := braces(todo[0])
		if marks == nil {
			done = append(done, path.Clean(todo[0]))
			continue
		}
		before, after := todo[0][:marks[0]], todo[0][marks[len(marks)-1]+1:]
		for i := range marks[1:] {
			todo = append(todo, before+todo[0][marks[i]+1:marks[i+1]]+after)
		}
		if len(done)+len(todo)-1 > maxChoices {
			return nil, errors.New("its braces give more than 1024 choices; use a wildcard")
		}
	}
	return done, nil
}

// braces gives the offsets of the first pair of braces and of its own commas.
func braces(glob string) (marks []int) {
	depth, class := 0, false
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case class || c == '[':
			class = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				marks = append(marks, i)
			}
		case c == ',' && depth == 1:
			marks = append(marks, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return append(marks, i)
			}
		}
	}
	return nil
}

// Split divides a glob from Expand into the plain path that it starts with and
// the pattern for what lies below that.
func Split(glob string) (prefix string, rest Pattern) {
	if path.IsAbs(glob) {
		prefix = "/"
	}
	for text := range strings.SplitSeq(glob, "/") {
		switch s := parse(text); {
		case s.kind == literal && len(rest) == 0:
			prefix = path.Join(prefix, s.text)
		case s.kind != anyDepth || len(rest) == 0 || rest[len(rest)-1].kind != anyDepth:
			rest = append(rest, s)
		}
	}
	return prefix, rest
}

func parse(text string) segment {
	if text == "**" {
		return segment{kind: anyDepth}
	}
	if tail, ok := strings.CutPrefix(text, "*"); ok && !strings.ContainsAny(tail, `*?[\`) {
		return segment{suffix, tail}
	}
	var plain []byte
	for i := 0; i < len(text); i++ {
		if c := text[i]; c == '*' || c == '?' || c == '[' {
			return segment{wild, text}
		} else if c == '\\' && i+1 < len(text) {
			i++
		}
		plain = append(plain, text[i])
	}
	return segment{literal, string(plain)}
}

// Below gives the pattern that matches p below the plain path dir.
func (p Pattern) Below(dir string) Pattern {
	var whole Pattern
	for name := range strings.SplitSeq(dir, "/") {
		if name != "" {
			whole = append(whole, segment{literal, name})
		}
	}
	return append(whole, p...)
}

// Floats reports whether the pattern starts with **.
func (p Pattern) Floats() bool { return len(p) > 0 && p[0].kind == anyDepth }

// Deep reports whether the pattern has to be looked for at any depth.
func (p Pattern) Deep() bool {
	for i, s := range p {
		if s.kind == anyDepth && i < len(p)-1 {
			return true
		}
	}
	return false
}
