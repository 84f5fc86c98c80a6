package images

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

func isDir(path string) bool { return exists(path + "/.") }

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// makeDir makes a folder unless it exists.
func makeDir(path string) error {
	if err := unix.Mkdir(path, 0o755); err != nil && err != unix.EEXIST {
		return &os.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}
