package promises

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "../../"

// sources gives each Go file that is no test, for every platform, with its folder in the module.
func sources(t *testing.T) iter.Seq2[string, *ast.File] {
	if _, err := os.Stat(module + "go.mod"); err != nil {
		t.Skip("this user has a copy of the test, and not the source")
	}
	return func(yield func(string, *ast.File) bool) {
		check(t, fs.WalkDir(os.DirFS(module), ".", func(name string, entry fs.DirEntry, err error) error {
			switch base := path.Base(name); {
			case err != nil || name == ".":
				return err
			case entry.IsDir() && (base[0] == '.' || slices.Contains([]string{"testdata", "bin", "node_modules"}, base)):
				return fs.SkipDir
			case !strings.HasSuffix(base, ".go") || strings.HasSuffix(base, "_test.go"):
				return nil
			}
			file, err := parser.ParseFile(token.NewFileSet(), module+name, nil, parser.SkipObjectResolution)
			if err == nil && !yield(path.Dir(name), file) {
				return fs.SkipAll
			}
			return err
		}))
	}
}
