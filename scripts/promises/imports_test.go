package promises

import (
	"slices"
	"strings"
	"testing"
)

// mayImport is the table in docs/architecture.md. A name that ends in a slash
// takes in the packages below it too. Tests may import anything.
var mayImport = map[string][]string{
	"cmd":        {"supervisor/", "sandbox/", "vfs/", "netpolicy/", "guest/", "images/"},
	"supervisor": {"sandbox", "vfs/", "netpolicy/"},
	"sandbox":    {"vfs/", "images/", "guest/wire"},
	"images":     {"vfs/"},
	"guest":      nil,
	"netpolicy":  nil,
	"vfs":        nil,
	"scripts":    {"sandbox/"},
	"docs":       {"supervisor/"},
}

func TestImportsGoOneWay(t *testing.T) {
	for dir, file := range sources(t) {
		top, _, _ := strings.Cut(dir, "/")
		allowed, known := mayImport[top]
		if !known {
			t.Fatalf("%s is in none of the module's top-level folders", dir)
		}
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/cordon-run/cordon/")
			covers := func(name string) bool {
				return name == imported || strings.HasSuffix(name, "/") && strings.HasPrefix(imported+"/", name)
			}
			if ours && !covers(top+"/") && !slices.ContainsFunc(allowed, covers) {
				t.Errorf("%s imports %s, and may import only %q: move what it needs into one of those, or have its caller pass that in", dir, imported, allowed)
			}
		}
	}
}
