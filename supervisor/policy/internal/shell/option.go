package shell

import (
	"slices"
	"strings"
)

// options name the flags of a program that take a value: its letters, and its
// long names with spaces between them.
type options struct{ short, long string }

type flag struct {
	name  string
	value word
	// end is the index of the argument after it.
	end int
}

type flagList []flag

func (l flagList) has(names string) bool {
	_, ok := l.get(names)
	return ok
}

func (l flagList) get(names string) (flag, bool) {
	for _, f := range slices.Backward(l) {
		if among(f.name, names) {
			return f, true
		}
	}
	return flag{}, false
}

// parse reads arguments as getopt does. Unless mixed, flags end at the first operand.
func (o options) parse(args []word, mixed bool) (flags flagList, operands []word) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg.text == "--":
			return flags, append(operands, args[i+1:]...)
		case !arg.isFlag() && !mixed:
			return flags, args[i:]
		case !arg.isFlag():
			operands = append(operands, arg)
			continue
		}
		var f flag
		var wants bool
		if long, ok := strings.CutPrefix(arg.text, "--"); ok {
			name, value, attached := strings.Cut(long, "=")
			f.name, wants = o.complete(name)
			f.value, wants = literal(value), wants && !attached
		} else {
			letters := arg.text[1:]
			for len(letters) > 1 && !strings.Contains(o.short, letters[:1]) {
				flags, letters = append(flags, flag{name: letters[:1], value: literal(letters[1:]), end: i + 1}), letters[1:]
			}
			f.name, f.value = letters[:1], literal(letters[1:])
			wants = len(letters) == 1 && strings.Contains(o.short, letters)
		}
		if wants && i+1 < len(args) {
			i++
			f.value = args[i]
		}
		f.end = i + 1
		flags = append(flags, f)
	}
	return flags, operands
}

// complete expands an abbreviated long flag, and reports whether it takes a value.
func (o options) complete(name string) (string, bool) {
	if among(name, o.long) {
		return name, true
	}
	for long := range strings.FieldsSeq(o.long) {
		// sudo's --login is a flag of its own, and not short for --login-class.
		if name != "" && strings.HasPrefix(long, name) && name != "login" {
			return long, true
		}
	}
	return name, false
}
