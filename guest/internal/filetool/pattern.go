package filetool

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
)

// A pattern is a compiled Grep expression.
type pattern struct {
	re        *regexp.Regexp
	prefilter prefilter
	// wantsCR reports that the pattern names a carriage return, which must then
	// not be hidden from it.
	wantsCR bool
	// ascii patterns need no conversion of Latin-1 text.
	ascii bool
}

func compile(req *wire.FileGrep) (*pattern, error) {
	flags := "m"
	if req.IgnoreCase {
		flags += "i"
	}
	if req.Multiline {
		flags += "s"
	}
	source := translate(req.Pattern)
	// Parsed alone first, so that an error does not quote the flags.
	if _, err := syntax.Parse(source, syntax.Perl); err != nil {
		return nil, patternError(err)
	}
	source = "(?" + flags + ")" + source
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, patternError(err)
	}
	if !req.Multiline && names(tree, '\n') {
		return nil, errors.New("pattern has a newline, but lines are searched one at a time; set multiline to true")
	}
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, patternError(err)
	}
	return &pattern{
		re:        re,
		prefilter: newPrefilter(tree),
		wantsCR:   names(tree, '\r'),
		ascii:     isASCII(source) && !strings.Contains(source, `\x`) && !strings.Contains(source, `\p`),
	}, nil
}

func patternError(err error) error {
	bad, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return err
	}
	hint := "To match punctuation itself, put a backslash before it"
	for _, start := range []string{"(?=", "(?!", "(?<=", "(?<!"} {
		if strings.HasPrefix(bad.Expr, start) {
			hint = "Look-around is not supported; use grep -P in Bash"
		}
	}
	if bad.Code == syntax.ErrInvalidEscape && strings.ContainsAny(bad.Expr, "123456789") {
		hint = "Backreferences are not supported; use grep -P in Bash"
	}
	return fmt.Errorf("pattern is not a valid regular expression: %s: `%.200s`. %s", bad.Code, bad.Expr, hint)
}

// names reports whether r is one of the expression's literal characters.
func names(re *syntax.Regexp, r rune) bool {
	return (re.Op == syntax.OpLiteral && slices.Contains(re.Rune, r)) ||
		slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return names(sub, r) })
}

// translate rewrites the escapes that ripgrep has and Go lacks or reads otherwise.
func translate(pattern string) string {
	var b strings.Builder
	classAt := -1 // where the members of the open [class] start
	for i := 0; i < len(pattern); {
		rest := pattern[i:]
		text, n := rest[:1], 1
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			text, n = translateEscape(rest, classAt >= 0)
		case classAt < 0 && strings.HasPrefix(rest, "[^"):
			classAt = i + 2
		case classAt < 0 && rest[0] == '[':
			classAt = i + 1
		case strings.HasPrefix(rest, "[:") && strings.Contains(rest, ":]"):
			n = strings.Index(rest, ":]") + 2
			text = rest[:n]
		case rest[0] == ']' && i > classAt:
			classAt = -1
		}
		b.WriteString(text)
		i += n
	}
	return b.String()
}

// translateEscape returns Go's form of the escape that s starts with, and the
// length of the original.
func translateEscape(s string, inClass bool) (string, int) {
	const word = `\pL\pM\p{Nd}_`
	switch {
	case strings.HasPrefix(s, `\u{`):
		return `\x`, 2
	case s[1] == 'u' && len(s) >= 6:
		return `\x{` + s[2:6] + `}`, 6
	case s[1] == 'w' && inClass:
		return word, 2
	case inClass:
	case s[1] == 'w':
		return "[" + word + "]", 2
	case s[1] == 'W':
		return "[^" + word + "]", 2
	case strings.HasPrefix(s, `\b{start}`), strings.HasPrefix(s, `\b{end}`):
		return `\b`, strings.IndexByte(s, '}') + 1
	case s[1] == '<' || s[1] == '>':
		return `\b`, 2
	}
	return s[:2], 2
}
