package doctest

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor is the name that GitHub gives a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, n := manual(t), 0
	anchors, fromReadme := map[string]bool{}, map[string]bool{}
	for _, p := range pages {
		for _, h := range p.headings {
			anchors[p.path+"#"+anchor(h.text)] = true
		}
	}
	for _, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link.text)
			if check(t, err); to.IsAbs() {
				continue
			}
			n++
			file := path.Join(path.Dir(p.path), cmp.Or(to.Path, path.Base(p.path)))
			if _, err := os.Stat(module + file); err != nil {
				t.Errorf("%s: there is no %s", link.place, file)
			} else if to.Fragment != "" && !anchors[file+"#"+to.Fragment] {
				t.Errorf("%s: %s has no heading #%s", link.place, file, to.Fragment)
			}
			fromReadme[file] = fromReadme[file] || p.path == "README.md"
		}
	}
	for _, p := range pages {
		if path.Dir(p.path) == "docs" && !fromReadme[p.path] {
			t.Errorf("README.md does not link to %s", p.path)
		}
	}
	found(t, n, "links")
}
