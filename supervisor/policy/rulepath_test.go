package policy

import (
	"strings"
	"testing"
)

func TestBracesGiveFewChoices(t *testing.T) {
	for glob, want := range map[string]int64{"a,b": 1, "{a,b}/{c,d,}": 6, "{a,{b,c}{d,e}}": 5, `{a\,b,[,{]}`: 2} {
		if got := choices(glob); got != want {
			t.Errorf("%s has %d choices, want %d", glob, got, want)
		}
	}
	full := "{" + strings.Repeat("a,", 31) + "a}"
	for glob, fits := range map[string]bool{full + full: true, "{b," + full + full + "}": false} {
		_, err := NewClassifier(Policy{Rules: ruleList("allow Read(" + glob + ")")})
		if (err == nil) != fits || err != nil && !strings.Contains(err.Error(), "more than 1024 choices") {
			t.Errorf("%s gave %v", glob, err)
		}
	}
}
