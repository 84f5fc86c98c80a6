// Package help reads a built program's commands and flags from its own help.
package help

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// A Page is one command's help.
type Page struct {
	// Words are those after the program's name.
	Words []string
	// Summary is its line in its parent's list.
	Summary string
	// Sections are in order. The first has no title.
	Sections []Section
}

// A Section is the lines under a title such as "Flags".
type Section struct {
	Title string
	Lines []string
}

// An Item is an entry of a list of commands or flags.
type Item struct{ Name, Text string }

var (
	title = regexp.MustCompile(`^(Usage|Aliases|Examples|Available Commands|Flags|Global Flags):$`)
	item  = regexp.MustCompile(`^ {2,6}(\S+(?: \S+)*?)(?: {2,}(.*))?$`)
)

// Items takes the section for a list, in which a deeper line goes on from the one above.
func (s Section) Items() (items []Item) {
	for _, line := range s.Lines {
		if parts := item.FindStringSubmatch(line); parts != nil {
			items = append(items, Item{parts[1], parts[2]})
		} else if n := len(items); n > 0 && strings.HasPrefix(line, " ") {
			items[n-1].Text += " " + strings.TrimSpace(line)
		}
	}
	return items
}

// Section returns an empty one if there is none.
func (p Page) Section(title string) Section {
	if i := slices.IndexFunc(p.Sections, func(s Section) bool { return s.Title == title }); i >= 0 {
		return p.Sections[i]
	}
	return Section{}
}

// Read returns the page of the program, and of every command below it.
func Read(program, summary string, words ...string) ([]Page, error) {
	out, err := exec.Command(program, append(slices.Clip(words), "--help")...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s --help: %w", program, strings.Join(words, " "), err)
	}
	p := Page{Words: words, Summary: summary, Sections: make([]Section, 1)}
	for line := range strings.SplitSeq(string(out), "\n") {
		if last := &p.Sections[len(p.Sections)-1]; title.MatchString(line) {
			p.Sections = append(p.Sections, Section{Title: strings.TrimSuffix(line, ":")})
		} else if !strings.HasPrefix(line, `Use "`) {
			last.Lines = append(last.Lines, line)
		}
	}
	pages := []Page{p}
	for _, line := range p.Section("Available Commands").Lines {
		if name, summary, _ := strings.Cut(strings.TrimSpace(line), " "); name != "" && name != "help" {
			below, err := Read(program, strings.TrimSpace(summary), append(slices.Clip(words), name)...)
			if pages = append(pages, below...); err != nil {
				return nil, err
			}
		}
	}
	return pages, nil
}
