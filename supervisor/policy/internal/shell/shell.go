// Package shell lists the commands and files of a script without running it.
// What is not known until it runs is marked by the holes of package pattern.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// A script past one of these bounds counts as an unknown command.
const (
	maxScript   = 256 << 10
	maxCommands = 2000
	// maxNesting counts substitutions, compound commands and wrappers.
	maxNesting = 32
	// maxWork bounds the bytes that nested scripts, braces and variables expand to.
	maxWork = 8 * maxScript
	// wordCost is charged for each word beside its bytes.
	wordCost = 32
)

// carriageReturn stands in for \r, which the parser takes for a space and a shell does not.
const carriageReturn = "\x04"

// A Span is a range of bytes in the script.
type Span struct{ Start, End int }

// A Script is all that a script might do, whichever way its branches go.
type Script struct {
	Commands []*Command
	Files    []File
}

// A Start is the state of the shell that reads a script.
type Start struct {
	Dir, Home string
	// POSIX says that it may be a plain sh.
	POSIX bool
}

// Analyze lists what a script does. What it cannot read becomes a command that could be any.
func Analyze(source string, start Start) *Script {
	w := analyze(source, start, false)
	if w.facts.broken() {
		w = analyze(source, start, true)
	}
	return &w.Script
}

func analyze(source string, start Start, wary bool) *walker {
	w := &walker{source: source, home: pattern.Clean(start.Home), dirs: []string{pattern.Clean(start.Dir)}, facts: facts{wary: wary}}
	whole := Span{0, len(source)}
	if len(source) > maxScript {
		w.unreadable(whole, fmt.Sprintf("it is longer than %d KiB", maxScript>>10))
		return w
	}
	w.read(source, whole, start.POSIX)
	if w.exceeded != "" {
		w.unreadable(whole, w.exceeded)
	}
	return w
}

// read walks a script. With posix, it also walks it as a shell without Bash's
// additions would, to which `a &>f b` is two commands.
func (w *walker) read(source string, at Span, posix bool) {
	if !w.spend(len(source)) {
		return
	}
	file, err := parse(source, syntax.LangBash)
	if err != nil {
		w.unreadable(at, fmt.Sprintf("it cannot be parsed (%.200v)", err))
		return
	}
	dirs := w.dirs
	w.list(file.Stmts)
	if posix && containsAny(source, "&>", "$'", "((", "[[", "$[") {
		if file, err = parse(strings.ReplaceAll(source, "&>", "& >"), syntax.LangPOSIX); err != nil {
			w.unreadable(at, "it is written for bash but given to sh")
			return
		}
		w.dirs = dirs
		w.within(cmp.Or(w.parent, &Command{Span: at, words: []word{literal("sh")}}), func() { w.list(file.Stmts) })
	}
}

// parse mends a difference from the shells: the parser lets a backslash at the
// end of a comment join the next line to the command before it.
func parse(source string, language syntax.LangVariant) (*syntax.File, error) {
	const maxMends = 16
	parser := syntax.NewParser(syntax.Variant(language))
	for range maxMends {
		file, err := parser.Parse(newSource(source), "")
		if err != nil {
			return nil, err
		}
		mended := mendComment(source, file)
		if mended == source {
			return file, nil
		}
		source = mended
	}
	return nil, errors.New("too many comments end in a backslash")
}

// mendComment replaces the backslash that ends the first such comment. What
// follows it was misread, and says nothing of later comments.
func mendComment(source string, file *syntax.File) string {
	if !strings.Contains(source, "\\\n") || !strings.Contains(source, "#") {
		return source
	}
	// A # that is in no word begins a comment.
	inWord := make([]bool, len(source)+1)
	mark := func(from, to syntax.Pos) {
		for i := from.Offset(); i < min(to.Offset(), uint(len(source))); i++ {
			inWord[i] = true
		}
	}
	for node := range syntax.Preorder(file) {
		switch n := node.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			mark(n.Pos(), n.End())
		}
	}
	for i := 0; i < len(source); i++ {
		if source[i] != '#' || inWord[i] || i > 0 && strings.IndexByte(" \t\n;&|()`", source[i-1]) < 0 {
			continue
		}
		line, _, more := strings.Cut(source[i:], "\n")
		if i += len(line); more && strings.HasSuffix(line, `\`) {
			return source[:i-1] + "_" + source[i:]
		}
	}
	return source
}

// A shallowReader stops a parser that has recursed too far. The parser has no
// bound of its own, but asks for more text every kilobyte.
type shallowReader struct {
	io.Reader
	reads int
}

func newSource(text string) io.Reader {
	// A shell drops NUL or ends there. An invalid byte makes the parser refuse it.
	text = strings.ReplaceAll(text, "\x00", "\xff")
	return &shallowReader{Reader: strings.NewReader(strings.ReplaceAll(text, "\r", carriageReturn))}
}

func (r *shallowReader) Read(p []byte) (int, error) {
	const maxFrames = 4000
	if r.reads++; r.reads > 2 && runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.Reader.Read(p)
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// among reports whether word is one of the space-separated list. Lists are
// constants and not maps, so that starting a program costs nothing.
func among(word, list string) bool {
	if word == "" || len(word) > len(list) || strings.Contains(word, " ") {
		return false
	}
	for from := 0; ; from++ {
		i := strings.Index(list[from:], word)
		if i < 0 {
			return false
		}
		from += i
		if end := from + len(word); (from == 0 || list[from-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return true
		}
	}
}
