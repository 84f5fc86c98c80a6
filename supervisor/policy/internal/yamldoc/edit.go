package yamldoc

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Each edit changes the tree and the text alike, then parses the text and
// compares. So a layout that the edit misjudges is refused, and never misread.
// After an error the Doc must be thrown away.

var errLayout = errors.New("the file's layout at this place cannot be edited safely; make the change by hand")

// A splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

func insert(at int, text string) splice { return splice{at, at, text} }

// Append adds items to the list at a path of keys below a mapping, which it makes if need be.
func (d *Doc) Append(mapping *yaml.Node, path []string, items ...*yaml.Node) error {
	more := &yaml.Node{Kind: yaml.SequenceNode, Content: items}
	list := Get(mapping, path...)
	// An empty [] is a placeholder, and says nothing of the style that is wanted.
	if list == nil || len(list.Content) == 0 && d.end(list)-d.start(list) <= len("null") {
		return d.Set(mapping, path, more)
	}
	return d.extend(list, more)
}

// Set gives a value to a path of keys below a mapping, making the keys that are missing.
func (d *Doc) Set(mapping *yaml.Node, path []string, value *yaml.Node) error {
	old := Get(mapping, path[0])
	if old != nil && old.Kind == yaml.MappingNode && len(path) > 1 {
		return d.Set(old, path[1:], value)
	}
	for _, key := range slices.Backward(path[1:]) {
		value = Map(Text(key), value)
	}
	if old == nil {
		return d.extend(mapping, Map(Text(path[0]), value))
	}
	i := slices.Index(mapping.Content, old)
	colon := d.skip(d.end(mapping.Content[i-1]))
	if !strings.HasPrefix(d.text[colon:], ":") {
		return errLayout
	}
	s, from, to := d.styleIn(mapping), colon+1, max(colon+1, d.end(old))
	mapping.Content[i] = value
	if !s.flow && wantsBlock(value) {
		return d.commit(splice{from, to, ""}, d.linesAfter(to, mapping.Column+1, s.lines(value)))
	}
	if old.Kind == yaml.ScalarNode && !IsNull(old) { // Keeps a value in its column.
		return d.commit(splice{d.start(old), to, s.inline(value)})
	}
	return d.commit(splice{from, to, " " + s.inline(value)})
}

// extend adds the content of more to that of n, which is of the same kind.
func (d *Doc) extend(n, more *yaml.Node) error {
	s, end, old := d.styleIn(n), d.end(n), n.Content
	n.Content = slices.Concat(old, more.Content)
	if !s.flow {
		return d.commit(d.linesAfter(end, n.Column-1, s.lines(more)))
	}
	entries := s.entries(more)
	if len(old) == 0 {
		return d.commit(insert(d.start(n)+1, strings.Join(entries, ", ")))
	}
	first, last := old[len(old)-1], d.end(old[len(old)-1])
	if n.Kind == yaml.MappingNode {
		first = old[len(old)-2]
	}
	indent, ownLine := d.indent(d.start(first))
	if !ownLine {
		return d.commit(insert(last, ", "+strings.Join(entries, ", ")))
	}
	text := d.newline() + strings.Join(indented(indent, entries), ","+d.newline())
	if comma, ok := d.commaAfter(last); ok && d.endsLine(comma+1) {
		return d.commit(insert(d.lineEnd(comma), text+","))
	} else if !ok && d.endsLine(last) { // A comment stays with its item.
		return d.commit(insert(last, ","), insert(d.lineEnd(last), text))
	}
	return d.commit(insert(last, ","+text))
}

// linesAfter inserts lines below the one that holds at, and below the comments
// that continue it: those that are indented further than the new lines.
func (d *Doc) linesAfter(at, indent int, lines []string) splice {
	margin := strings.Repeat(" ", indent)
	for at = d.lineEnd(at); at < len(d.text); at = d.lineEnd(d.nextLine(at)) {
		rest, ok := strings.CutPrefix(d.text[d.nextLine(at):], margin+" ")
		if !ok || !strings.HasPrefix(strings.TrimLeft(rest, " "), "#") {
			break
		}
	}
	return insert(at, d.newline()+strings.Join(indented(margin, lines), d.newline()))
}

// Remove takes an item out of a list, with the comments on its own lines.
func (d *Doc) Remove(list *yaml.Node, i int) error {
	items := list.Content
	from, to := d.start(items[i]), d.end(items[i])
	list.Content = slices.Delete(slices.Clone(items), i, i+1)
	if !isFlow(list) {
		line := items[i].Line
		for line > list.Line && !strings.HasPrefix(d.text[d.offset(line, list.Column):], "-") {
			line--
		}
		if len(list.Content) == 0 {
			*list = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		}
		return d.commit(d.removeLines(d.offset(line, 1), to))
	}
	var splices []splice
	_, ownLine := d.indent(from)
	comma, hasComma := d.commaAfter(to)
	switch {
	case hasComma && d.lineOf(comma) == d.lineOf(to):
		to = len(d.text) - len(strings.TrimLeft(d.text[comma+1:], " \t"))
	case hasComma:
		splices = append(splices, splice{comma, comma + 1, ""})
	case i > 0:
		if comma, _ = d.commaAfter(d.end(items[i-1])); d.lineOf(comma) == d.lineOf(from) {
			from = comma
		} else {
			splices = append(splices, splice{comma, comma + 1, ""})
		}
	}
	if ownLine && d.endsLine(to) {
		return d.commit(append(splices, d.removeLines(from, to))...)
	}
	return d.commit(append(splices, splice{from, to, ""})...)
}

// removeLines takes out whole lines with the break before them, since the last may have none after it.
func (d *Doc) removeLines(from, to int) splice {
	before := strings.TrimSuffix(strings.TrimSuffix(d.text[:d.lineStart(from)], "\n"), "\r")
	return splice{len(before), d.lineEnd(to), ""}
}

func (d *Doc) newline() string {
	if len(d.lines) == 1 {
		return "\n"
	}
	return d.text[d.lineEnd(0):d.lines[1]]
}

func (d *Doc) commit(splices ...splice) error {
	slices.SortStableFunc(splices, func(a, b splice) int { return a.from - b.from })
	var text strings.Builder
	at := 0
	for _, s := range splices {
		if s.from < at {
			return errLayout
		}
		text.WriteString(d.text[at:s.from] + s.text)
		at = s.to
	}
	want := d.Root
	d.text = text.String() + d.text[at:]
	if d.parse() != nil || d.Root == nil || !same(d.Root, want) {
		return errLayout
	}
	return nil
}

func same(a, b *yaml.Node) bool {
	if IsNull(a) || IsNull(b) {
		return IsNull(a) == IsNull(b)
	}
	// A block of text at the very end of a file gains a line break when more follows.
	return a.Kind == b.Kind && strings.TrimSuffix(a.Value, "\n") == strings.TrimSuffix(b.Value, "\n") && slices.EqualFunc(a.Content, b.Content, same)
}
