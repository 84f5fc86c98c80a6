package filetool

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxLiterals is the most strings worth a pass each over the text.
const maxLiterals = 32

// A prefilter finds where a pattern could match, by strings of which every match
// has one. That is about a hundred times faster than running the expression.
type prefilter struct {
	literals [][]byte // none if the pattern has no such strings
	fold     bool     // whether they are in lower case, to be found in either

	text    []byte // what is being searched; nil if every place is a candidate
	lowered []byte
	next    []int // for each literal, its first known place in text
}

func newPrefilter(re *syntax.Regexp) prefilter {
	p := prefilter{fold: folds(re)}
	for _, s := range requiredLiterals(re) {
		literal := []byte(s)
		if p.fold {
			lowerASCII(literal)
		}
		p.literals = append(p.literals, literal)
	}
	p.next = make([]int, len(p.literals))
	return p
}

// reset starts a search of text.
func (p *prefilter) reset(text []byte) {
	p.text = text
	switch {
	case len(p.literals) == 0:
		p.text = nil
	case !p.fold:
	case bytes.Contains(text, []byte("\u212a")), bytes.Contains(text, []byte("\u017f")):
		// These are other cases of k and s.
		p.text = nil
	default:
		p.lowered = append(p.lowered[:0], text...)
		lowerASCII(p.lowered)
		p.text = p.lowered
	}
	for i := range p.next {
		p.next[i] = -1
	}
}

// candidate returns the first place at or after from that could be part of a
// match, or the text's length. from must not decrease between calls.
func (p *prefilter) candidate(from int) int {
	if p.text == nil {
		return from
	}
	for i, literal := range p.literals {
		if p.next[i] < from {
			p.next[i] = len(p.text)
			if at := bytes.Index(p.text[from:], literal); at >= 0 {
				p.next[i] = from + at
			}
		}
	}
	return slices.Min(p.next)
}

// requiredLiterals returns strings of which every match of re has one, or nil.
func requiredLiterals(re *syntax.Regexp) []string {
	var best []string
	consider := func(set []string) {
		if shortest(set) > shortest(best) {
			best = set
		}
	}
	switch re.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches any invalid byte, and only ASCII is folded here.
		unusable := func(r rune) bool {
			return r == utf8.RuneError || (r >= utf8.RuneSelf && re.Flags&syntax.FoldCase != 0)
		}
		for run := range strings.FieldsFuncSeq(string(re.Rune), unusable) {
			consider([]string{run})
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			consider(requiredLiterals(sub))
		}
	case syntax.OpRepeat:
		if re.Min > 0 {
			return requiredLiterals(re.Sub[0])
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			set := requiredLiterals(sub)
			if best = append(best, set...); set == nil || len(best) > maxLiterals {
				return nil
			}
		}
	}
	return best
}

func shortest(set []string) int {
	if len(set) == 0 {
		return 0
	}
	return len(slices.MinFunc(set, func(a, b string) int { return len(a) - len(b) }))
}

func folds(re *syntax.Regexp) bool {
	return (re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0) || slices.ContainsFunc(re.Sub, folds)
}

func lowerASCII(p []byte) {
	for i, c := range p {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		p[i] = c
	}
}
