package journal

import (
	"reflect"
	"strings"
	"testing"
)

// A record that is read names only roots that it has, and is written back as it was understood.
func FuzzRecord(f *testing.F) {
	var seed strings.Builder
	whole := &record{
		roots: []Root{{Path: "/a \"b\"\n\xff", ino: 7}}, shut: []shutFolder{{path: "d", ino: 8, mode: 0o500}},
		steps: []Step{{Op: Put, Path: "d/f", Temp: tempPrefix + "1", Mode: 0o644}, {Op: Remove, Path: "g"}},
	}
	if err := whole.write(&seed); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.String())
	f.Add(seed.String() + commitLine)
	f.Add(seed.String()[:seed.Len()-3])
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parse(text)
		if err != nil {
			return
		}
		for _, s := range r.steps {
			if s.Root < 0 || s.Root >= len(r.roots) {
				t.Fatalf("a step has the root %d of %d", s.Root, len(r.roots))
			}
		}
		var written strings.Builder
		if err = r.write(&written); r.committed {
			written.WriteString(commitLine)
		}
		if again, failure := parse(written.String()); err != nil || failure != nil || !reflect.DeepEqual(again, r) {
			t.Errorf("%+v became %+v, with the errors %v and %v", r, again, err, failure)
		}
	})
}
