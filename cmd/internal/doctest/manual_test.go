package doctest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const module = "../../../"

// A page is what can be checked of one Markdown file.
type page struct {
	// path is relative to the module.
	path                           string
	blocks, spans, links, headings []excerpt
}

// An excerpt is a fenced block, a piece of code in a line, a link's target or a heading.
type excerpt struct{ place, language, text string }

var readManual = sync.OnceValues(func() (pages []page, err error) {
	add := func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == "node_modules" {
			return fs.SkipDir
		} else if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		source, err := os.ReadFile(module + path)
		pages = append(pages, parse(path, source))
		return err
	}
	err = errors.Join(add("README.md", nil, nil), fs.WalkDir(os.DirFS(module), "docs", add))
	return pages, err
})

func manual(t *testing.T) []page {
	t.Parallel()
	if _, err := os.Stat(module + "go.mod"); err != nil {
		t.Skip("this user has a copy of the test, and not the source")
	}
	pages, err := readManual()
	check(t, err)
	return pages
}

func parse(path string, source []byte) page {
	p, line := page{path: path}, 1
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // It returns no error.
		if !entering {
			return ast.WalkContinue, nil
		}
		if node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
			line = 1 + bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
		}
		place := fmt.Sprint(path, ":", line)
		switch n := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, excerpt{place, string(n.Language(source)), string(n.Lines().Value(source))})
		case *ast.CodeSpan:
			p.spans = append(p.spans, excerpt{place: place, text: plain(n, source)})
		case *ast.Heading:
			p.headings = append(p.headings, excerpt{place: place, text: plain(n, source)})
		case *ast.Link:
			p.links = append(p.links, excerpt{place: place, text: string(n.Destination)})
		case *ast.Image:
			p.links = append(p.links, excerpt{place: place, text: string(n.Destination)})
		}
		return ast.WalkContinue, nil
	})
	return p
}

// plain gives a node's text without its markup.
func plain(node ast.Node, source []byte) string {
	if t, ok := node.(*ast.Text); ok {
		return string(t.Value(source))
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(plain(child, source))
	}
	return all.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// found keeps a test from passing because it no longer finds what it checks.
func found(t *testing.T, n int, what string) {
	t.Helper()
	if t.Logf("%d %s", n, what); n == 0 {
		t.Errorf("found no %s", what)
	}
}
