package policy

import (
	"slices"
	"testing"
)

func TestRivalsMissNoRuleThatIncludes(t *testing.T) {
	var texts []string
	for _, action := range []string{"allow ", "deny "} {
		for _, command := range []string{"*", "git", "git *", "/bin/git push", "git push *", "git pu*", "* push", "*it*", "git * -f", "git push -f"} {
			texts = append(texts, action+"Bash("+command+")")
		}
		for _, glob := range []string{"**", "src", "/src/**", "src/a.go", "*.go", "*.{go,c}", "s*/*o", "src/{a,b}.go", `a\.go`, "src/[a].go", "~/src"} {
			texts = append(texts, action+"Read("+glob+")", action+"Edit("+glob+")")
		}
		texts = append(texts, action+"Bash", action+"Read")
	}
	l := compiled(t, Policy{Rules: ruleList(texts...)}).layers[0]
	x := newRivals(l)
	for _, r := range l.rules {
		found := slices.Collect(x.of(r))
		for _, o := range l.rules {
			if o.includes(r) && !slices.Contains(found, o) {
				t.Errorf("%s %s includes %s, and is not found", o.Action, o.Match, r.Match)
			}
		}
	}
}
