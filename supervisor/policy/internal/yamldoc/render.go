package yamldoc

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Text returns a string to put in a document.
func Text(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }

// List returns a list of strings to put in a document.
func List(items ...string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		n.Content = append(n.Content, Text(item))
	}
	return n
}

// Map returns a mapping to put in a document, from keys and values in turn.
func Map(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

// A style is the way that new text is written, to match what surrounds it.
type style struct{ flow, json bool }

func (d *Doc) styleIn(n *yaml.Node) style {
	return style{flow: isFlow(n), json: isFlow(d.Root) && len(d.Root.Content) > 0 && d.Root.Content[0].Style&yaml.DoubleQuotedStyle != 0}
}

// inline writes n on one line.
func (s style) inline(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode {
		return s.scalar(n.Value)
	}
	s.flow = true
	if n.Kind == yaml.MappingNode {
		return "{" + strings.Join(s.entries(n), ", ") + "}"
	}
	return "[" + strings.Join(s.entries(n), ", ") + "]"
}

// entries writes each item or pair of n for a place between brackets.
func (s style) entries(n *yaml.Node) (entries []string) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			entries[i/2] += ": " + s.inline(child)
		} else {
			entries = append(entries, s.inline(child))
		}
	}
	return entries
}

// lines writes the items or pairs of n in block style.
func (s style) lines(n *yaml.Node) (lines []string) {
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode && wantsBlock(child):
			below := indented("  ", s.lines(child))
			below[0] = "-" + below[0][1:]
			lines = append(lines, below...)
		case n.Kind == yaml.SequenceNode:
			lines = append(lines, "- "+s.inline(child))
		case i%2 == 0:
			lines = append(lines, s.inline(child)+":")
		case wantsBlock(child):
			lines = append(lines, indented("  ", s.lines(child))...)
		default:
			lines[len(lines)-1] += " " + s.inline(child)
		}
	}
	return lines
}

// wantsBlock leaves strings, and short lists of them, on one line.
func wantsBlock(n *yaml.Node) bool {
	return len(n.Content) > 0 && (n.Kind == yaml.MappingNode || n.Content[0].Kind != yaml.ScalarNode || len(n.Content) > 3)
}

func indented(indent string, lines []string) []string {
	for i := range lines {
		lines[i] = indent + lines[i]
	}
	return lines
}

// scalar quotes all but what every YAML reader takes for a string.
func (s style) scalar(value string) string {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	safe := letters + "0123456789 ._-/"
	if !s.flow {
		safe += "()*~=+,'"
	}
	lower := strings.ToLower(value)
	if !s.json && value != "" && strings.Contains(letters, lower[:1]) && strings.Trim(lower, safe) == "" && len(lower) == len(value) &&
		!strings.HasSuffix(value, " ") && !slices.Contains(strings.Fields("y n yes no on off true false null"), lower) {
		return value
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A string always encodes.
	return strings.TrimSuffix(quoted.String(), "\n")
}
