package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// maxBraceWords bounds what one word's braces expand to.
const maxBraceWords = 256

// A word is an argument after expansion.
type word struct {
	text string
	// shown keeps ~, $NAME and globs as they are written, as a rule may name them so.
	shown string
}

func literal(text string) word { return word{text, text} }

func (w word) known() bool { return pattern.Known(w.text) }

// splits reports whether it may be several words, or none.
func (w word) splits() bool { return strings.Contains(w.text, pattern.Any) }

func (w word) isFlag() bool { return len(w.text) > 1 && w.text[0] == '-' }

func join(words []word) string {
	return joinBy(words, func(w word) string { return w.text })
}

// texts returns the words joined, and joined as shown if that differs.
func texts(words []word) []string {
	if slices.ContainsFunc(words, func(w word) bool { return w.text != w.shown }) {
		return []string{join(words), joinShown(words)}
	}
	return []string{join(words)}
}

func joinShown(words []word) string {
	return joinBy(words, func(w word) string { return w.shown })
}

func joinBy(words []word, text func(word) string) string {
	var b strings.Builder
	b.Grow(64)
	for i, w := range words {
		if i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(text(w))
	}
	return b.String()
}

// A quoting is the set of rules by which text is expanded.
type quoting int

const (
	unquoted quoting = iota
	// assigned is unquoted, but neither split nor globbed.
	assigned
	doubleQuoted
	hereDocument
)

// An expansion is a word being built.
type expansion struct {
	text, shown []byte
	// text[globStart:globEnd] spans the wildcards. bracket is one past the first [.
	globStart, globEnd, bracket int
}

func (e *expansion) add(text, shown string) {
	e.text, e.shown = append(e.text, text...), append(e.shown, shown...)
}

func (e *expansion) addLiteral(text string) {
	text = strings.ReplaceAll(pattern.Clean(text), carriageReturn, "\r")
	e.add(text, text)
}

func (e *expansion) markGlob(start int) {
	if e.globEnd == 0 || start < e.globStart {
		e.globStart = start
	}
	e.globEnd = len(e.text)
}

func isLiteral(w *syntax.Word) bool {
	if len(w.Parts) != 1 {
		return false
	}
	_, ok := w.Parts[0].(*syntax.Lit)
	return ok
}

// fields expands an argument into the words that a program gets.
func (w *walker) fields(arg *syntax.Word) []word {
	if w.exceeded != "" {
		return []word{literal(pattern.Any)}
	}
	// Most words are just what they look like.
	if isLiteral(arg) {
		if text := arg.Parts[0].(*syntax.Lit).Value; !strings.ContainsAny(text, `\*?[{~`+carriageReturn) {
			return []word{literal(pattern.Clean(text))}
		}
	}
	alternatives := expandBraces(arg)
	if alternatives == nil {
		return []word{literal(pattern.Any)}
	}
	words := make([]word, 0, len(alternatives))
	for _, parts := range alternatives {
		field := w.expand(parts, unquoted)
		vanishes := field.text == "" && !slices.ContainsFunc(parts, func(p syntax.WordPart) bool {
			_, plain := p.(*syntax.Lit)
			return !plain
		})
		if !w.spend(len(field.text) + wordCost) {
			return []word{literal(pattern.Any)}
		} else if !vanishes {
			words = append(words, field)
		}
	}
	return words
}

func (w *walker) expand(parts []syntax.WordPart, q quoting) word {
	var e expansion
	if len(parts) > 0 && q <= assigned {
		parts = w.tilde(&e, parts)
	}
	w.expandInto(&e, parts, q)
	text, shown := string(e.text), string(e.shown)
	if e.globEnd > 0 {
		hole := pattern.Word
		if e.globEnd-e.globStart == len(text) || strings.Contains(text, pattern.Any) {
			hole = pattern.Any
		}
		text = text[:e.globStart] + hole + text[e.globEnd:]
		if !w.facts.rely("nullglob") {
			text = pattern.Any
		}
	}
	if len(text) > 1 && strings.Trim(text, pattern.Any) == "" {
		text = pattern.Any
	}
	if len(parts) > 0 && q == unquoted {
		// A script with Windows line ends means the same to its author.
		if _, plain := parts[len(parts)-1].(*syntax.Lit); plain && len(text) > 1 {
			text, shown = strings.TrimSuffix(text, "\r"), strings.TrimSuffix(shown, "\r")
		}
	}
	return word{text, shown}
}

func (w *walker) tilde(e *expansion, parts []syntax.WordPart) []syntax.WordPart {
	lit, ok := parts[0].(*syntax.Lit)
	if !ok || !strings.HasPrefix(lit.Value, "~") {
		return parts
	}
	user, _, _ := strings.Cut(lit.Value, "/")
	if user != "~" && !among(user, "~+ ~-") && !syntax.ValidName(user[1:]) {
		return parts
	}
	if user == "~" && w.facts.rely("HOME") {
		e.add(w.home, user)
	} else {
		e.add(pattern.Word, user)
	}
	return append([]syntax.WordPart{&syntax.Lit{Value: lit.Value[len(user):]}}, parts[1:]...)
}

func (w *walker) expandInto(e *expansion, parts []syntax.WordPart, q quoting) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			e.unescape(p.Value, q)
		case *syntax.SglQuoted:
			if p.Dollar {
				e.decodeANSI(p.Value)
			} else {
				e.addLiteral(p.Value)
			}
		case *syntax.DblQuoted:
			w.expandInto(e, p.Parts, doubleQuoted)
		case *syntax.ParamExp:
			e.add(w.variable(p, q == unquoted), showParameter(p))
		case *syntax.CmdSubst:
			text := w.result(p, q == unquoted)
			e.add(text, text)
		case *syntax.ArithmExp:
			e.add(pattern.Word, pattern.Word)
		case *syntax.ProcSubst:
			e.add("/dev/fd/"+pattern.Number, pattern.Word)
		case *syntax.BraceExp: // A sequence, such as {1..9}.
			hole := pattern.Any
			if _, err := strconv.ParseUint(p.Elems[0].Lit()+p.Elems[1].Lit(), 10, 64); err == nil {
				hole = pattern.Number
			}
			e.add(hole, hole)
		default:
			e.add(pattern.Any, pattern.Any)
		}
	}
}

func showParameter(p *syntax.ParamExp) string {
	switch {
	case !isPlain(p):
		return pattern.Any
	case p.Short:
		return "$" + p.Param.Value
	}
	return "${" + p.Param.Value + "}"
}

func isPlain(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Names == 0 && p.Exp == nil
}

func (e *expansion) unescape(text string, q quoting) {
	for {
		i := strings.IndexAny(text, `\*?[]`)
		if i < 0 {
			e.addLiteral(text)
			return
		}
		e.addLiteral(text[:i])
		c := text[i]
		text = text[i+1:]
		if c == '\\' && text != "" && (q <= assigned || strings.IndexByte("$`\\\n", text[0]) >= 0 || q == doubleQuoted && text[0] == '"') {
			if text[0] != '\n' {
				e.addLiteral(text[:1])
			}
			text = text[1:]
			continue
		}
		e.addLiteral(string(c))
		switch {
		case q != unquoted:
		case c == '*' || c == '?':
			e.markGlob(len(e.text) - 1)
		case c == '[' && e.bracket == 0:
			e.bracket = len(e.text)
		case c == ']' && e.bracket > 0:
			e.markGlob(e.bracket - 1)
		}
	}
}

// decodeANSI reads the inside of $'…'.
func (e *expansion) decodeANSI(text string) {
	for {
		before, rest, found := strings.Cut(text, `\`)
		if e.addLiteral(before); !found || rest == "" {
			return
		}
		if i := strings.IndexByte(`abeEfnrtv\'"?`, rest[0]); i >= 0 {
			e.addLiteral("\a\b\x1b\x1b\f\n\r\t\v\\'\"?"[i : i+1])
			text = rest[1:]
			continue
		}
		base, most, digits := 16, 0, "0123456789abcdefABCDEF"
		switch c := rest[0]; {
		case c == 'x', c == 'u', c == 'U':
			most, rest = 2<<strings.IndexByte("xuU", c), rest[1:]
		case '0' <= c && c <= '7':
			base, most, digits = 8, 3, "01234567"
		case c != 'c':
			e.addLiteral(`\`)
			text = rest
			continue
		}
		head := rest[:min(most, len(rest))]
		size := len(head) - len(strings.TrimLeft(head, digits))
		n, err := strconv.ParseUint(rest[:size], base, 32)
		if err != nil || n > 0xff && base == 8 {
			e.add(pattern.Word, pattern.Word)
			return
		} else if n == 0 { // It ends the string, as in C.
			return
		}
		if most <= 3 {
			e.addLiteral(string([]byte{byte(n)}))
		} else {
			e.addLiteral(string(rune(n)))
		}
		text = rest[size:]
	}
}

// expandBraces returns the words that a{b,c} stands for, or nil if they are too
// many or cannot be told.
func expandBraces(arg *syntax.Word) [][]syntax.WordPart {
	braces, renames := 0, false
	for i, part := range arg.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			braces += strings.Count(p.Value, "{")
			renames = renames || strings.Contains(p.Value, "$")
		case *syntax.ParamExp:
			// Braces come first, so $a{b,c} reads the variables ab and ac.
			if p.Short && i+1 < len(arg.Parts) {
				next, ok := arg.Parts[i+1].(*syntax.Lit)
				renames = renames || ok && strings.IndexAny(next.Value, "{,}") == 0
			}
		}
	}
	if braces == 0 {
		return [][]syntax.WordPart{arg.Parts}
	}
	split := syntax.Word{Parts: slices.Clone(arg.Parts)}
	if braces > maxNesting || arg.End().Offset()-arg.Pos().Offset() > 4096 {
		return nil
	}
	syntax.SplitBraces(&split)
	words := alternatives(split.Parts)
	if renames && len(words) > 1 {
		return nil
	}
	return words
}

func alternatives(parts []syntax.WordPart) [][]syntax.WordPart {
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		brace, ok := part.(*syntax.BraceExp)
		if !ok || brace.Sequence {
			for i := range words {
				words[i] = append(words[i], part)
			}
			continue
		}
		var endings, next [][]syntax.WordPart
		for _, elem := range brace.Elems {
			more := alternatives(elem.Parts)
			if endings = append(endings, more...); more == nil || len(words)*len(endings) > maxBraceWords {
				return nil
			}
		}
		for _, start := range words {
			for _, ending := range endings {
				next = append(next, slices.Concat(start, ending))
			}
		}
		words = next
	}
	return words
}
