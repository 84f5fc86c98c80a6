package growth_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/guest/internal/filetool"
	"github.com/cordon-run/cordon/guest/wire"
)

// serve returns work that makes a request, which must fail or succeed as told.
func serve(b *testing.B, req wire.FileRequest, fails bool) func() {
	line, err := json.Marshal(req)
	must(b, err)
	return func() {
		var out bytes.Buffer
		var reply wire.FileReply
		must(b, filetool.Serve(bytes.NewReader(line), &out))
		if must(b, json.Unmarshal(out.Bytes(), &reply)); reply.Failed != fails {
			b.Fatal(reply.Text)
		}
	}
}

func source(lines int) string {
	return numbered(lines, func(i int) string { return fmt.Sprintf("\tvalue%d := compute(%[1]d)\n", i) })
}

func fileOf(b *testing.B, content string) string {
	path := b.TempDir() + "/f.go"
	must(b, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func treeOf(b *testing.B, files int) string {
	dir, content := b.TempDir(), []byte(source(20))
	for i := range files {
		path := fmt.Sprintf("%s/d%d/f%d.go", dir, i/20, i)
		must(b, os.MkdirAll(filepath.Dir(path), 0o755))
		must(b, os.WriteFile(path, content, 0o644))
	}
	return dir
}

func BenchmarkGrep(b *testing.B) {
	grep := func(b *testing.B, path string) func() {
		return serve(b, wire.FileRequest{Grep: &wire.FileGrep{Path: path, Pattern: `value\d*7 :=`, Mode: "count", HeadLimit: new(0)}}, false)
	}
	measure(b, "files", 500, func(b *testing.B, n int) func() { return grep(b, treeOf(b, n)) })
	measure(b, "lines", 20_000, func(b *testing.B, n int) func() { return grep(b, fileOf(b, source(n))) })
	measure(b, "one-line", 1<<20, func(b *testing.B, n int) func() { return grep(b, fileOf(b, strings.Repeat("value1 ;", n/8))) })
}

func BenchmarkGlob(b *testing.B) {
	measure(b, "files", 500, func(b *testing.B, n int) func() {
		return serve(b, wire.FileRequest{Glob: &wire.FileGlob{Path: treeOf(b, n), Pattern: "**/*.go"}}, false)
	})
}

func BenchmarkEdit(b *testing.B) {
	edit := func(b *testing.B, content, old string, fails bool) func() {
		return serve(b, wire.FileRequest{Edit: &wire.FileEdit{Path: fileOf(b, content), Old: old, New: "x", ReplaceAll: true}}, fails)
	}
	measure(b, "lines", 20_000, func(b *testing.B, n int) func() { return edit(b, source(n), "compute", false) })
	// It then looks for what was meant, and both texts grow.
	measure(b, "no-match", 5000, func(b *testing.B, n int) func() {
		return edit(b, strings.Repeat("\tsame()\n", n), strings.Repeat("  same()\n", n/100)+"other()", true)
	})
}
