package pattern

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	holes := strings.NewReplacer("<any>", Any, "<word>", Word, "<number>", Number)
	for _, c := range []struct {
		pattern, command string
		must, may        bool
	}{
		{"ls", "ls", true, true},
		{"ls", "ls -l", false, false},
		{"ls *", "ls", true, true},
		{"ls:*", "ls -l", true, true},
		{"ls *", "lsof", false, false},
		{"ls*", "lsof", true, true},
		{"git * main", "git push origin main", true, true},
		{"git * main", "git main", false, false},
		{"* --force *", "git push --force", true, true},
		{"* --force *", "git push --forced", false, false},
		{`rm "a  b" \*`, "rm a  b *", true, true},
		{`rm \*`, "rm a", false, false},
		{"git *", "git <any>", true, true},
		{"git push *", "git <word>", false, true},
		{"git push *", "git log <any>", false, false},
		{"git push *", "git pushy<word>", false, false},
		{"git push", "git <any> push <any>", false, true},
		{"git push", "<any> git push", false, true},
		{"git push -f", "git <any>", false, true},
		{"git push -f", "git <word>", false, false},
		{"psql *DROP TABLE*", "psql -c <word>", false, true},
		{"make all", "make <number>", false, false},
		{"kill 1", "kill <number>", false, true},
		{strings.Repeat("*a", 200) + "b", strings.Repeat("a", 5000) + "<word>c", false, false},
	} {
		p, err := Compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		command := holes.Replace(c.command)
		if must, may := p.Match(command), p.MayMatch(command); must != c.must || may != c.may {
			t.Errorf("%.40q on %.40q: must %v, may %v", c.pattern, c.command, must, may)
		}
	}
}
