package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

const (
	// maxUntracked bounds what a back end must mask at each start.
	maxUntracked = 5000
	listTimeout  = 30 * time.Second
)

// Untracked lists, relative to r.Top, what the work tree holds outside its
// folder sub that r does not track: untracked and ignored paths, and the
// contents of submodules.
func (r Repo) Untracked(sub string) ([]string, error) {
	out, err := r.listFiles(sub)
	if err != nil {
		return nil, err
	}
	var paths []string
	// contents adds what is in dir, except for the way down to sub.
	contents := func(dir string) {
		for {
			rest, above := tree.Rel(dir, sub)
			next, _, _ := strings.Cut(rest, "/")
			for _, name := range names(r.Top + "/" + dir) {
				if !above || name != next {
					paths = append(paths, tree.Join(dir, name))
				}
			}
			if dir = tree.Join(dir, next); !above || dir == sub {
				return
			}
		}
	}
	for record := range bytes.SplitSeq(out, []byte{0}) {
		other, untracked := bytes.CutPrefix(record, []byte("? "))
		submodule := !untracked && len(record) > 2 && bytes.HasPrefix(record[2:], []byte("160000 "))
		if submodule {
			_, other, _ = bytes.Cut(record, []byte{'\t'})
		} else if !untracked {
			continue
		}
		switch path := filepath.Clean(string(other)); {
		case tree.Within(sub, path):
		case submodule || tree.Within(path, sub):
			contents(path)
		default:
			paths = append(paths, path)
		}
	}
	if len(paths) > maxUntracked {
		return nil, fmt.Errorf("it has more than %d untracked paths to hide", maxUntracked)
	}
	return paths, nil
}

// listFiles runs git ls-files so that it neither writes nor runs anything that
// the repository's config names.
func (r Repo) listFiles(except string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, Program(), "--git-dir", r.Dir, "--work-tree", r.Top,
		"-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "core.untrackedCache=false",
		"ls-files", "-z", "-t", "--stage", "--others", "--directory", "--", ".", ":(exclude,literal)"+except)
	cmd.Dir = r.Top
	cmd.Env = []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_OPTIONAL_LOCKS=0",
		"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "LC_ALL=C",
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		line, _, _ := bytes.Cut(exit.Stderr, []byte{'\n'})
		return nil, fmt.Errorf("git ls-files: %w: %q", err, line)
	}
	return out, err
}
