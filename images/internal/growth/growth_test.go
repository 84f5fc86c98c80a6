package growth_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/images/internal/unpack"
	"github.com/cordon-run/cordon/images/oci/ocitest"
)

func flatten(b *testing.B, layers ...[]byte) func() {
	root := ocitest.TempDir(b) + "/root"
	return func() {
		tree, err := unpack.New(root, unpack.Limits{Bytes: 1 << 30, Entries: 1 << 20})
		must(b, err)
		defer tree.Close()
		for _, l := range layers {
			must(b, tree.Apply(b.Context(), bytes.NewReader(l)))
		}
		_, err = tree.Finish()
		must(b, err)
	}
}

// layerOf has n empty files, named by a format for their number.
func layerOf(b *testing.B, n int, format string) []byte {
	var entries []ocitest.Entry
	for name := range strings.FieldsSeq(numbered(n, func(i int) string { return fmt.Sprintf(format+" ", i) })) {
		entries = append(entries, ocitest.File(name, ""))
	}
	return ocitest.Layer(b, entries...)
}

func BenchmarkUnpack(b *testing.B) {
	measure(b, "files", 500, func(b *testing.B, n int) func() { return flatten(b, layerOf(b, n, "d/f%d")) })
	measure(b, "bytes", 2<<20, func(b *testing.B, n int) func() {
		return flatten(b, ocitest.Layer(b, ocitest.File("f", strings.Repeat("x", n))))
	})
	measure(b, "layers", 10, func(b *testing.B, n int) func() {
		var layers [][]byte
		for i := range n {
			layers = append(layers, layerOf(b, 20, fmt.Sprint("d", i, "/f%d")))
		}
		return flatten(b, layers...)
	})
	measure(b, "whiteouts", 500, func(b *testing.B, n int) func() {
		return flatten(b, layerOf(b, n, "d/f%d"), layerOf(b, n, "d/.wh.f%d"))
	})
}
