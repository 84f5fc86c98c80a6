// Command manual writes a man page for each of cordon's commands, from its help.
//
//	manual PROGRAM FOLDER
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/scripts/internal/help"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manual PROGRAM FOLDER")
	}
	pages, err := help.Read(os.Args[1], "Run an AI agent's tool calls, or any untrusted command, in a sandbox")
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range pages {
		if err := os.WriteFile(filepath.Join(os.Args[2], nameOf(p.Words)+".1"), []byte(roff(p, pages)), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func nameOf(words []string) string { return strings.Join(append([]string{"cordon"}, words...), "-") }

// escape makes text stand for itself, at the start of a line too.
func escape(text string) string {
	var plain strings.Builder
	for _, r := range strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`).Replace(text) {
		if r < 0x80 {
			plain.WriteRune(r)
		} else {
			fmt.Fprintf(&plain, `\[u%04X]`, r)
		}
	}
	return `\&` + plain.String()
}

func roff(p help.Page, all []help.Page) string {
	var page strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&page, format+"\n", args...) }
	verbatim := func(heading string, s help.Section) {
		if text := strings.TrimRight(strings.Join(s.Lines, "\n"), "\n"); text != "" {
			say(".SH %s\n.nf", heading)
			for line := range strings.SplitSeq(text, "\n") {
				say("%s", escape(strings.TrimPrefix(line, "  ")))
			}
			say(".fi")
		}
	}
	name := nameOf(p.Words)
	say(".TH %s 1 \"\" Cordon\n.SH NAME\n%s \\- %s", strings.ToUpper(name), name, escape(p.Summary))
	verbatim("SYNOPSIS", p.Section("Usage"))
	say(".SH DESCRIPTION")
	for _, line := range p.Sections[0].Lines {
		if line == "" {
			say(".PP")
		} else if say("%s", escape(line)); line[0] == ' ' {
			say(".br")
		}
	}
	say(".SH OPTIONS")
	for _, flag := range slices.Concat(p.Section("Flags").Items(), p.Section("Global Flags").Items()) {
		say(".TP\n\\fB%s\\fR\n%s", escape(flag.Name), escape(flag.Text))
	}
	verbatim("EXAMPLES", p.Section("Examples"))
	say(".SH SEE ALSO")
	for _, other := range all {
		if isParent(other, p) || isParent(p, other) {
			say(".TP\n.BR %s (1)\n%s", nameOf(other.Words), escape(other.Summary))
		}
	}
	return page.String()
}

func isParent(above, below help.Page) bool {
	return len(below.Words) > 0 && slices.Equal(above.Words, below.Words[:len(below.Words)-1])
}
