package promises

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/scripts/internal/help"
)

var promise = flag.Bool("promise", false, "add what is new to testdata")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keep compares what there is with a file, to which -promise only ever adds.
func keep(t *testing.T, name string, have []string) {
	path := "testdata/" + name + ".txt"
	text, err := os.ReadFile(path)
	check(t, err)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	slices.Sort(promised)
	slices.Sort(have)
	for _, line := range promised {
		if _, kept := slices.BinarySearch(have, line); !kept {
			t.Errorf("gone, or changed: %s", line)
		}
	}
	if *promise {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, have...))))
		check(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
		return
	}
	for _, line := range have {
		if _, known := slices.BinarySearch(promised, line); !known {
			t.Errorf("new, and to be kept for good once released: %s\n\tif that is meant: go test ./scripts/promises -promise", line)
		}
	}
}

func cordon(t *testing.T) string {
	bin, err := sandboxtest.Binaries()
	check(t, err)
	return bin + "/cordon"
}

func TestCommandsAndFlags(t *testing.T) {
	pages, err := help.Read(cordon(t), "")
	check(t, err)
	var have []string
	for _, p := range pages {
		command := strings.Join(append([]string{"cordon"}, p.Words...), " ")
		have = append(have, command)
		for _, f := range slices.Concat(p.Section("Flags").Items(), p.Section("Global Flags").Items()) {
			for word := range strings.FieldsSeq(f.Name) {
				if word = strings.TrimSuffix(word, ","); word[0] == '-' && word != "-h" && word != "--help" {
					have = append(have, command+" "+word)
				}
			}
		}
	}
	keep(t, "commands", have)
}
