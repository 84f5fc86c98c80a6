package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// maxDirs bounds the folders that a shell is followed into at once.
const maxDirs = 6

// A File is one that a script opens.
type File struct {
	Span
	// Path is absolute, and may have holes.
	Path  string
	Write bool
	// Operand says that it is an argument of a program, and not a redirection.
	Operand bool
	// Doubt says why this may not be the file.
	Doubt string
}

// IsScratch reports whether it lies among the temporary files.
func (f File) IsScratch() bool {
	return strings.HasPrefix(f.Path, "/tmp/") || strings.HasPrefix(f.Path, "/var/tmp/")
}

// MayConnect reports whether bash could take the redirection for a network address.
func (f File) MayConnect() bool {
	known := f.Path
	if hole := pattern.FirstHole(known); hole >= 0 {
		known = known[:hole]
	}
	could := func(dir string) bool {
		return strings.HasPrefix(known, dir) || known != f.Path && strings.HasPrefix(dir, known)
	}
	return !f.Operand && (could("/dev/tcp/") || could("/dev/udp/"))
}

// isStream reports whether a path names an open descriptor.
func isStream(name string) bool {
	name = path.Clean(name)
	return among(path.Base(name), "stdin stdout stderr") && strings.Contains(name, "dev/") || containsAny(name, "dev/fd/", "/self/fd/") ||
		strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/dev/") && !pattern.Known(name)
}

func resolve(dir, name string) string {
	if !path.IsAbs(name) && pattern.FirstHole(name) != 0 {
		name = dir + "/" + name
	}
	if hole := pattern.FirstHole(name); hole == 0 || hole > 0 && strings.Contains(name[hole:]+"/", "/../") {
		return "/" + pattern.Word + path.Base(name)
	}
	return path.Clean(name)
}

func (w *walker) open(f File) {
	name := f.Path
	for i, dir := range w.dirs {
		if i > 0 {
			f.Doubt = "the folder that it runs in is not certain"
		}
		f.Path = resolve(dir, name)
		if number, ok := strings.CutPrefix(f.Path, "/dev/fd/"); ok && !strings.Contains(number, "/") ||
			among(f.Path, "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/random /dev/urandom") {
			continue
		}
		if w.spend(len(f.Path)) {
			w.Files = append(w.Files, f)
		}
		if path.IsAbs(name) {
			return
		}
	}
}

func (w *walker) redirect(r *syntax.Redirect) {
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		if r.Hdoc != nil {
			w.expansions(r.Hdoc)
		}
		return
	}
	if w.expansions(r.Word); r.Op == syntax.WordHdoc {
		return
	}
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		w.facts.bind(strings.Trim(r.N.Value, "{}"))
	}
	for _, target := range w.fields(r.Word) {
		if r.Op == syntax.DplIn || r.Op == syntax.DplOut && strings.Trim(target.text, "0123456789-"+pattern.Number) == "" {
			continue
		}
		w.open(File{Span: w.span(r), Path: target.text, Write: r.Op != syntax.RdrIn})
		if r.Op == syntax.RdrInOut {
			w.open(File{Span: w.span(r), Path: target.text})
		}
	}
}

// inputOf applies a statement's redirections to its standard input.
func (w *walker) inputOf(s *syntax.Stmt, in input) input {
	for _, r := range s.Redirs {
		if r.N != nil && strings.Trim(r.N.Value, "0") != "" {
			continue
		}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			in = input{text: w.document(r) + "\n"}
		case syntax.WordHdoc:
			in = input{text: w.expand(r.Word.Parts, assigned).text + "\n"}
		case syntax.RdrIn, syntax.RdrInOut:
			name := w.expand(r.Word.Parts, unquoted)
			in = input{text: pattern.Any, file: name.known() && !isStream(name.text)}
		default:
			if r.N != nil || r.Op == syntax.DplIn {
				in = input{text: pattern.Any}
			}
		}
	}
	return in
}

func (w *walker) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	var text string
	if end := r.Word.Lit(); end == "" || strings.Contains(end, `\`) {
		text = pattern.Clean(r.Hdoc.Lit())
	} else {
		text = w.expand(r.Hdoc.Parts, hereDocument).text
	}
	if r.Op != syntax.DashHdoc {
		return text
	}
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(strings.TrimLeft(line, "\t"))
	}
	return b.String()
}

// output returns what a statement prints into a pipe, if that is plain to see.
func (w *walker) output(s *syntax.Stmt) string {
	call, name := (*syntax.CallExpr)(nil), programOf(s)
	if among(name, "echo printf cat") {
		call, _ = s.Cmd.(*syntax.CallExpr)
	}
	if call == nil || !w.facts.rely(name+"()") {
		return pattern.Any
	}
	var args []word
	for _, arg := range call.Args[1:] {
		args = append(args, w.fields(arg)...)
	}
	text := join(args)
	switch {
	case name == "cat" && len(args) == 0:
		if text = w.inputOf(s, input{}).text; text != "" {
			return text
		}
	case name == "echo" && !strings.HasPrefix(text, "-") && !strings.Contains(text, `\`):
		return text + "\n"
	case name == "printf" && len(args) == 1:
		if text = strings.ReplaceAll(text, `\n`, "\n"); !strings.ContainsAny(text, `%\`) && !strings.HasPrefix(text, "-") {
			return text + "\n"
		}
	}
	return pattern.Any
}

func (w *walker) changeDir(to string) {
	var dirs []string
	for _, dir := range w.dirs {
		if dir = resolve(dir, to); !pattern.Known(dir) {
			dir = path.Dir(dir[:pattern.FirstHole(dir)]+"x") + "/" + pattern.Word
		}
		if w.spend(len(dir)) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, path.Clean(dir))
		}
	}
	if len(dirs) > 0 {
		w.dirs, w.trail = dirs, append(w.trail, dirs...)
	}
}

// mayBeIn adds folders that the shell is in if a cd failed or was passed over.
func (w *walker) mayBeIn(others []string) {
	dirs := slices.Clip(w.dirs)
	for _, dir := range others {
		if len(dirs) >= maxDirs {
			w.dirs = slices.Concat(dirs[:maxDirs-1], []string{"/" + pattern.Word})
			return
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	w.dirs = dirs
}

// surelyMoved reports whether the script goes on only if the statement's cd worked.
func (w *walker) surelyMoved(s *syntax.Stmt) bool {
	if c, ok := s.Cmd.(*syntax.BinaryCmd); ok {
		return c.Op == syntax.OrStmt && programOf(c.X) == "cd" && programOf(c.Y) == "exit"
	}
	return programOf(s) == "cd" && len(s.Redirs) == 0 && among(w.dirs[0], "/ /tmp /workspace")
}

// operands records the files that well-known programs are given.
func (w *walker) operands(c *Command) {
	var o options
	name, write, skip := c.Name(), false, 0
	switch name {
	case "cat", "tac", "nl", "less", "more", "bat", "wc", "sort", "uniq", "base64", "xxd", "od", "hexdump", "strings", "diff", "cmp", "source", ".":
	case "head", "tail", "cut":
		o.short = "ncdf"
	case "cp", "install":
		o.short = "tmog"
	case "rm", "rmdir", "mv", "touch", "tee", "mkdir", "shred", "unlink":
		write = true
	case "truncate":
		o.short, write = "sr", true
	case "chmod", "chown":
		write, skip = true, 1
	case "grep", "egrep", "fgrep", "rg":
		o, skip = options{"efmABCdDgtT", "regexp file include exclude exclude-dir glob iglob type context max-count"}, 1
	case "sed":
		o, skip = options{"efl", "expression file"}, 1
	case "awk", "gawk":
		o.short, skip = "Fvf", 1
	default:
		return
	}
	flags, files := o.parse(c.words[1:], true)
	if !write && flags.has("e f regexp expression file") {
		skip = 0
	}
	write = write || name == "sed" && flags.has("i in-place")
	for i, file := range files {
		if i >= skip && file.text != "-" {
			target := among(name, "cp install") && i == len(files)-1 && !flags.has("t target-directory")
			w.open(File{Span: c.Span, Path: file.text, Write: write || target, Operand: true})
		}
	}
}
