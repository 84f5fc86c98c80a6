package images

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// resolve returns an absolute path without its links, or "" if it leads nowhere.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	// Most paths have no link, and this says so in one step.
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		unix.Close(fd)
		return filepath.Clean(path)
	} else if err != unix.ELOOP {
		return ""
	}
	if fd, err = unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return ""
	}
	defer unix.Close(fd)
	resolved, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)) // Empty on failure.
	return resolved
}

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
