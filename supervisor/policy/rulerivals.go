package policy

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// rivals finds the few rules of a layer that could include another, so that Lint
// need not compare every pair.
type rivals struct {
	*layer
	commands, files wordIndex
}

func newRivals(l *layer) rivals {
	commands := slices.DeleteFunc(slices.Clone(l.rules), func(r *rule) bool { return r.tool != "Bash" || r.bare })
	return rivals{l, newWordIndex(commands), newWordIndex(l.paths)}
}

func (x rivals) of(r *rule) iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		stop := func(o *rule) bool { return !yield(o) }
		switch {
		case slices.ContainsFunc(x.whole, stop) || r.bare || r.name != "":
		case r.tool == "Bash":
			x.commands.search(r.byName.Sample()+" "+r.command.Sample(), stop)
		default:
			x.files.search(r.path.glob, stop)
		}
	}
}

// words lists text that is in the pattern of every rule that r includes.
func (r *rule) words() []string {
	if r.tool != "Bash" {
		plain := r.path.glob
		if i := strings.IndexAny(plain, "[{\\\uFFFD"); i >= 0 {
			plain = plain[:i]
		}
		return strings.FieldsFunc(plain, func(c rune) bool { return strings.ContainsRune("*?/", c) })
	}
	p := r.byName
	if r.Action == Allow {
		p = r.command
	}
	return strings.Fields(pattern.Fill(p.Sample(), " "))
}

// A wordIndex holds each rule under the rarest of its words, or under "".
type wordIndex struct {
	rules   map[string][]*rule
	lengths []int
}

func newWordIndex(rules []*rule) wordIndex {
	uses := map[string]int{}
	for _, r := range rules {
		for _, word := range r.words() {
			uses[word]++
		}
	}
	index, lengths := map[string][]*rule{}, map[int]bool{}
	for _, r := range rules {
		var rarest string
		if words := r.words(); len(words) > 0 {
			rarest = slices.MinFunc(words, func(a, b string) int { return uses[a] - uses[b] })
		}
		index[rarest], lengths[len(rarest)] = append(index[rarest], r), true
	}
	return wordIndex{index, slices.Sorted(maps.Keys(lengths))}
}

// search offers stop the rules whose word is anywhere in text, until it says so.
func (x wordIndex) search(text string, stop func(*rule) bool) {
	seen := map[string]bool{}
	for _, n := range x.lengths {
		for i := range len(text) - n + 1 {
			if word := text[i : i+n]; x.rules[word] != nil && !seen[word] {
				if seen[word] = true; slices.ContainsFunc(x.rules[word], stop) {
					return
				}
			}
		}
	}
}
