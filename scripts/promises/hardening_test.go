package promises

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheHardeningPageNamesRealTests(t *testing.T) {
	// Each is as the page writes it: `folder.TestName`, or a conformance case in quotes.
	exists := map[string]bool{}
	function, conformance := regexp.MustCompile(`\nfunc ((?:Test|Fuzz)\w+)\(`), regexp.MustCompile(`\n\t\{("[^"]+"), `)
	check(t, filepath.WalkDir(module, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == module {
			return err
		}
		folder := filepath.Base(filepath.Dir(path))
		pattern, before, after := function, "`"+folder+".", "`"
		switch {
		case entry.IsDir() && entry.Name()[0] == '.':
			return fs.SkipDir
		case folder == "sandboxtest":
			pattern, before, after = conformance, "", ""
		case !strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := os.ReadFile(path)
		for _, found := range pattern.FindAllSubmatch(source, -1) {
			exists[before+string(found[1])+after] = true
		}
		return err
	}))

	page, err := os.ReadFile(module + "/docs/hardening.md")
	check(t, err)
	rows := regexp.MustCompile(`(?m)^\| .* \| (.+) \|$`).FindAllStringSubmatch(string(page), -1)
	name := regexp.MustCompile("`[^`]+`|\"[^\"]+\"")
	for _, row := range rows {
		names := name.FindAllString(row[1], -1)
		if row[1] != "Test" && strings.Join(names, ", ") != row[1] {
			t.Errorf("this is no list of tests: %s", row[1])
		}
		for _, name := range names {
			if !exists[name] {
				t.Errorf("there is no test %s", name)
			}
		}
	}
	if len(rows) == 0 {
		t.Error("the page has no table")
	}
}
