package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// hookDir is where a policy's hooks start.
func hookDir(p policy.Policy) string {
	if p.File == "" {
		return "/"
	}
	return filepath.Dir(p.File)
}

// hookPaths lists where a policy's hooks may load code from: the folder that
// they start in, and each path in their commands with its folder, since scripts
// load what lies beside them. A path need not exist yet.
func hookPaths(p policy.Policy) (paths []string) {
	for _, h := range p.Hooks {
		paths = append(paths, hookDir(p))
		// An argument may be a script, or an option with its value.
		for word := range strings.FieldsFuncSeq(strings.Join(h.Command, " "), func(r rune) bool { return strings.ContainsRune(" \t\n=:;&|<>()'\"`", r) }) {
			paths = append(paths, namedPaths(hookDir(p), word)...)
		}
		for _, word := range h.Command {
			paths = append(paths, namedPaths(hookDir(p), word)...)
		}
	}
	return paths
}

func namedPaths(dir, word string) []string {
	path := word
	if rest, ok := strings.CutPrefix(strings.Replace(word, "$HOME/", "~/", 1), "~/"); ok {
		path = filepath.Join(os.Getenv("HOME"), rest)
	} else if !filepath.IsAbs(word) {
		path = filepath.Join(dir, word)
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return []string{path}
	case err == nil || strings.Contains(word, "/"):
		return []string{path, filepath.Dir(path)}
	}
	return nil
}

// hookSearchPath is PATH without the workspace's folders, such as an active virtualenv's.
func (s *Session) hookSearchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) || s.inWorkspace(dir) })
}

// vetHooks refuses hooks that the sandbox could get to run its own code on the host.
func (s *Session) vetHooks(state *layers.State) error {
	if len(state.Settings.Hooks) == 0 {
		return nil
	}
	for _, layer := range state.Layers() {
		if paths := hookPaths(layer); slices.ContainsFunc(paths, s.writesTo) {
			return fmt.Errorf("the policy's hooks run on the host from %s, where a write-through sandbox could change them; "+
				"keep the policy and its hooks outside the workspace", paths[slices.IndexFunc(paths, s.writesTo)])
		}
	}
	return nil
}

func (s *Session) describeExposedHooks(state *layers.State) []string {
	if len(state.Settings.Hooks) == 0 || s.hostPath == "" {
		return nil
	}
	for _, layer := range state.Layers() {
		if slices.ContainsFunc(hookPaths(layer), func(path string) bool { return resolve(path) == s.hostPath }) {
			return []string{"The policy's hooks run on the host from the workspace's top folder, and may load files that are applied there. " +
				"Keep the policy and its hooks in a folder of their own, all of which is held back."}
		}
	}
	return nil
}
