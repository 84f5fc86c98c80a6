package shell

import (
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// A wrapping describes a program whose arguments are another command.
type wrapping struct {
	options
	// operands is how many come before the command.
	operands int
	// transparent says that it adds no power, and so needs no rule of its own.
	transparent bool
	// inert names the flags with which it runs nothing.
	inert string
	// script names the flags whose value is a script.
	script string
}

func wrappingOf(name string) (wrapping, bool) {
	var p wrapping
	switch name {
	case "nohup", "builtin", "noglob", "busybox", "toybox":
		p.transparent = true
	case "command":
		p = wrapping{transparent: true, inert: "v V"}
	case "exec":
		p = wrapping{options: options{short: "a"}, transparent: true}
	case "env":
		p = wrapping{options: options{"uCSa", "unset chdir split-string argv0"}, transparent: true}
	case "timeout":
		p = wrapping{options: options{"sk", "signal kill-after"}, operands: 1, transparent: true}
	case "time":
		p = wrapping{options: options{"fo", "format output"}, transparent: true}
	case "nice":
		p = wrapping{options: options{"n", "adjustment"}, transparent: true}
	case "stdbuf":
		p = wrapping{options: options{"ioe", "input output error"}, transparent: true}
	case "xargs":
		p = wrapping{options: options{"adEILnPs", "arg-file delimiter max-args max-procs max-chars process-slot-var"}, transparent: true}
	case "sudo", "doas":
		p.options = options{"ugCDhpRrTtUac", "user group close-from chdir host prompt chroot role command-timeout type other-user login-class"}
	case "setsid", "unbuffer", "chronic", "fakeroot", "eatmydata", "proxychains", "torsocks", "valgrind", "catchsegv", "prlimit":
	case "flock":
		p = wrapping{options: options{"wEc", "timeout wait conflict-exit-code command"}, operands: 1, script: "c command"}
	case "watch":
		p.options = options{"nq", "interval equexit"}
	case "ionice":
		p = wrapping{options: options{"cnpPu", "class classdata pid pgid uid"}, inert: "p P u pid pgid uid"}
	case "taskset":
		p = wrapping{operands: 1, inert: "p pid"}
	case "chrt":
		p = wrapping{options: options{"TPD", "sched-runtime sched-period sched-deadline"}, operands: 1, inert: "p pid"}
	case "chroot":
		p = wrapping{options: options{long: "userspec groups"}, operands: 1}
	case "unshare":
		p.options = options{"RwSG", "root wd setuid setgid propagation setgroups map-user map-group map-users map-groups"}
	case "nsenter":
		p.options = options{"tSG", "target setuid setgid"}
	case "setpriv":
		p.options = options{long: "reuid regid ruid rgid euid egid groups inh-caps ambient-caps bounding-set securebits pdeathsig"}
	case "strace", "ltrace":
		p.options = options{"abeEIoOpPsSuUX", "output trace attach user env"}
	case "xvfb-run":
		p.options = options{"efnpsw", "error-file auth-file server-num server-args wait"}
	case "su", "runuser":
		p = wrapping{options: options{"cgGsuw", "command session-command group supp-group shell user"}, script: "c command session-command"}
	case "script":
		p = wrapping{options: options{"cEIOBTmo", "command"}, script: "c command"}
	default:
		return p, false
	}
	return p, true
}

// wrapper follows a program that runs its arguments, and reports whether c is one.
func (w *walker) wrapper(c *Command, in input) bool {
	name := c.Name()
	p, ok := wrappingOf(name)
	if !ok {
		return false
	}
	args := c.words[1:]
	flags, rest := p.parse(args, among(name, "su script"))
	if flags.has(p.inert) || flags.has("help version") {
		return true
	}
	rest = rest[min(p.operands, len(rest)):]
	if slices.ContainsFunc(args[:len(args)-len(rest)], word.splits) || slices.ContainsFunc(flags, func(f flag) bool { return !pattern.Known(f.name) }) {
		w.within(c, func() { w.unknown(c.Span, "the arguments of "+name+" are not known until it runs") })
	}
	if name == "flock" && len(rest) > 0 && rest[0].isFlag() {
		flags, rest = p.parse(rest, false)
	}
	if f, ok := flags.get(p.script); ok {
		w.apart(func() { w.nested(c, f.value.text, true) })
		return true
	}
	inner := c.child(rest)
	switch name {
	case "env", "sudo":
		// What -S splits off is read as if it stood in its place.
		if i := slices.IndexFunc(flags, func(f flag) bool { return among(f.name, "S split-string") }); i >= 0 && name == "env" {
			inner.words = slices.Concat(c.words[:1], splitString(flags[i].value), args[flags[i].end:])
		} else {
			w.takeEnv(inner)
		}
		if name == "sudo" && flags.has("s i shell login") && len(inner.words) == 0 {
			w.fed(c, in, true)
		}
	case "xargs":
		inner.words, in = xargsCommand(flags, rest), input{text: pattern.Any}
	case "watch":
		if !flags.has("x exec") {
			w.apart(func() { w.nested(c, join(rest), true) })
			return true
		}
	case "su", "script", "chroot", "unshare", "nsenter", "fakeroot":
		if len(rest) == 0 || among(name, "su script") { // They start a shell.
			w.fed(c, in, true)
			return true
		}
	case "exec":
		if f, ok := flags.get("a"); ok && len(rest) > 0 { // Some programs act on the name that they are given.
			w.alsoRuns(c, append([]word{f.value}, rest[1:]...), in)
		}
	}
	// `exec >log` runs nothing, but `env` alone prints something.
	c.Transparent = p.transparent && c.isStandard() && (len(inner.words) > 0 || name == "exec") &&
		!flags.has("process-slot-var") && (name != "time" || !flags.has("o output"))
	switch f, moves := flags.get("C D chdir"); {
	case len(inner.words) == 0:
	case among(name, "command builtin time"):
		w.deeper(func() { w.run(inner, in) })
	default:
		w.apart(func() {
			if moves && (name == "env" || name == "sudo" && f.name != "C") {
				w.changeDir(f.value.text)
			}
			w.deeper(func() { w.run(inner, in) })
		})
	}
	return true
}

func (c *Command) child(words []word) *Command {
	return &Command{Span: c.Span, Parent: c, words: words, env: slices.Clip(c.env)}
}

// takeEnv moves leading NAME=value words into the environment.
func (w *walker) takeEnv(c *Command) {
	for len(c.words) > 0 {
		first := c.words[0]
		name, value, ok := strings.Cut(first.text, "=")
		if first.splits() || !ok && first.text != "-" {
			return
		}
		if c.words = c.words[1:]; ok {
			_, shown, _ := strings.Cut(first.shown, "=")
			w.setEnv(c, name, word{value, shown})
		}
	}
}

// splitString reads the value of env -S, whose quoting is its own.
func splitString(value word) []word {
	if !value.known() || strings.ContainsAny(value.text, `\$'"#`) {
		return []word{literal(pattern.Any)}
	}
	var words []word
	for field := range strings.FieldsSeq(value.text) {
		words = append(words, literal(field))
	}
	return words
}

func xargsCommand(flags flagList, rest []word) []word {
	if len(rest) == 0 {
		rest = []word{literal("echo")}
	}
	f, replaces := flags.get("I i replace")
	if !replaces {
		return append(slices.Clip(rest), literal(pattern.Any))
	}
	if !f.value.known() {
		return []word{literal(pattern.Any)}
	}
	if f.value.text == "" {
		f.value.text = "{}"
	}
	words := substitute(rest, f.value.text, pattern.Word)
	if flags.has("L l n max-lines max-args") { // They may switch replacing off.
		words = append(words, literal(pattern.Any))
	}
	return words
}

func substitute(words []word, mark, with string) []word {
	out := make([]word, len(words))
	for i, w := range words {
		out[i] = word{strings.ReplaceAll(w.text, mark, with), w.shown}
	}
	return out
}
