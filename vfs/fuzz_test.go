package vfs_test

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs"
)

// The kinds of entry in a script. A base takes only those before fifoEntry.
const (
	fileEntry = iota
	otherFileEntry
	programEntry
	linkEntry
	escapeEntry
	folderEntry
	privateEntry
	hardLinkEntry
	fifoEntry
	setIDEntry
	whiteoutEntry
	markedWhiteoutEntry
	opaqueEntry
	entryKinds
)

// scriptPath has few names, so that entries often meet. From 240 on they are git's.
func scriptPath(b byte) string {
	if b >= 240 {
		return []string{".git", ".git/hooks", ".git/hooks/pre-commit", "a/.git/hooks/pre-commit"}[b%4]
	}
	return []string{"", "a/", "b/", "a/a/", "a/b/", "a/a/a/"}[b/3%6] + []string{"a", "b", "c \"\n\xff"}[b%3]
}

// build makes an entry below top for each two bytes of script, and follows no link.
func build(t *testing.T, top, outside string, script []byte, kinds byte) {
	for ; len(script) >= 2; script = script[2:] {
		path := top
		for name := range strings.SplitSeq(scriptPath(script[1]), "/") {
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				must(t, os.RemoveAll(path))
				must(t, os.Mkdir(path, 0o755))
			}
			path += "/" + name
		}
		must(t, os.RemoveAll(path))
		makeEntry(t, script[0]%kinds, path, top+"/b", outside)
	}
}

func makeEntry(t *testing.T, kind byte, path, original, outside string) {
	switch kind {
	case fileEntry:
		must(t, os.WriteFile(path, []byte("1\n"), 0o644))
	case otherFileEntry:
		must(t, os.WriteFile(path, []byte("2\n"), 0o644))
	case programEntry:
		must(t, os.WriteFile(path, []byte("1\n"), 0o755))
	case setIDEntry:
		must(t, os.WriteFile(path, []byte("\x00"), 0o755|os.ModeSetuid))
	case linkEntry:
		must(t, os.Symlink("a", path))
	case escapeEntry:
		must(t, os.Symlink(outside, path))
	case folderEntry:
		must(t, os.Mkdir(path, 0o755))
	case privateEntry:
		must(t, os.Mkdir(path, 0o700))
	case hardLinkEntry:
		_ = os.Link(original, path) // It may be missing, or a folder.
	case fifoEntry:
		must(t, unix.Mkfifo(path, 0o644))
	case whiteoutEntry:
		must(t, unix.Mknod(path, unix.S_IFCHR, 0))
	case markedWhiteoutEntry:
		must(t, os.WriteFile(path, nil, 0o644))
		must(t, unix.Setxattr(path, "user.overlay.whiteout", []byte("y"), 0))
	case opaqueEntry:
		must(t, os.Mkdir(path, 0o755))
		must(t, unix.Setxattr(path, "user.overlay.opaque", []byte("y"), 0))
	}
}

// merge lays an upper folder over a description, as far as it can be applied:
// with no special file and no set-id bit.
func merge(t *testing.T, base map[string]string, upper string) map[string]string {
	all, above := maps.Clone(base), describe(t, upper)
	for _, path := range slices.Sorted(maps.Keys(above)) {
		d := above[path]
		marked := func(name string) bool {
			_, err := unix.Lgetxattr(upper+"/"+path, "user.overlay."+name, nil)
			return err == nil
		}
		if d[0] != 'd' || marked("opaque") {
			maps.DeleteFunc(all, func(p, _ string) bool { return p == path || strings.HasPrefix(p, path+"/") })
		}
		if d[0] == 'u' {
			all[path] = "-" + d[1:]
		} else if strings.ContainsAny(d[:1], "-dL") && !marked("whiteout") {
			all[path] = d
		}
	}
	return all
}

// differences lists changes as lines does.
func differences(before, after map[string]string) (list []string) {
	either := maps.Clone(before)
	maps.Copy(either, after)
	isFile := func(d string) bool { return d != "" && d[0] != 'd' }
	for _, path := range slices.Sorted(maps.Keys(either)) {
		switch was, is := isFile(before[path]), isFile(after[path]); {
		case was && is && before[path] != after[path]:
			list = append(list, "modified "+path)
		case was && !is:
			list = append(list, "deleted "+path)
		case is && !was:
			list = append(list, "added "+path)
		}
	}
	return list
}

// A sandbox that has left its mounts can put anything in its upper layer.
func FuzzChangeSet(f *testing.F) {
	f.Add([]byte{fileEntry, 3, fileEntry, 4, fileEntry, 1}, []byte{opaqueEntry, 0, otherFileEntry, 4, whiteoutEntry, 1})
	f.Add([]byte{escapeEntry, 0, fileEntry, 6}, []byte{fileEntry, 3, escapeEntry, 1, setIDEntry, 2})
	f.Add([]byte{fileEntry, 1, hardLinkEntry, 2, fileEntry, 9}, []byte{programEntry, 1, fifoEntry, 2, markedWhiteoutEntry, 3})
	f.Add([]byte{folderEntry, 241}, []byte{programEntry, 242, programEntry, 243})
	f.Fuzz(func(t *testing.T, base, upper []byte) {
		top := tempDir(t)
		w := &fixture{t: t, opts: vfs.Options{Dir: top + "/state", Source: top + "/src", Journal: top + "/journal"}}
		outside := top + "/outside"
		for _, dir := range []string{w.opts.Dir, w.opts.Source, outside + "/b"} {
			must(t, os.MkdirAll(dir, 0o755))
		}
		must(t, os.WriteFile(outside+"/a", []byte("safe"), 0o600))
		base, upper = base[:min(len(base), 40)], upper[:min(len(upper), 40)]
		build(t, w.opts.Source, outside, base, fifoEntry)
		build(t, w.open(vfs.Live).Layers()[0].Upper(), outside, upper, entryKinds)
		before, safe := describe(t, w.opts.Source), describe(t, outside)
		want := merge(t, before, w.Layers()[0].Upper())

		changes, err := w.Changes()
		must(t, err)
		must(t, w.Diff(io.Discard))
		applied, err := w.Apply(vfs.ApplyOptions{})
		got := describe(t, w.opts.Source)
		wantTree(t, describe(t, outside), safe)
		for path, d := range got {
			if filepath.Base(path) == "pre-commit" && d[0] != 'd' && d != before[path] {
				t.Fatalf("the hook %s was applied", path)
			}
		}
		// With git's names, some changes are held back or refused.
		if slices.ContainsFunc(slices.Concat(base, upper), func(b byte) bool { return b >= 240 }) {
			return
		}
		must(t, err)
		wantList(t, "changes", lines(changes), differences(before, want)...)
		wantList(t, "applied", lines(applied.Changes), lines(changes)...)
		wantTree(t, got, want)
		w.wantChanges()
	})
}
