package filetool

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

func callWrite(t tester, path, content string) wire.FileReply {
	t.Helper()
	return call(t, wire.FileRequest{Write: &wire.FileWrite{Path: path, Content: content}})
}

func wantMode(t *testing.T, name string, want fs.FileMode) {
	t.Helper()
	info, err := os.Lstat(name)
	must(t, err)
	if info.Mode() != want {
		t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
	}
}

func TestWriteMakesParentsAndKeepsMode(t *testing.T) {
	tree(t, nil)
	const content = "\uFEFFa\r\n\x00<é>"
	wantSuccess(t, callWrite(t, "a/b/f", content), "created", "a/b/f")
	wantFile(t, "a/b/f", content)
	must(t, os.Chmod("a/b/f", 0o751))
	wantSuccess(t, callWrite(t, "a/b/f", ""), "updated")
	wantFile(t, "a/b/f", "")
	wantMode(t, "a/b/f", 0o751)
	wantFailure(t, callWrite(t, "a/b/f/g", ""), "not a directory")
	wantFailure(t, callWrite(t, "new/", ""), "file's name")
}

func TestWriteGoesThroughLinks(t *testing.T) {
	tree(t, map[string]string{"real/deep/f": "old", "hard": "a longer text"})
	must(t, os.Symlink("real/deep", "dir"))
	must(t, os.Symlink("f", "real/deep/link"))
	must(t, os.Symlink("../made", "real/deep/dangling"))
	must(t, os.Symlink("loop", "loop"))
	must(t, os.Link("hard", "twin"))

	wantSuccess(t, callWrite(t, "dir/link", "new"))
	wantFile(t, "real/deep/f", "new")
	wantMode(t, "dir/link", fs.ModeSymlink|0o777)
	wantSuccess(t, callWrite(t, "dir/dangling", "made"))
	wantFile(t, "real/made", "made")
	wantFailure(t, callWrite(t, "loop", ""), "too many levels")
	for _, content := range []string{"short", "much longer than at first"} {
		wantSuccess(t, callWrite(t, "hard", content))
		wantFile(t, "twin", content)
	}
}

func TestWriteObeysPermissionsAsAShellDoes(t *testing.T) {
	tree(t, map[string]string{"locked": "old", "dir/f": "old"})
	must(t, os.Chmod("locked", 0o444))
	must(t, os.Chmod("dir", 0o555))
	defer func() { must(t, os.Chmod("dir", 0o755)) }()
	obeyPermissions(t)
	wantFailure(t, callWrite(t, "locked", "new"), "permission denied")
	wantFile(t, "locked", "old")
	wantSuccess(t, callWrite(t, "dir/f", "new"))
	wantFile(t, "dir/f", "new")
}

func TestFailedWriteKeepsTheOldContent(t *testing.T) {
	const limit = 1 << 20
	files := map[string]string{"plain": "old", "linked": "old", "large": strings.Repeat("o", 3*limit)}
	tree(t, files)
	must(t, os.Link("linked", "linked2"))
	must(t, os.Link("large", "large2"))
	var saved unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &saved))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: saved.Max}))
	defer func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &saved)) }()

	large := strings.Repeat("n", 2*limit)
	for name, old := range files {
		wantFailure(t, callWrite(t, name, large), name, "file too large")
		wantFile(t, name, old)
	}
	wantFailure(t, callWrite(t, "new", large), "file too large")
	if entries, _ := os.ReadDir("."); len(entries) != 5 {
		t.Errorf("a file was left behind: %v", entries)
	}
}
