package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// locate gives the place that a path leads to, and the absolute form of the
// path as it was typed.
func locate(path string) (resolved, typed string, err error) {
	if path == "" {
		return "", "", errors.New(`"": the path is empty`)
	}
	full := path
	if !filepath.IsAbs(path) {
		wd, err := os.Getwd()
		if err != nil {
			return "", "", fmt.Errorf("%q: %w", path, err)
		}
		full = wd + "/" + path
	}
	if resolved, err = filepath.EvalSymlinks(full); err != nil {
		if pe, ok := errors.AsType[*fs.PathError](err); ok {
			err = pe.Err
		}
		return "", "", fmt.Errorf("%q: %w", path, err)
	}
	// Cleaning "link/.." names another place than following it does.
	if typed = filepath.Clean(full); typed != resolved && tree.Resolve(typed) != resolved {
		typed = resolved
	}
	return resolved, typed, nil
}

var errOwnState = errors.New("it is part of Cordon's own state or configuration, which no sandbox may see; choose another folder")

// locateShown is locate for a path that the sandbox is to see.
func (w *Workspace) locateShown(path string) (resolved, typed string, err error) {
	if w.opts.Shares != nil {
		resolved, typed, err = w.locateShared(path)
	} else {
		resolved, typed, err = locate(path)
	}
	if err == nil && w.isHidden(resolved) {
		err = fmt.Errorf("%q: %w", path, errOwnState)
	}
	return resolved, typed, err
}

func (w *Workspace) hide(path string) {
	if !w.isHidden(path) {
		w.hidden = append(w.hidden, path)
	}
}

func (w *Workspace) isHidden(path string) bool {
	return slices.ContainsFunc(w.hidden, func(h string) bool { return tree.Within(h, path) })
}

// hiddenBelow lists the hidden paths in dir, relative to it.
func (w *Workspace) hiddenBelow(dir string) []string {
	var below []string
	for _, h := range w.hidden {
		if rel, ok := tree.Rel(dir, h); ok {
			below = append(below, rel)
		}
	}
	return below
}

// hideIn adds the hidden paths to those of a view, and gives what its layer must mask.
func (w *Workspace) hideIn(v *view) []string {
	paths := outermost(slices.AppendSeq(w.hiddenBelow(v.path), maps.Keys(v.hidden)))
	v.hidden = make(map[string]bool, len(paths))
	for _, path := range paths {
		v.hidden[path] = true
	}
	// Masking a path in a folder that does not exist would conjure that folder up.
	return slices.DeleteFunc(paths, func(path string) bool { return !tree.Lstat(filepath.Dir(v.hostPath(path))).IsDir() })
}

// outermost sorts paths and drops those that lie within another.
func outermost(paths []string) []string {
	slices.Sort(paths)
	var kept []string
next:
	for _, path := range slices.Compact(paths) {
		for parent := range tree.Parents(path) {
			if _, found := slices.BinarySearch(kept, parent); found {
				continue next
			}
		}
		kept = append(kept, path)
	}
	return kept
}

// canMountAt reports whether a layer may appear at its host path without
// covering something that the sandbox needs.
func canMountAt(path string) bool {
	switch path {
	case "/", "/bin", "/boot", "/etc", "/home", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/run", "/sbin", "/tmp",
		"/usr", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local", "/usr/sbin", "/var", "/var/tmp":
		return false
	}
	if strings.HasPrefix(path, "/dev/shm/") {
		return true
	}
	return !slices.ContainsFunc([]string{"/dev", "/proc", "/sys", Root}, func(dir string) bool { return tree.Within(dir, path) })
}
