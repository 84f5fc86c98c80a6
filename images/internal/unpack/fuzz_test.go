package unpack_test

import (
	"archive/tar"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/images/oci/ocitest"
)

func FuzzArchives(f *testing.F) {
	for _, c := range flattenings {
		f.Add(ocitest.Layer(f, c.layers[0]...), ocitest.Layer(f, c.layers[len(c.layers)-1]...))
	}
	for _, l := range refusals {
		f.Add([]byte{}, ocitest.Layer(f, l...))
	}
	f.Fuzz(func(t *testing.T, lower, upper []byte) { _ = flattenBesideVictim(t, lower, upper) })
}

// FuzzEntries reaches what tar's checksums keep FuzzArchives from. Three bytes
// make an entry, from so few names that entries often meet.
func FuzzEntries(f *testing.F) {
	f.Add([]byte{2, 0, 4, 5, 0, 0, 0, 0x18, 0, 3, 1, 0x18})
	f.Add([]byte{1, 0, 0, 0, 0x09, 0, 5, 0, 0, 2, 0, 7, 0, 0x0d, 0, 4, 1, 0})
	names := []string{"a", "b", "victim", "root", "..", ".wh.a", ".wh..wh..opq", "/"}
	path := func(b byte) string {
		return []string{"", "a/", "b/", "a/b/", "../", "a/../"}[int(b>>3)%6] + names[b&7]
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		layers := []layer{nil}
		for ; len(script) >= 3; script = script[3:] {
			name, target := strings.TrimRight(path(script[1]), "/"), path(script[2])
			entries := layer{file(name, "x").WithMode(0o4755), dir(name).WithMode(0), symlink(name, target), hardlink(name, target), special(tar.TypeChar, name)}
			if kind := int(script[0] % 6); kind < len(entries) {
				layers[len(layers)-1] = append(layers[len(layers)-1], entries[kind])
			} else {
				layers = append(layers, nil)
			}
		}
		err := flattenBesideVictim(t, archives(t, layers...)...)
		// These would show that the tree in memory is not the one on disk.
		for _, call := range []string{"openat2", "create", "mkdir", "unlink", "readlink", "symlink", "chmod", "chown"} {
			if err != nil && strings.Contains(err.Error(), call+": ") && !strings.Contains(err.Error(), "hard link") {
				t.Error(err)
			}
		}
	})
}
