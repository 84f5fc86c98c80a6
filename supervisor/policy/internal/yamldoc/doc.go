// Package yamldoc reads a YAML or JSON file as a tree with positions, and edits
// its text in place, so that all but the edited spot stays byte for byte.
//
// It takes only the part of YAML that JSON also has: no anchors, aliases, tags
// or second documents. So a small file cannot stand for a large tree.
package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// maxDepth is how deep lists and mappings may nest.
const maxDepth = 16

// A Doc is a parsed file.
type Doc struct {
	// Root is nil if the file holds nothing but comments. An edit replaces every node.
	Root *yaml.Node

	encoding encoding
	text     string
	// lines holds the offset at which each begins.
	lines []int
}

// An Error is a fault in the text. Line and Column count from 1, in characters.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return fmt.Sprintf("%d:%d: %s", e.Line, e.Column, e.Message) }

// Parse reads UTF-8, or UTF-16 that has a byte order mark.
func Parse(data []byte) (*Doc, *Error) {
	d := &Doc{}
	var ok bool
	if d.text, d.encoding, ok = decode(data); !ok {
		return nil, &Error{1, 1, "the file is damaged UTF-16; save it again as UTF-8"}
	}
	return d, d.parse()
}

// Bytes returns the file in the encoding that it came in.
func (d *Doc) Bytes() []byte { return d.encoding.encode(d.text) }

func (d *Doc) parse() *Error {
	d.Root, d.lines = nil, []int{0}
	for i := range len(d.text) {
		if d.text[i] == '\n' || d.text[i] == '\r' && !strings.HasPrefix(d.text[i+1:], "\n") {
			d.lines = append(d.lines, i+1)
		}
	}
	if err := d.checkCharacters(); err != nil {
		return err
	}
	text := joinSurrogates(d.text)
	// The library refuses this directive, though it reads what follows.
	if rest, ok := strings.CutPrefix(text, "%YAML 1.2"); ok {
		text = "%YAML 1.1" + rest
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return d.diagnose(err)
		}
		if len(doc.Content) == 0 || IsNull(doc.Content[0]) {
			continue
		}
		if d.Root != nil {
			return &Error{doc.Line, doc.Column, `a second document begins here; remove the "---", and merge the two`}
		}
		d.Root = doc.Content[0]
		if err := checkPlain(d.Root, 1); err != nil {
			return err
		}
	}
}

func checkPlain(n *yaml.Node, depth int) *Error {
	switch {
	case n.Anchor != "" || n.Kind == yaml.AliasNode:
		return &Error{n.Line, n.Column, `anchors and aliases are not supported; write the value out, in quotes if it begins with "&" or "*"`}
	case n.Style&yaml.TaggedStyle != 0:
		return &Error{n.Line, n.Column, `tags are not supported; put a value that begins with "!" in quotes`}
	case depth > maxDepth:
		return &Error{n.Line, n.Column, tooDeep()}
	}
	for _, child := range n.Content {
		if err := checkPlain(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func tooDeep() string {
	return fmt.Sprintf("this is nested more than %d deep; look for brackets that are not closed", maxDepth)
}

// IsNull reports whether n is a value left out, or written as null or ~.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// Get returns the value at a path of keys below n, or nil.
func Get(n *yaml.Node, path ...string) *yaml.Node {
	if n == nil || len(path) == 0 {
		return n
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == path[0] {
			return Get(n.Content[i+1], path[1:]...)
		}
	}
	return nil
}

// Cut returns the character at which YAML ended an unquoted value that has a
// bracket open: "#" or ",". Such a value was most likely meant to go on.
func (d *Doc) Cut(n *yaml.Node) string {
	if n.Style != 0 || strings.Count(n.Value, "(") <= strings.Count(n.Value, ")") {
		return ""
	}
	if rest := strings.TrimLeft(d.text[d.end(n):], " \t"); rest != "" && (rest[0] == '#' || rest[0] == ',') {
		return rest[:1]
	}
	return ""
}

// Inside returns the position of a byte of n's value, or that of n if escapes
// or line breaks make the value differ from its text.
func (d *Doc) Inside(n *yaml.Node, offset int) *yaml.Node {
	text := d.text[d.start(n):d.end(n)]
	i := strings.Index(text, n.Value)
	if i < 0 || i > 1 || offset > len(n.Value) {
		return n
	}
	return &yaml.Node{Line: n.Line, Column: n.Column + utf8.RuneCountInString(text[:i+offset])}
}

func (d *Doc) offset(line, column int) int {
	if line > len(d.lines) {
		return len(d.text)
	}
	at := d.lines[max(line, 1)-1]
	for ; column > 1 && at < len(d.text); column-- {
		_, size := utf8.DecodeRuneInString(d.text[at:])
		at += size
	}
	return at
}

func (d *Doc) lineOf(at int) int { return sort.SearchInts(d.lines, at+1) }

func (d *Doc) lineStart(at int) int { return d.lines[d.lineOf(at)-1] }

// lineEnd is before the line break.
func (d *Doc) lineEnd(at int) int {
	if i := strings.IndexAny(d.text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(d.text)
}

func (d *Doc) nextLine(at int) int { return d.offset(d.lineOf(at)+1, 1) }

func (d *Doc) errorAt(at int, format string, args ...any) *Error {
	return &Error{d.lineOf(at), utf8.RuneCountInString(d.text[d.lineStart(at):at]) + 1, fmt.Sprintf(format, args...)}
}
