package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// facts let ordinary scripts be read closely: that $HOME is the home folder, or
// that a variable set once keeps its value. A later line, run again by a loop,
// can undo what an earlier one relied on; the script is then walked again, wary.
type facts struct {
	wary bool
	// bound counts how often each variable, or function as "name()", is set.
	// relied holds the count that the walk took for final.
	bound, relied map[string]int
	values        map[string]string
}

// anyName is bound by whatever sets a variable of unknown name.
const anyName = "*"

func (f *facts) bind(name string) {
	if f.bound == nil {
		f.bound = map[string]int{}
	}
	if name == "IFS" || !pattern.Known(name) {
		name = anyName
	}
	name, _, _ = strings.Cut(name, "[")
	f.bound[name]++
}

// rely reports whether name can be taken as the script found it.
func (f *facts) rely(name string) bool { return f.relyAt(name, 0) }

func (f *facts) relyAt(name string, count int) bool {
	if f.wary || f.bound[name] != count {
		// Only shopt, and no variable, makes globs vanish.
		return name == "nullglob" && f.bound[name] == 0
	}
	if f.relied == nil {
		f.relied = map[string]int{}
	}
	f.relied[name] = count
	return true
}

func (f *facts) broken() bool {
	for name, count := range f.relied {
		if f.bound[name] != count || f.bound[anyName] > 0 && name != "nullglob" {
			return true
		}
	}
	return false
}

func (f *facts) set(name, value string) {
	if f.values == nil {
		f.values = map[string]string{}
	}
	f.values[name] = value
}

func (f *facts) value(name string) (string, bool) {
	value, ok := f.values[name]
	return value, ok && f.relyAt(name, 1)
}

func (f *facts) isFunction(name string) bool {
	if len(f.values) == 0 {
		return false
	}
	_, ok := f.value(name + "()")
	return ok
}

// learn notes what a statement at the top of the script is sure to have defined.
func (w *walker) learn(s *syntax.Stmt) {
	if s.Background || len(s.Redirs) > 0 {
		return
	}
	var assigns []*syntax.Assign
	switch c := s.Cmd.(type) {
	case *syntax.FuncDecl:
		if c.Name != nil {
			w.facts.set(c.Name.Value+"()", "")
		}
	case *syntax.CallExpr:
		if len(c.Args) == 0 {
			assigns = c.Assigns
		}
	}
	for _, a := range assigns {
		if a.Value != nil && a.Index == nil && !a.Append && !steersPrograms(a.Name.Value) && !setByShell(a.Name.Value) {
			w.facts.set(a.Name.Value, w.expand(a.Value.Parts, assigned).text)
		}
	}
}

// variable returns what a parameter expands to.
func (w *walker) variable(p *syntax.ParamExp, split bool) string {
	if p.Param == nil {
		return pattern.Any
	}
	name := p.Param.Value
	switch {
	case p.Length, isPlain(p) && among(name, "? $ # !"):
		return pattern.Number
	case name == "@" || p.Excl || p.Index != nil || p.Exp != nil && p.Exp.Word != nil && spreads(p.Exp.Word):
		return pattern.Any
	case !isPlain(p):
	case name == "HOME" && w.facts.rely(name):
		return unsplit(w.home, split)
	case name == "PWD" && w.facts.rely(name):
		return w.here(split)
	case name == "TMPDIR" && w.facts.rely(name):
		return "/tmp"
	case among(name, "PATH USER LOGNAME OLDPWD") && w.facts.rely(name):
		return pattern.Word
	case among(name, "RANDOM UID EUID PPID") && w.facts.rely(name):
		return pattern.Number
	case w.parent == nil: // Another shell may not have been given the variable.
		if value, ok := w.facts.value(name); ok && w.spend(len(value)) {
			if split && strings.Contains(value, pattern.Word) && !strings.HasPrefix(value, scratchName) && !w.facts.isPlainLoop(name) {
				return pattern.Any
			}
			return unsplit(value, split)
		}
	}
	return hole(split)
}

func (f *facts) isPlainLoop(name string) bool {
	_, ok := f.values["for "+name]
	return ok
}

// spreads reports whether a default such as "${x:-$@}" may be several words despite quotes.
func spreads(word *syntax.Word) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		switch p := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted, *syntax.CmdSubst:
			return false
		case *syntax.ParamExp:
			return !isPlain(p) || p.Param.Value == "@"
		}
		return true
	})
}

func hole(split bool) string {
	if split {
		return pattern.Any
	}
	return pattern.Word
}

// unsplit returns a value, unless splitting and globbing would change it.
func unsplit(value string, split bool) string {
	if split && (value == "" || strings.ContainsAny(value, " \t\n*?[(")) {
		return pattern.Any
	}
	return value
}

func (w *walker) here(split bool) string {
	if len(w.dirs) > 1 || !pattern.Known(w.dirs[0]) {
		return "/" + pattern.Word
	}
	return unsplit(w.dirs[0], split)
}

// scratchName is what mktemp prints.
const scratchName = "/tmp/tmp." + pattern.Word

// result returns what a command substitution prints. A few are so common that
// taking them for any text would make ordinary commands ask.
func (w *walker) result(s *syntax.CmdSubst, split bool) string {
	if len(s.Stmts) != 1 || len(s.Stmts[0].Redirs) > 0 {
		return hole(split)
	}
	call, ok := s.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || len(call.Args) > 3 {
		return hole(split)
	}
	var args []string
	for _, arg := range call.Args {
		args = append(args, arg.Lit())
	}
	text := ""
	switch line := strings.Join(args, " "); line {
	case "nproc", "nproc --all", "id -u", "id -g", "date +%s", "getconf _NPROCESSORS_ONLN":
		text = pattern.Number
	case "pwd":
		text = w.here(split)
	case "mktemp", "mktemp -d":
		text = scratchName
	case "go env GOPATH", "go env GOROOT", "git rev-parse --show-toplevel":
		text = "/" + pattern.Word
	}
	if text == "" || !w.facts.rely(args[0]+"()") {
		return hole(split)
	}
	return text
}

func (w *walker) loop(c *syntax.ForClause) {
	iter, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		w.expansions(c.Loop)
		w.list(c.Do)
		return
	}
	name, plain := iter.Name.Value, len(iter.Items) > 0 && !c.Select
	for _, item := range iter.Items {
		w.expansions(item)
		for _, word := range w.fields(item) {
			w.subscript(word.text, w.span(item))
			plain = plain && word.known() && unsplit(word.text, true) == word.text
		}
	}
	w.assign(name, literal(pattern.Word), w.span(iter))
	if plain && !setByShell(name) {
		w.facts.set(name, pattern.Word)
		w.facts.set("for "+name, "")
	}
	w.list(c.Do)
	delete(w.facts.values, name)
}

// assignment walks NAME=value.
func (w *walker) assignment(a *syntax.Assign) (name string, value word) {
	if a.Index != nil {
		w.expansions(a.Index)
	}
	if a.Array != nil {
		for _, elem := range a.Array.Elems {
			if elem.Index != nil {
				w.expansions(elem.Index)
			}
			if elem.Value != nil {
				w.expansions(elem.Value)
			}
		}
		value = literal(pattern.Word)
	}
	if a.Value != nil {
		w.expansions(a.Value)
		value = w.expand(a.Value.Parts, assigned)
	}
	if a.Name != nil {
		name = a.Name.Value
	}
	return name, value
}

// inspect looks for commands in a value, and counts the variable as set.
func (w *walker) inspect(name string, value word, at Span) {
	// A longer PATH is still one word.
	if name != "PATH" || value.splits() || !strings.Contains(value.shown, "$PATH") || unsplit(value.text, true) != value.text {
		w.facts.bind(name)
	}
	w.subscript(value.text, at)
	switch {
	case among(name, "PS0 PS1 PS2 PS4 BASH_ENV") && !value.known(),
		among(name, "PROMPT_COMMAND BASH_ALIASES BASH_CMDS"), strings.HasPrefix(name, "BASH_FUNC_"),
		name == "BASH_ENV" && isStream(value.text),
		strings.HasPrefix(name, "GIT_CONFIG_") && (strings.Contains(strings.ToLower(value.text), "alias.") || !value.known() && !strings.Contains(name, "VALUE")):
		w.unknown(at, "it sets "+name+", which can hold commands")
	case among(name, "PS0 PS1 PS2 PS4 BASH_ENV"):
		w.reexpand(value.text, at)
	case name == "BASHOPTS" && strings.Contains(value.text, "nullglob"):
		w.facts.bind("nullglob")
	}
}

// assign records a variable that stays set. One that changes what later
// commands do is a command in its own right, and needs a rule.
func (w *walker) assign(name string, value word, at Span) {
	w.inspect(name, value, at)
	if steersPrograms(name) {
		words := []word{{name + "=" + value.text, name + "=" + value.shown}}
		w.Commands = append(w.Commands, &Command{Span: at, words: words, assignment: true, Dir: w.dirs[0], Parent: w.parent})
	}
}

// setEnv records a variable that is set for one command.
func (w *walker) setEnv(c *Command, name string, value word) {
	if name != "IFS" || len(c.words) == 0 || c.words[0].text != "read" {
		w.inspect(name, value, c.Span)
		c.env = append(c.env, word{name + "=" + value.text, name + "=" + value.shown})
	}
}

// declaration walks export, declare, local and their like.
func (w *walker) declaration(d *syntax.DeclClause) {
	c := &Command{Span: w.span(d), Parent: w.parent, words: []word{literal(d.Variant.Value)}}
	for _, a := range d.Args {
		switch name, value := w.assignment(a); {
		case a.Name == nil && a.Value != nil:
			c.words = append(c.words, w.fields(a.Value)...)
		case a.Naked:
			c.words = append(c.words, literal(name))
		default:
			c.words = append(c.words, word{name + "=" + value.text, name + "=" + value.shown})
		}
	}
	w.run(c, input{})
}

// declare is for the same commands once they are words, as after `builtin`.
func (w *walker) declare(c *Command) {
	exported, harmless := c.Name() == "export", len(c.words) > 1
	for _, arg := range c.words[1:] {
		if arg.isFlag() {
			exported = exported || strings.Contains(arg.text, "x")
			// A reference sets some other variable, and -p prints them all.
			if strings.ContainsAny(arg.text, "npf") || !arg.known() {
				w.facts.bind(anyName)
				harmless = false
			}
			continue
		}
		name, value, _ := strings.Cut(arg.text, "=")
		name = strings.TrimSuffix(name, "+")
		w.subscript(name, c.Span)
		if strings.HasPrefix(value, "(") {
			w.reexpand(value, c.Span)
		}
		w.inspect(name, literal(value), c.Span)
		harmless = harmless && syntax.ValidName(name) && !steersPrograms(name) && (!exported || isHarmless(name))
	}
	c.Transparent = harmless && c.isStandard()
}

// isHarmless reports whether a variable in a program's environment cannot make it run other code.
func isHarmless(name string) bool {
	return strings.HasPrefix(name, "LC_") || among(name, "CI DEBUG VERBOSE LANG LANGUAGE TZ TERM COLUMNS LINES PORT LOG_LEVEL "+
		"NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLORTERM DEBIAN_FRONTEND SOURCE_DATE_EPOCH "+
		"CGO_ENABLED GOOS GOARCH GOARM GOAMD64 GOMAXPROCS GOGC GOMEMLIMIT GODEBUG GOEXPERIMENT GO111MODULE GOTRACEBACK "+
		"NODE_ENV NODE_NO_WARNINGS RAILS_ENV RACK_ENV APP_ENV MIX_ENV FLASK_ENV "+
		"PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING PYTHONUTF8 PYTEST_DISABLE_PLUGIN_AUTOLOAD "+
		"RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS CARGO_TERM_COLOR CARGO_INCREMENTAL OMP_NUM_THREADS CUDA_VISIBLE_DEVICES "+
		"GIT_TERMINAL_PROMPT GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE")
}

// steersPrograms reports whether setting a variable matters even without
// export, because the shell reads it or it is likely exported already.
func steersPrograms(name string) bool {
	if isHarmless(name) {
		return false
	}
	for prefix := range strings.SplitSeq("LD_ BASH GIT_ PYTHON NODE_ NPM_ npm_config_ PIP_ CARGO_ RUST XDG_ SSL_ JAVA_ PERL RUBY", " ") {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.HasSuffix(strings.ToUpper(name), "_PROXY") || among(name, "PATH HOME SHELL IFS ENV CDPATH TMPDIR PS4 SHELLOPTS GLOBIGNORE EXECIGNORE "+
		"PAGER EDITOR VISUAL CC CXX GOFLAGS GOPATH GOROOT GOPROXY GOCACHE GOMODCACHE GOTOOLCHAIN VIRTUAL_ENV")
}

func setByShell(name string) bool {
	return among(name, "_ PWD OLDPWD REPLY MAPFILE OPTARG OPTIND RANDOM SRANDOM SECONDS LINENO UID EUID PPID GROUPS FUNCNAME "+
		"PIPESTATUS DIRSTACK HISTCMD EPOCHSECONDS EPOCHREALTIME COPROC")
}
