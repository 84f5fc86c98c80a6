package git

import (
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A Part says what a path is to git.
type Part uint8

const (
	// Content is anything that is not git's own.
	Content Part = iota
	// Bookkeeping is any of git's own files that is not one of those below.
	Bookkeeping
	// Object is named by its content, and so never changes.
	Object
	// PackIndex is an Object that makes git use the pack beside it.
	PackIndex
	// PackedRefs must be in place before loose refs are removed.
	PackedRefs
	// IndexFile is the staging area.
	IndexFile
	// Lock belongs to a git that was running in the sandbox.
	Lock
)

// The functions below take a folded path relative to a git folder.

func partOf(rel string) Part {
	first, rest, _ := strings.Cut(rel, "/")
	switch strings.TrimSuffix(first, ".lock") {
	case "objects", "refs", "logs", "index", "head", "packed-refs", "info", "description", "shallow", "reftable",
		"config", "config.worktree", "hooks", "branches", "remotes", "modules", "worktrees", "commondir", "gitdir",
		"locked", "rebase-merge", "rebase-apply", "sequencer", "rr-cache", "lfs", "gc.log", "gc.pid", "auto_merge":
	default:
		if !strings.HasSuffix(first, "_head") && !strings.HasSuffix(first, "msg") && !strings.HasPrefix(first, "merge_") &&
			!strings.HasPrefix(first, "bisect_") && !strings.HasPrefix(first, "sharedindex.") || rest != "" {
			return Content
		}
	}
	packed := first == "objects" && strings.HasPrefix(rest, "pack/pack-")
	switch {
	case strings.HasSuffix(rel, ".lock"), rel == "gc.pid":
		return Lock
	case packed && strings.HasSuffix(rel, ".idx"):
		return PackIndex
	case packed, first == "objects" && (len(rest) == 2 || strings.IndexByte(rest, '/') == 2):
		return Object
	case rel == "packed-refs":
		return PackedRefs
	case rel == "index":
		return IndexFile
	}
	return Bookkeeping
}

func inObjects(rel string) bool { return tree.Within("objects", rel) }

// steers reports whether git runs the file or takes orders from it.
func steers(rel string) bool {
	switch rel {
	case "config", "config.worktree", "commondir", "gitdir", "hooks", "info/attributes",
		"objects/info/alternates", "objects/info/http-alternates", "rebase-merge/strategy":
		return true
	}
	return strings.HasPrefix(rel, "hooks/") || strings.HasPrefix(rel, "remotes/") || strings.HasPrefix(rel, "branches/")
}

// steersNested is steers for the git folders of submodules and linked work
// trees, at whatever depth they may yet turn out to be.
func steersNested(rel string) bool {
	if !strings.HasPrefix(rel, "modules/") && !strings.HasPrefix(rel, "worktrees/") {
		return false
	}
	_, rel, _ = strings.Cut(rel, "/")
	for rel != "" {
		if _, rel, _ = strings.Cut(rel, "/"); steers(rel) {
			return true
		}
	}
	return false
}

// runsCommands reports whether a rebase's list of things to do has an exec line.
func runsCommands(todo []byte) bool {
	for line := range strings.Lines(string(todo)) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "x" || words[0] == "exec") {
			return true
		}
	}
	return false
}
