package tree

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// Paths in a tree are clean and relative to its root, which is "".

// Join joins two paths, either of which may be empty.
func Join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

// Split gives a path's folder and last name.
func Split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Parents yields the folders above path, nearest first and the root last.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for p := path; p != ""; {
			p, _ = Split(p)
			if !yield(p) {
				return
			}
		}
	}
}

// Rel gives path relative to dir, if it is dir or lies below it. Both are
// clean, and both are absolute or both in a tree.
func Rel(dir, path string) (rel string, ok bool) {
	rest, ok := strings.CutPrefix(path, dir)
	switch {
	case !ok:
		return "", false
	case rest == "", dir == "", dir == "/":
		return rest, true
	case rest[0] == '/':
		return rest[1:], true
	}
	return "", false
}

// Within reports whether path is dir or lies below it.
func Within(dir, path string) bool {
	_, ok := Rel(dir, path)
	return ok
}

// Trail resolves an absolute host path. It gives every link that it passes and
// lastly the place it arrives at, which need not exist.
func Trail(path string) []string { return TrailBy(path, os.Readlink) }

// TrailBy is Trail with another way to read links.
func TrailBy(path string, readlink func(string) (string, error)) []string {
	const maxLinks = 40
	var trail []string
	at := "/"
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		if next == at {
			continue
		}
		target, err := readlink(next)
		if err != nil || len(trail) == maxLinks {
			at = next
			continue
		}
		trail = append(trail, next)
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest = target + "/" + rest
	}
	return append(trail, at)
}

// Resolve gives the place that an absolute host path leads to.
func Resolve(path string) string {
	trail := Trail(path)
	return trail[len(trail)-1]
}

// Fail adds to err the path that it concerns, quoted and cut to a readable length.
func Fail(path string, err error) error {
	const keep = 100
	if err == nil {
		return nil
	}
	if len(path) > 2*keep {
		path = path[:keep] + "..." + path[len(path)-keep:]
	}
	if path == "" {
		path = "."
	}
	return fmt.Errorf("%q: %w", path, err)
}
