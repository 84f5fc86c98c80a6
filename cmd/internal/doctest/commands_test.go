package doctest

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// A grammar has each command, and each command followed by one of its flags.
type grammar []string

// readGrammar takes the list that scripts/promises holds to the built program.
func readGrammar(t *testing.T) grammar {
	list, err := os.ReadFile(module + "scripts/promises/testdata/commands.txt")
	check(t, err)
	return strings.Split(string(list), "\n")
}

var (
	subcommand = regexp.MustCompile(`^[a-z][a-z-]*$`)
	option     = regexp.MustCompile(`^--[a-z][a-z0-9-]*|^-[a-z]+`)
)

// check takes the words after "cordon".
func (g grammar) check(words []string) error {
	command := "cordon"
	for i, word := range words {
		word = strings.Trim(word, "[]")
		if word == "--" {
			break
		}
		var flags []string
		switch flag := option.FindString(word); {
		case subcommand.MatchString(word) && g.isGroup(command) && (i == 0 || !option.MatchString(words[i-1])):
			if command += " " + word; !slices.Contains(g, command) {
				return fmt.Errorf("there is no command %q", command)
			}
		case strings.HasPrefix(flag, "--"):
			flags = []string{flag}
		case flag != "":
			for _, letter := range flag[1:] {
				flags = append(flags, "-"+string(letter))
			}
		}
		for _, flag := range flags {
			if flag != "--help" && !slices.Contains(g, command+" "+flag) {
				return fmt.Errorf("%q has no flag %s", command, flag)
			}
		}
	}
	return nil
}

func (g grammar) isGroup(command string) bool {
	return slices.ContainsFunc(g, func(line string) bool {
		rest, ok := strings.CutPrefix(line, command+" ")
		return ok && subcommand.MatchString(rest)
	})
}

// script returns the commands of a block of shell, and for a transcript what they print.
func script(block excerpt) (commands, output string) {
	if block.language == "sh" {
		return block.text, ""
	} else if block.language != "console" {
		return "", ""
	}
	// A transcript has one command, which ends where it is first whole.
	output = strings.TrimPrefix(block.text, "$ ")
	for line := range strings.Lines(output) {
		commands, output = commands+line, output[len(line):]
		if _, err := syntax.NewParser().Parse(strings.NewReader(commands), ""); err == nil {
			break
		}
	}
	return commands, output
}

func parseShell(t *testing.T, block excerpt) *syntax.File {
	commands, _ := script(block)
	file, err := syntax.NewParser().Parse(strings.NewReader(commands), block.place)
	check(t, err)
	return file
}

func TestCommandLinesNameRealCommandsAndFlags(t *testing.T) {
	pages, n := manual(t), 0
	g := readGrammar(t)
	try := func(place string, words []string) {
		// It may be another program's argument, as with sudo.
		if i := slices.Index(words, "cordon"); i >= 0 {
			if err := g.check(words[i+1:]); err != nil {
				t.Errorf("%s: %v", place, err)
			}
			n++
		}
	}
	for _, p := range pages {
		for _, span := range p.spans {
			if command, _, _ := strings.Cut(span.text, " | "); strings.HasPrefix(command, "cordon ") {
				try(span.place, strings.Fields(command))
			}
		}
		for _, block := range p.blocks {
			for node := range syntax.Preorder(parseShell(t, block)) {
				// To "claude mcp add", cordon is a server's name.
				if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() != "claude" {
					var words []string
					for _, word := range call.Args {
						words = append(words, word.Lit())
					}
					try(block.place, words)
				}
			}
		}
	}
	found(t, n, "command lines")
}
