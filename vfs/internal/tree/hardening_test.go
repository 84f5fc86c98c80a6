package tree

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// furnished opens a folder that holds a file, a folder, and what a hostile sandbox might leave beside them.
func furnished(t *testing.T) *Dir {
	t.Chdir(t.TempDir())
	err := errors.Join(os.Mkdir("dir", 0o700), os.WriteFile("dir/f", nil, 0o600), os.WriteFile("file", nil, 0o600),
		os.Symlink("file", "file-link"), os.Symlink("dir", "dir-link"), os.Symlink("missing", "dangling"), os.Link("file", "twin"),
		unix.Mkfifo("fifo", 0o600), unix.Mknod("socket", unix.S_IFSOCK|0o600, 0))
	d, errOpen := Open(".", Never)
	if err = errors.Join(err, errOpen); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func TestOnlyOnePlainNameIsOpened(t *testing.T) {
	d := furnished(t)
	for name, want := range map[string]error{
		"file": nil, "": unix.EINVAL, ".": unix.EINVAL, "..": unix.EINVAL, "dir/f": unix.EINVAL, "/": unix.EINVAL,
		"file-link": unix.ELOOP, "fifo": ErrNotRegular, "socket": unix.ENXIO, "dir": ErrNotRegular,
	} {
		f, _, err := d.File(name)
		if f.Close(); !errors.Is(err, want) {
			t.Errorf("the file %q: got %v, want %v", name, err, want)
		}
	}
	for name, want := range map[string]error{"dir": nil, "..": unix.EINVAL, "dir/.": unix.EINVAL, "dir-link": unix.ENOTDIR, "fifo": unix.ENOTDIR} {
		sub, err := d.Sub(name)
		if sub.Close(); !errors.Is(err, want) {
			t.Errorf("the folder %q: got %v, want %v", name, err, want)
		}
	}
}

func TestOnlyANewFileIsWritten(t *testing.T) {
	d := furnished(t)
	for name, want := range map[string]error{"new": nil, "file-link": unix.EEXIST, "dangling": unix.EEXIST, "twin": unix.EEXIST, "dir/new": unix.EINVAL} {
		f, err := d.Create(name)
		if f.Close(); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", name, err, want)
		}
	}
}

func TestAListingStopsAtItsLimit(t *testing.T) {
	d := furnished(t)
	for limit, want := range map[int]bool{8: false, 7: true} {
		if names, more, err := d.list(limit); more != want || err != nil {
			t.Errorf("with a limit of %d: %q, %v, %v", limit, names, more, err)
		}
	}
}
