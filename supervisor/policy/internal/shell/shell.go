// Package shell lists the commands and files of a script without running it.
package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

type Span struct{ Start, End int }
type Script struct {
	Commands []*Command
	Files    []File
}
type File struct {
	Span
	Path           string
	Write, Operand bool
}
type Command struct {
	Span
	Words       []string
	Dir, Doubt  string
	Parent      *Command
	Transparent bool
}
type Reading struct{ Text, Doubt string }

func (f File) IsScratch() bool             { return strings.HasPrefix(f.Path, "/tmp/") }
func (f File) MayConnect() bool            { return strings.HasPrefix(f.Path, "/dev/tcp/") }
func (c *Command) IsRelative() bool        { return strings.HasPrefix(c.Words[0], "./") }
func (c *Command) IsGlue() bool            { return c.Words[0] == "cd" }
func (c *Command) NamedIn(w []string) bool { return w[len(w)-1] == c.Words[0] }
func (c *Command) Spellings() []string     { return []string{strings.Join(c.Words, " ")} }
func (c *Command) Readings() []Reading     { return []Reading{{Text: strings.Join(c.Words, " ")}} }

// Analyze lists the simple commands of a script.
func Analyze(source, dir, _ string) *Script {
	f, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		return &Script{Commands: []*Command{{Words: []string{pattern.Any}}}}
	}
	s := &Script{}
	syntax.Walk(f, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			c := &Command{Span: Span{int(n.Pos().Offset()), int(n.End().Offset())}, Dir: dir}
			for _, w := range call.Args {
				text := w.Lit()
				if text == "" {
					text = pattern.Any
				}
				c.Words = append(c.Words, text)
			}
			s.Commands = append(s.Commands, c)
		}
		return true
	})
	return s
}
