package shell

import (
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// builtin follows the commands that change the shell or have it read text, and
// reports whether c is one.
func (w *walker) builtin(c *Command, in input) bool {
	args := c.words[1:]
	if len(args) > 0 && args[0].text == "--" {
		args = args[1:]
	}
	switch name := c.words[0].text; name {
	case "cd", "pushd", "popd":
		w.cd(name, args)
	case "eval":
		c.Transparent = c.isStandard()
		w.nested(c, join(args), false)
	case "source", ".":
		if len(args) > 0 {
			w.scriptFile(c, args, in, false)
		}
	case "trap":
		if len(args) > 0 && !args[0].isFlag() && args[0].text != "-" && (len(args) > 1 || args[0].splits()) {
			w.apart(func() { w.nested(c, args[0].text, false) })
		}
	case "alias":
		for _, arg := range args {
			if alias, value, ok := strings.Cut(arg.text, "="); ok || !arg.known() {
				w.facts.bind(alias + "()")
				// Any words may follow where it is used.
				w.apart(func() { w.nested(c, value+` "$@"`, false) })
			}
		}
	case "export", "declare", "typeset", "local", "readonly":
		w.declare(c)
	case "read", "mapfile", "readarray", "getopts", "unset", "let", "printf", "wait", "test", "[":
		w.namesVariables(c, args)
	case "shopt":
		if text := join(args); strings.Contains(text, "nullglob") || !pattern.Known(text) {
			w.facts.bind("nullglob")
		}
	case "hash", "enable", "fc", "compgen", "complete", "bind", "jobs":
		risky := map[string]string{"hash": "p", "enable": "f", "compgen": "C W F", "complete": "C W F", "bind": "x", "jobs": "x"}[name]
		if flags, _ := (options{}).parse(args, true); flags.has(risky) || name == "fc" {
			w.unknown(c.Span, name+" can make the shell run any command")
		}
	default:
		return false
	}
	return true
}

func (w *walker) cd(name string, args []word) {
	_, rest := options{}.parse(args, false)
	switch {
	case len(rest) == 0 && name == "cd" && w.facts.rely("HOME"):
		w.changeDir(w.home)
	case len(rest) == 0 || rest[0].text == "-" || strings.HasPrefix(rest[0].text, "+") || !w.facts.rely("cd()") || !w.facts.rely("CDPATH"):
		w.changeDir(pattern.Word)
	default:
		w.changeDir(rest[0].text)
	}
}

// namesVariables is for builtins that take the names of variables.
func (w *walker) namesVariables(c *Command, args []word) {
	var names []word
	switch name := c.words[0].text; name {
	case "test", "[":
		for _, arg := range args {
			w.subscript(arg.text, c.Span)
		}
	case "printf", "wait":
		flags, _ := options{short: "vp"}.parse(args, false)
		if f, ok := flags.get("v p"); ok {
			names = []word{f.value}
		}
	case "read", "mapfile", "readarray":
		o := options{short: "adinNptu"}
		if name != "read" {
			o.short = "dnOsuCc"
		}
		var flags flagList
		flags, names = o.parse(args, false)
		if f, ok := flags.get("a"); ok {
			names = append([]word{f.value}, names...)
		}
		if f, ok := flags.get("C"); ok {
			w.nested(c, f.value.text+` "$@"`, false)
		}
	default:
		names = args
	}
	for _, name := range names {
		w.subscript(name.text, c.Span)
		variable, _, _ := strings.Cut(name.text, "=")
		if c.words[0].text == "unset" {
			w.facts.bind(variable + "()")
			w.facts.bind(variable)
		} else {
			w.assign(variable, literal(pattern.Word), c.Span)
		}
	}
}
