package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// A walker gathers a Script from a syntax tree.
type walker struct {
	Script
	source, home string
	// dirs are the folders that the shell may be in, the likeliest first.
	// trail holds all that it has moved to.
	dirs, trail []string
	facts       facts
	// parent runs the nested script that is being walked. Offsets in that script
	// mean nothing to a reader, so all of it is placed at the parent.
	parent      *Command
	depth, work int
	// exceeded names the bound that ended the walk.
	exceeded string
}

// An input is what a command can read on its standard input.
type input struct {
	// text has holes where it is not known. It is empty if the input is inherited.
	text string
	file bool
}

func (w *walker) spend(bytes int) bool {
	if w.work += bytes; w.work > maxWork {
		w.exceeded = "it expands to too much text"
	} else if len(w.Commands) > maxCommands || len(w.Files) > 8*maxCommands {
		w.exceeded = fmt.Sprintf("it has more than %d commands, or names too many files", maxCommands)
	}
	return w.exceeded == ""
}

// deeper runs f one level of nesting down.
func (w *walker) deeper(f func()) {
	if w.depth >= maxNesting {
		w.exceeded = fmt.Sprintf("it is nested more than %d deep", maxNesting)
		return
	}
	w.depth++
	f()
	w.depth--
}

// apart runs f as another process, whose changes of folder end with it.
func (w *walker) apart(f func()) {
	dirs, trail := w.dirs, w.trail
	f()
	w.dirs, w.trail = dirs, trail
}

func (w *walker) span(n syntax.Node) Span {
	if w.parent != nil {
		return w.parent.Span
	}
	end := min(int(n.End().Offset()), len(w.source))
	return Span{min(int(n.Pos().Offset()), end), end}
}

// unknown records a command that could be any.
func (w *walker) unknown(at Span, why string) {
	w.Commands = append(w.Commands, &Command{Span: at, words: []word{literal(pattern.Any)}, Doubt: why, Dir: w.dirs[0], Parent: w.parent})
}

// unreadable records a script that could do anything.
func (w *walker) unreadable(at Span, why string) {
	w.unknown(at, why)
	w.Files = append(w.Files, File{Span: at, Path: "/" + pattern.Any, Doubt: why}, File{Span: at, Path: "/" + pattern.Any, Doubt: why, Write: true})
}

func (w *walker) list(stmts []*syntax.Stmt) {
	for _, s := range stmts {
		before, mark := w.dirs, len(w.trail)
		w.stmt(s, input{})
		if w.depth == 0 {
			w.learn(s)
		}
		if len(w.trail) > mark && !w.surelyMoved(s) {
			w.mayBeIn(slices.Concat(before, w.trail[mark:]))
		}
	}
}

func (w *walker) stmt(s *syntax.Stmt, in input) {
	if s == nil || !w.spend(1) {
		return
	}
	if s.Background {
		foreground := *s
		foreground.Background = false
		w.apart(func() { w.stmt(&foreground, in) })
		return
	}
	for _, r := range s.Redirs {
		w.redirect(r)
	}
	switch c := s.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		w.call(c, w.inputOf(s, in))
	case *syntax.BinaryCmd:
		w.binary(c, in)
	case *syntax.DeclClause:
		w.declaration(c)
	default:
		w.deeper(func() { w.compound(c) })
	}
}

func (w *walker) binary(c *syntax.BinaryCmd, in input) {
	switch c.Op {
	case syntax.AndStmt:
		w.stmt(c.X, input{})
		w.stmt(c.Y, input{})
	case syntax.OrStmt:
		before := w.dirs
		w.stmt(c.X, input{})
		after := w.dirs
		w.mayBeIn(before)
		if w.stmt(c.Y, input{}); among(programOf(c.Y), "exit return") {
			w.dirs = after
		}
	default:
		w.apart(func() { w.stmt(c.X, in) })
		w.apart(func() { w.stmt(c.Y, input{text: w.output(c.X)}) })
	}
}

func (w *walker) compound(cmd syntax.Command) {
	switch c := cmd.(type) {
	case *syntax.Subshell:
		w.apart(func() { w.list(c.Stmts) })
	case *syntax.Block:
		w.list(c.Stmts)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			w.list(c.Cond)
			w.list(c.Then)
		}
	case *syntax.WhileClause:
		w.list(c.Cond)
		w.list(c.Do)
	case *syntax.ForClause:
		w.loop(c)
	case *syntax.FuncDecl:
		if c.Name != nil {
			w.facts.bind(c.Name.Value + "()")
		}
		w.stmt(c.Body, input{})
	case *syntax.CoprocClause:
		w.coprocess(c)
	default:
		w.expansions(c)
	}
}

// coprocess mends the parser's reading of `coproc git push`, in which git is the
// program. A name comes only before a compound command.
func (w *walker) coprocess(c *syntax.CoprocClause) {
	w.apart(func() {
		w.stmt(c.Stmt, input{})
		if c.Name != nil {
			w.expansions(c.Name)
			switch c.Stmt.Cmd.(type) {
			case *syntax.Block, *syntax.Subshell, *syntax.WhileClause, *syntax.ForClause, *syntax.IfClause, *syntax.CaseClause:
			default:
				w.unknown(w.span(c), "the coprocess is ambiguous")
			}
		}
	})
}

// expansions finds the commands within words, tests and arithmetic.
func (w *walker) expansions(root syntax.Node) {
	text, plain := root.(*syntax.Word)
	if plain && isLiteral(text) {
		return
	}
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			w.list([]*syntax.Stmt{n})
			return false
		case *syntax.CmdSubst:
			w.substitution(n.Stmts)
			return false
		case *syntax.ProcSubst:
			w.substitution(n.Stmts)
			return false
		case *syntax.ParamExp, *syntax.ArithmExp:
			if node != root {
				w.deeper(func() { w.expansions(node) })
				return false
			}
			if p, ok := n.(*syntax.ParamExp); ok {
				w.parameter(p)
			}
		case *syntax.SglQuoted:
			// Quotes protect nothing in "${x:-'$(…)'}", in subscripts and in arithmetic.
			if _, test := root.(*syntax.TestClause); test {
				w.subscript(n.Value, w.span(n))
			} else if _, choice := root.(*syntax.CaseClause); !plain && !choice {
				w.reexpand(n.Value, w.span(n))
			}
		case *syntax.ExtGlob:
			w.reexpand(n.Pattern.Value, w.span(n))
		case *syntax.BinaryArithm:
			if name, ok := n.X.(*syntax.Word); ok && strings.HasSuffix(n.Op.String(), "=") && !among(n.Op.String(), "== != <= >=") {
				w.assign(name.Lit(), literal(pattern.Number), w.span(name))
			}
		}
		return w.exceeded == ""
	})
}

func (w *walker) substitution(stmts []*syntax.Stmt) {
	w.deeper(func() { w.apart(func() { w.list(stmts) }) })
}

func (w *walker) parameter(p *syntax.ParamExp) {
	if p.Exp == nil || p.Param == nil {
		return
	}
	switch p.Exp.Op {
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		w.assign(p.Param.Value, literal(pattern.Word), w.span(p))
	case syntax.OtherParamOps:
		if p.Exp.Word != nil && p.Exp.Word.Lit() == "P" {
			w.unknown(w.span(p), "it expands a variable as a prompt, which can run commands")
		}
	}
}

// subscript looks into text like a[$(…)], which runs wherever bash takes it for a variable.
func (w *walker) subscript(text string, at Span) {
	if name, rest, ok := strings.Cut(text, "["); ok && name != "" && syntax.ValidName("_"+name[len(name)-1:]) {
		w.reexpand(rest, at)
	}
}

// reexpand walks text that a shell expands although it looks quoted.
func (w *walker) reexpand(text string, at Span) {
	if !containsAny(text, "$(", "`", "<(", ">(") || !w.spend(len(text)) {
		return
	}
	doc, err := syntax.NewParser().Document(newSource(text))
	if err != nil || doc == nil || containsAny(text, "<(", ">(") {
		w.unknown(at, "it holds text that the shell may expand again")
		return
	}
	w.within(&Command{Span: at, words: []word{literal(pattern.Any)}}, func() { w.expansions(doc) })
}

// within runs f for text that parent has a shell read.
func (w *walker) within(parent *Command, f func()) {
	outer := w.parent
	w.parent = parent
	w.deeper(f)
	w.parent = outer
}

// nested walks a script that a command runs.
func (w *walker) nested(parent *Command, script string, posix bool) {
	w.within(parent, func() {
		if !pattern.Known(script) {
			// A hole may hold operators, and so any command. What is written still counts.
			w.unknown(parent.Span, "it runs a script that is not known until then")
			script = pattern.Fill(script, "${_}")
		}
		w.read(script, parent.Span, posix)
	})
}

func (w *walker) call(call *syntax.CallExpr, in input) {
	c := &Command{Span: w.span(call), Parent: w.parent}
	if w.parent != nil {
		c.env = slices.Clip(w.parent.env)
	}
	c.words = make([]word, 0, len(call.Args))
	for _, arg := range call.Args {
		w.expansions(arg)
		c.words = append(c.words, w.fields(arg)...)
	}
	for _, a := range call.Assigns {
		if name, value := w.assignment(a); len(c.words) == 0 {
			w.assign(name, value, w.span(a))
		} else {
			w.setEnv(c, name, value)
		}
	}
	if len(c.words) > 0 {
		c.Transparent = w.parent == nil && len(c.env) == 0 && w.facts.isFunction(c.words[0].text)
		w.run(c, in)
	}
}

// run records a command, and then all that it runs in turn.
func (w *walker) run(c *Command, in input) {
	size := 0
	for _, words := range [...][]word{c.env, c.words} {
		for _, word := range words {
			size += len(word.text) + wordCost
		}
	}
	if !w.spend(size) {
		return
	}
	c.Dir = w.dirs[0]
	if c.Name() == pattern.Any {
		c.Doubt = "its program is not known until it runs"
		w.dirs = append(slices.Clip(w.dirs[:1]), pattern.Word)
	}
	w.Commands = append(w.Commands, c)
	w.operands(c)
	if !w.builtin(c, in) && !w.wrapper(c, in) {
		w.launcher(c, in)
	}
}

// programOf returns the first word of a simple command, if it is plain text.
func programOf(s *syntax.Stmt) string {
	if call, ok := s.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}
