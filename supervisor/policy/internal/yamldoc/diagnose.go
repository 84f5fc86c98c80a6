package yamldoc

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"
)

// diagnose turns the parser's account of a fault, which is in terms of its
// grammar, into the slip that most likely caused it.
func (d *Doc) diagnose(err error) *Error {
	if strings.Contains(err.Error(), "max depth") {
		return &Error{1, 1, tooDeep()}
	}
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{1, 1, "this is not valid YAML: " + err.Error()}
	}
	at := d.offset(syntax.Mark.Line, syntax.Mark.Column)
	context := d.offset(syntax.ContextMark.Line, syntax.ContextMark.Column)
	start := d.lineStart(at)
	line, before := d.text[start:d.lineEnd(at)], d.text[start:at]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]
	says := func(words string) bool { return strings.Contains(syntax.Message+" "+syntax.ContextMsg, words) }

	// These are noticed up to a line late.
	for _, first := range d.lines[max(d.lineOf(at)-2, 0):d.lineOf(at)] {
		if i := strings.Index(d.text[first:d.lineEnd(first)], ":\u00a0"); i >= 0 {
			return d.errorAt(first+i+1, "a no-break space follows this colon, as pasted from a web page; type a plain one")
		}
		if first = d.skip(first); strings.HasPrefix(d.text[first:], "//") {
			return d.errorAt(first, "comments begin with #, not //")
		}
	}
	switch {
	case strings.HasPrefix(line, "```"):
		return d.errorAt(start, "this is Markdown's fence around the text; remove it")
	case says("unknown anchor") || says("an alias"):
		if says("an alias") {
			at = context
		}
		word := d.text[at:d.lineEnd(at)]
		if i := strings.IndexAny(word, " ,]}"); i >= 0 {
			word = word[:i]
		}
		return d.errorAt(at, "YAML takes a value that begins with * for an alias; put it in quotes: %.80q", word)
	case strings.Contains(indent, "\t") && !says("flow"):
		return d.errorAt(start+strings.Index(indent, "\t"), "this line is indented with a tab; YAML takes only spaces")
	case strings.Contains(indent, "\u00a0"):
		return d.errorAt(start+strings.Index(indent, "\u00a0"), "this line is indented with no-break spaces, as pasted from a web page; type plain ones")
	case strings.ContainsAny(line, CurlyQuotes):
		return d.errorAt(start+strings.IndexAny(line, CurlyQuotes), `YAML does not take curly quotes for quotes; type straight ones (")`)
	case says("escape"):
		return d.errorAt(at, `a backslash in double quotes begins an escape; write it twice, or use single quotes`)
	case says("quoted scalar"):
		return d.errorAt(context, "this quote is never closed")
	case says("mapping values are not allowed") && strings.Contains(before, ": "):
		return d.errorAt(at, `YAML takes ": " inside a value for another key; put the whole value in quotes`)
	case says("mapping values are not allowed"):
		return d.errorAt(start+len(indent), `this key does not line up with the one before it, or that one lacks its ": "`)
	case says("simple key"):
		return d.errorAt(context, `this key lacks a colon and a space after it, as in "key: value"`)
	case says("flow"):
		return d.errorAt(at, "%s, in the brackets that open on line %d; look for a missing comma or bracket, and put values that have , [ ] { } or # in quotes",
			syntax.Message, d.lineOf(context))
	case says("block") && strings.TrimSpace(before) == "":
		return d.errorAt(at, "this line is not indented like the others of its list or section; line it up with them")
	}
	return d.errorAt(at, "this is not valid YAML (%s); if it is one value, put all of it in quotes", syntax.Message)
}

// CurlyQuotes are what word processors make of quotes.
const CurlyQuotes = "“”‘’„"
