package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// A Command is one program with its arguments.
type Command struct {
	Span
	// Parent is the command that runs this one, such as sudo or sh -c.
	Parent *Command
	// Dir is the folder that it likely runs in.
	Dir string
	// Transparent says that it needs no rule of its own, as what it does is in other commands.
	Transparent bool
	// Doubt says why it could be any command.
	Doubt string

	env, words []word
	// assignment says that the one word is NAME=value.
	assignment bool
	// implied says that it only restates its parent.
	implied bool
}

// Name is the base name of the program, or pattern.Any if it could be any.
func (c *Command) Name() string {
	program := c.words[0]
	if c.assignment {
		return program.text
	}
	name := program.text[strings.LastIndexByte(program.text, '/')+1:]
	switch {
	case program.splits():
		return pattern.Any
	case pattern.Known(name):
		return name
	case hasExtension(name): // No shell or wrapper has one.
		return pattern.Word + path.Ext(name)
	}
	return pattern.Any
}

func hasExtension(name string) bool {
	ext := path.Ext(name)
	return len(ext) > 1 && pattern.Known(ext)
}

// isTainted reports whether its environment could make it run other code.
func (c *Command) isTainted() bool {
	return slices.ContainsFunc(c.env, func(v word) bool {
		name, _, _ := strings.Cut(v.text, "=")
		return !isHarmless(name)
	})
}

// isStandard reports whether it is the program that its name suggests.
func (c *Command) isStandard() bool {
	dir, _ := path.Split(c.words[0].text)
	return !c.assignment && !c.isTainted() && (dir == "" || among(dir, "/bin/ /usr/bin/ /usr/local/bin/ /sbin/ /usr/sbin/ /usr/local/sbin/"))
}

// IsRelative reports whether its program depends on the current folder.
func (c *Command) IsRelative() bool {
	return !c.assignment && strings.Contains(c.words[0].text, "/") && !path.IsAbs(c.words[0].text)
}

// IsGlue reports whether it only joins other commands, and can neither connect nor run a program.
func (c *Command) IsGlue() bool {
	name := c.Name()
	if name == "sort" || name == "set" { // sort --compress-program runs one, and set -a exports.
		flags, rest := options{short: "o"}.parse(c.words[1:], true)
		return c.isStandard() && pattern.Known(join(c.words)) && (name == "sort" || len(rest) == 0) && !slices.ContainsFunc(flags, func(f flag) bool {
			return strings.HasPrefix(f.name, "co") || name == "set" && (among(f.name, "a k") || among(f.value.text, "allexport keyword"))
		})
	}
	return c.isStandard() && among(name, "cd pushd popd pwd true false : echo printf test [ exit sleep wait date ls mkdir cat head tail tee grep wc uniq cut tr")
}

// NamedIn reports whether its program is among the words of a rule.
func (c *Command) NamedIn(rule string) bool {
	words := strings.FieldsFunc(rule, func(r rune) bool { return strings.ContainsRune(" \n;&|()`", r) })
	return slices.Contains(words, c.words[0].text)
}

// Spellings returns the texts by which an allow rule may match: as written, and
// without what cannot change which code runs.
func (c *Command) Spellings() []string {
	words := c.words
	if program := words[0].text; !c.assignment && (strings.ContainsAny(program, " =") || strings.Contains(program, "/..")) {
		// Neither "go test/../x" nor scripts/../x is what its beginning says.
		words = slices.Clone(words)
		words[0] = literal(strings.NewReplacer(" ", "\uFFFD", "=", "\uFFFD").Replace(path.Clean(program)))
	}
	var spellings []string
	add := func(words []word) {
		for _, text := range texts(words) {
			if !slices.Contains(spellings, text) {
				spellings = append(spellings, text)
			}
		}
	}
	if len(c.env) > 0 {
		// A value with a space could pass for the command that a rule names.
		if !slices.ContainsFunc(c.env, func(v word) bool { return strings.Contains(v.text, " ") }) {
			add(slices.Concat(c.env, words))
		}
		if c.isTainted() {
			return spellings
		}
	}
	add(words)
	if c.isStandard() && c.Name() != pattern.Any && words[0].known() {
		name, rest := path.Base(words[0].text), skipHarmlessFlags(c.Name(), words[1:])
		if name != words[0].text {
			add(slices.Concat([]word{literal(name)}, words[1:]))
		}
		if len(rest) < len(words)-1 {
			add(slices.Concat([]word{literal(name)}, rest))
		}
	}
	return spellings
}

// skipHarmlessFlags drops the global flags that do no more than cd would.
func skipHarmlessFlags(name string, args []word) []word {
	for among(name, "git make go") && len(args) > 1 {
		switch {
		case args[0].text == "-C" && !args[1].splits():
			args = args[2:]
		case name == "git" && among(args[0].text, "--no-pager -P --no-optional-locks"):
			args = args[1:]
		default:
			return args
		}
	}
	return args
}

// Plain returns the words that a rule would be written for: with the variables
// that matter, and without harmless flags. The count is of those variables.
func (c *Command) Plain() (words []string, variables int) {
	all := c.words
	if c.isTainted() {
		all, variables = slices.Concat(c.env, all), len(c.env)
	} else if c.isStandard() && all[0].known() {
		all = slices.Concat([]word{literal(c.Name())}, skipHarmlessFlags(c.Name(), all[1:]))
	}
	for _, w := range all {
		words = append(words, w.text)
	}
	if c.Name() == pattern.Any {
		words[variables] = pattern.Any
	}
	return words, variables
}
