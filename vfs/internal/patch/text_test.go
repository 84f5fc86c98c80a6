package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// apply reads hunks as strictly as it can.
func apply(before, hunks string) (string, error) {
	old, lines := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(hunks))
	var after strings.Builder
	next := 0
	for i, line := range lines {
		text := line[1:]
		if i+1 < len(lines) && lines[i+1][0] == '\\' {
			text = strings.TrimSuffix(text, "\n")
		}
		switch line[0] {
		case '@':
			first, count, _ := strings.Cut(strings.Fields(line)[1][1:], ",")
			start, err := strconv.Atoi(first)
			if count != "0" {
				start--
			}
			if err != nil || start < next || start > len(old) {
				return "", fmt.Errorf("the hunk %q is out of place", line)
			}
			after.WriteString(strings.Join(old[next:start], ""))
			next = start
		case ' ', '-':
			if next >= len(old) || old[next] != text {
				return "", fmt.Errorf("%q is not line %d", line, next+1)
			}
			next++
		}
		if line[0] == ' ' || line[0] == '+' {
			after.WriteString(text)
		}
	}
	return after.String() + strings.Join(old[next:], ""), nil
}

func FuzzHunks(f *testing.F) {
	f.Add("", "a")
	f.Add("a\nb\nc\n", "a\nc")
	f.Add("1\n2\n3\n4\n5\n6\n7\n8\n9\n", "0\n2\n3\n4\n5\n6\n7\n8\n\\\n")
	f.Add("a\r\n\n\na\n", "\na\n\n@@ -1 +1 @@\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		hunks := Hunks(before, after)
		if got, err := apply(before, hunks); err != nil || got != after || (hunks == "") != (before == after) {
			t.Errorf("the hunks\n%s\ngive %q, and the error %v", hunks, got, err)
		}
	})
}

func TestScatteredChangesStayApart(t *testing.T) {
	var before, after strings.Builder
	for i := range 3000 {
		fmt.Fprintln(&before, i)
		if i%20 == 10 {
			i = -i
		}
		fmt.Fprintln(&after, i)
	}
	if lines := strings.Count(Hunks(before.String(), after.String()), "\n"); lines != 150*9 {
		t.Errorf("150 changes take %d lines", lines)
	}
}
