package glob

import (
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func compile(t interface{ Fatal(...any) }, globs ...string) *State {
	var patterns []Pattern
	for _, glob := range globs {
		choices, err := Expand(glob)
		if err != nil {
			t.Fatal(err)
		}
		for _, choice := range choices {
			dir, rest := Split(choice)
			patterns = append(patterns, rest.Below(dir))
		}
	}
	return new(Set).Add(patterns...)
}

func TestAgreesWithDoublestar(t *testing.T) {
	segments := rapid.SampledFrom([]string{"a", "b", "*", "**", "*.go", "a*", "?", "[ab]", "[^a]", "{a,b.go}", "{a/b,{b,x}}", `\*`, `[{]`})
	names := rapid.SampledFrom([]string{"a", "b", "ab", "b.go", ".go", "*", "{", "x"})
	rapid.Check(t, func(t *rapid.T) {
		var globs []string
		for _, glob := range rapid.SliceOfN(rapid.SliceOfN(segments, 1, 4), 1, 3).Draw(t, "globs") {
			// With a last name, since doublestar is not consistent about a last **.
			globs = append(globs, strings.Join(glob, "/"))
			if glob[len(glob)-1] == "**" {
				globs[len(globs)-1] += "/a"
			}
		}
		state, path, want := compile(t, globs...), "", false
		for _, name := range rapid.SliceOfN(names, 1, 6).Draw(t, "path") {
			state, path = state.Step(name), strings.TrimPrefix(path+"/"+name, "/")
			for _, glob := range globs {
				want = want || doublestar.MatchUnvalidated(glob, path)
			}
			if state.Matched() != want {
				t.Fatalf("%q on %q: got %v", globs, path, !want)
			}
		}
	})
}

func TestAnchoredGlobsNeedNoListing(t *testing.T) {
	state := compile(t, "a/b/**", "a/*.go")
	if names, few := state.Names(); !few || len(names) != 1 || state.Step("other") != nil {
		t.Errorf("the top needs %q, %v", names, few)
	}
	if _, few := state.Step("a").Names(); few || !state.Walk("a/b").Matched() {
		t.Error("a needs a listing, and a/b matches as a whole")
	}
}

func TestBadGlobs(t *testing.T) {
	for _, glob := range []string{"", "[", "{a", "a\x00", strings.Repeat("{a,b}", 40)} {
		if _, err := Expand(glob); err == nil {
			t.Errorf("%q was accepted", glob)
		}
	}
}
