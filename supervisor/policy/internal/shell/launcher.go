package shell

import (
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// launcher follows the programs that run a command as one of their jobs.
func (w *walker) launcher(c *Command, in input) {
	args := c.words[1:]
	switch name := c.Name(); name {
	case "sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh":
		w.apart(func() { w.shell(c, in) })
	case "fish", "csh", "tcsh", "parallel":
		if len(args) != 1 || !among(args[0].text, "--version --help") {
			w.unknown(c.Span, name+" has a syntax of its own")
		}
	case "find":
		w.find(c)
	case "git":
		w.git(c)
	case "npx", "bunx", "uvx":
		flags, rest := options{"pcw", "package call workspace from with python"}.parse(args, false)
		if f, ok := flags.get("c call"); ok {
			w.apart(func() { w.nested(c, f.value.text, true) })
		}
		w.alsoRuns(c, rest, in)
	case "uv", "poetry", "pipenv", "pdm", "bundle", "npm", "pnpm", "yarn":
		verb := "run"
		if among(name, "bundle npm pnpm yarn") {
			verb = "exec"
		}
		if len(args) > 0 && args[0].text == verb {
			_, rest := options{"p", "with python project directory package extra group env-file"}.parse(args[1:], false)
			w.alsoRuns(c, rest, in)
		}
	default:
		if strings.HasPrefix(name, "python") && len(args) > 1 && args[0].text == "-m" && args[1].known() {
			w.alsoRuns(c, args[1:], in)
		}
	}
}

// alsoRuns records a command that rules may restrict, but that the rule for its
// parent covers: the pytest of `python -m pytest`.
func (w *walker) alsoRuns(parent *Command, words []word, in input) {
	if len(words) > 0 {
		c := parent.child(words)
		c.Transparent, c.implied = true, true
		w.apart(func() { w.deeper(func() { w.run(c, in) }) })
	}
}

func (w *walker) shell(c *Command, in input) {
	args := c.words[1:]
	command, stdin, plain := false, false, c.isStandard()
	for len(args) > 0 && (args[0].isFlag() || strings.HasPrefix(args[0].text, "+") || args[0].text == "-") {
		flag, values := args[0].text, 0
		if args = args[1:]; flag == "--" || flag == "-" {
			break
		}
		switch {
		case among(flag, "--version --help"):
			return
		case among(flag, "--rcfile --init-file"):
			values, plain = 1, false
		case !strings.HasPrefix(flag, "--"):
			values = strings.Count(flag, "o") + strings.Count(flag, "O")
			command, stdin = command || strings.Contains(flag, "c"), stdin || strings.Contains(flag, "s")
			plain = plain && !strings.ContainsAny(flag, "iak")
		}
		values = min(values, len(args))
		if all := flag + " " + join(args[:values]); !pattern.Known(all) {
			w.unknown(c.Span, "the shell's flags are not known until it runs")
		} else if strings.Contains(all, "nullglob") {
			w.facts.bind("nullglob")
		}
		args = args[values:]
	}
	posix := among(c.Name(), "sh dash ash")
	switch {
	case command && len(args) > 0:
		c.Transparent = plain || c.implied
		w.nested(c, args[0].text, posix)
	case command:
	case stdin || len(args) == 0:
		c.Transparent = plain && !in.file || c.implied
		w.fed(c, in, posix)
	default:
		w.scriptFile(c, args, in, posix)
	}
}

// fed is for a shell that reads its commands from standard input.
func (w *walker) fed(c *Command, in input, posix bool) {
	switch {
	case in.file:
	case in.text == "" || in.text == pattern.Any:
		w.within(c, func() { w.unknown(c.Span, "it runs the commands on its input, which are not known until then") })
	default:
		w.nested(c, in.text, posix)
	}
}

// scriptFile is for a shell that reads a file. What the file holds is out of
// sight, as it is for any other program.
func (w *walker) scriptFile(c *Command, args []word, in input, posix bool) {
	name := args[0].text
	// A word that starts with a hole may be -c.
	flag := pattern.FirstHole(name) == 0 && (args[0].splits() || len(args) > 1 && !hasExtension(name))
	switch {
	case name == "/dev/stdin":
		w.fed(c, in, posix)
	case isStream(name) || flag && !among(c.Name(), "source .") || !pattern.Known(name) && in.text != "" && !in.file && !hasExtension(name):
		w.within(c, func() { w.unknown(c.Span, "it runs a script that is not known until then") })
	default:
		if inner := c.child(args); inner.Name() != pattern.Any {
			w.alsoRuns(c, args, in)
		}
	}
}

func (w *walker) find(c *Command) {
	args := c.words[1:]
	// Each name that it finds begins with the folder, and so is no flag.
	start := ""
	if len(args) > 1 && args[0].known() && !args[0].isFlag() && args[1].isFlag() {
		start = args[0].text
	}
	ends := func(i int) bool { return args[i].text == ";" || args[i].text == "+" && i > 0 && args[i-1].text == "{}" }
	const actions = "-exec -execdir -ok -okdir"
	// After a hole, an end or a start without its partner means that the hole may hold it.
	open := false
	for i := 0; i < len(args); i++ {
		if ends(i) && open {
			w.unknown(c.Span, "what find runs is not known until then")
			return
		}
		if !among(args[i].text, actions) {
			open = open || pattern.FirstHole(args[i].text) == 0 || args[i].isFlag() && !args[i].known()
			continue
		}
		first, elsewhere := i+1, strings.HasSuffix(args[i].text, "dir")
		mayEnd := false
		for i++; i < len(args) && !ends(i); i++ {
			if mayEnd = mayEnd || pattern.FirstHole(args[i].text) == 0; mayEnd && among(args[i].text, actions) {
				w.unknown(c.Span, "what find runs is not known until then")
				return
			}
		}
		found := start + pattern.Word
		if elsewhere {
			found = "./" + pattern.Word
		}
		words := substitute(args[first:i], "{}", found)
		if i < len(args) && args[i].text == "+" && start == "" {
			words = append(words, literal(pattern.Any))
		}
		if len(words) > 0 {
			w.apart(func() {
				if elsewhere {
					w.changeDir("./" + pattern.Word)
				}
				w.deeper(func() { w.run(c.child(words), input{}) })
			})
		}
	}
}

func (w *walker) git(c *Command) {
	flags, args := options{"Cc", "git-dir work-tree namespace config-env attr-source super-prefix"}.parse(c.words[1:], false)
	isAlias := func(setting word) bool {
		key, _, _ := strings.Cut(strings.ToLower(setting.text), "=")
		return strings.HasPrefix(key, "alias.") || key == "help.autocorrect" || !pattern.Known(key)
	}
	if slices.ContainsFunc(flags, func(f flag) bool { return among(f.name, "c config-env") && isAlias(f.value) }) {
		w.unknown(c.Span, "it defines a git alias, which can stand for any command")
	}
	if len(args) < 2 {
		return
	}
	run := func(script string) { w.apart(func() { w.nested(c, script, true) }) }
	switch verb, rest := args[0].text, args[1:]; verb {
	case "config":
		if slices.ContainsFunc(rest[:len(rest)-1], func(a word) bool { return a.known() && isAlias(a) }) {
			w.unknown(c.Span, "it defines a git alias, which can stand for any command")
		}
	case "rebase":
		flags, _ = options{"xsX", "exec onto strategy"}.parse(rest, true)
		for _, f := range flags {
			if among(f.name, "x exec") {
				run(f.value.text)
			}
		}
	case "bisect":
		if rest[0].text == "run" && len(rest) > 1 {
			w.deeper(func() { w.run(c.child(rest[1:]), input{}) })
		}
	case "submodule":
		if i := slices.IndexFunc(rest, func(a word) bool { return a.text == "foreach" }); i >= 0 {
			_, command := options{}.parse(rest[i+1:], false)
			run(join(command))
		}
	}
}
