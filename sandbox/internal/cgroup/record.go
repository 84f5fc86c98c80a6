package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// recordFile tells Sweep what to remove.
const recordFile = "cgroups"

// Record notes the group's cgroups in a folder that is its sandbox's alone.
// Call it before they are made.
func (g *Group) Record(dir string) error {
	dirs := g.Dirs()
	if len(dirs) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, recordFile), []byte(strings.Join(dirs, "\n")), 0o600)
}

// Sweep removes the cgroups that were recorded in a folder, if any.
func Sweep(dir string) error {
	record, err := os.ReadFile(filepath.Join(dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return removeGroups(strings.Split(string(record), "\n"))
}
