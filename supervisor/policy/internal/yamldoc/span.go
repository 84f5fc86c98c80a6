package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

const blanks = " \t\r\n"

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func (d *Doc) start(n *yaml.Node) int { return d.offset(n.Line, n.Column) }

// end finds where a node's text stops, which the parser does not record.
func (d *Doc) end(n *yaml.Node) int {
	at := d.start(n)
	if at == len(d.text) {
		return at
	}
	if n.Kind == yaml.ScalarNode {
		return d.scalarEnd(n, at)
	}
	bracketed := isFlow(n) && (d.text[at] == '[' || d.text[at] == '{') // The pair in [a: b] has no braces.
	if at++; len(n.Content) > 0 {
		at = d.end(n.Content[len(n.Content)-1])
	}
	if !bracketed {
		return at
	}
	if comma, ok := d.commaAfter(at); ok {
		at = comma + 1
	}
	return min(d.skip(at)+1, len(d.text))
}

func (d *Doc) scalarEnd(n *yaml.Node, at int) int {
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		quote := d.text[at]
		for at++; at < len(d.text); at++ {
			if quote == '"' && d.text[at] == '\\' || quote == '\'' && strings.HasPrefix(d.text[at:], "''") {
				at++
			} else if d.text[at] == quote {
				return at + 1
			}
		}
		return len(d.text)
	}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		at = d.lineEnd(at)
	}
	// Without quotes, only the space between words differs from the text.
	for word := range strings.FieldsSeq(n.Value) {
		if i := strings.Index(d.text[at:], word); i >= 0 {
			at += i + len(word)
		}
	}
	return at
}

// skip passes over blanks and comments.
func (d *Doc) skip(at int) int {
	for {
		at = len(d.text) - len(strings.TrimLeft(d.text[at:], blanks))
		if !strings.HasPrefix(d.text[at:], "#") {
			return at
		}
		at = d.lineEnd(at)
	}
}

func (d *Doc) commaAfter(at int) (int, bool) {
	at = d.skip(at)
	return at, strings.HasPrefix(d.text[at:], ",")
}

// indent returns what precedes at on its line, if that is blank.
func (d *Doc) indent(at int) (string, bool) {
	before := d.text[d.lineStart(at):at]
	return before, strings.Trim(before, blanks) == ""
}

// endsLine reports whether at most a comment follows at on its line.
func (d *Doc) endsLine(at int) bool { return d.skip(at) >= d.lineEnd(at) }
