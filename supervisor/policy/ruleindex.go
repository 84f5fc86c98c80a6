package policy

import (
	"iter"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// A ruleIndex finds the few rules that could match a command. It is a tree of
// the text that their patterns start with, a word to a level.
type ruleIndex struct {
	rules []*rule
	next  map[string]*ruleIndex
	// all holds the rules of this node and those below it, in order.
	all []*rule
}

func (x *ruleIndex) add(prefix string, r *rule) {
	x.all = append(x.all, r)
	word, rest, more := strings.Cut(prefix, " ")
	// The last word counts only if no wildcard continues it.
	if word == "" || !more && !r.command.EndsWord() {
		x.rules = append(x.rules, r)
		return
	}
	if x.next == nil {
		x.next = map[string]*ruleIndex{}
	}
	if x.next[word] == nil {
		x.next[word] = &ruleIndex{}
	}
	x.next[word].add(rest, r)
}

// candidates yields every rule that may match the command, and some that do not.
func (x *ruleIndex) candidates(command string) iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		for node, rest := x, command; node != nil; {
			var word string
			word, rest, _ = strings.Cut(rest, " ")
			rules, next := node.rules, node.next[word]
			if !pattern.Known(word) {
				rules = node.all
			}
			if slices.ContainsFunc(rules, func(r *rule) bool { return !yield(r) }) {
				return
			}
			node = next
		}
	}
}
