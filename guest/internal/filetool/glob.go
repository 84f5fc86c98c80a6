package filetool

import (
	"fmt"
	"os"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-run/cordon/guest/wire"
)

const maxGlobFiles = 100

func glob(req *wire.FileGlob, budget int) (wire.FileReply, error) {
	root, info, err := searchRoot(req.Path)
	if err != nil {
		return wire.FileReply{}, err
	}
	if !info.IsDir() {
		return wire.FileReply{}, fmt.Errorf("cannot search %s: path must be a directory", root)
	}
	root, pattern := splitPattern(root, req.Pattern)
	if !doublestar.ValidatePattern(pattern) && !exists(join(root, pattern)) {
		return wire.FileReply{}, fmt.Errorf("pattern %q is not a valid glob: close each [ and {, or escape it with a backslash", req.Pattern)
	}
	g := globber{root: root, pattern: pattern, found: newest{keep: maxGlobFiles}}
	g.walk("")

	out := newListing(budget)
	for _, f := range g.found.sorted() {
		if !out.add(f.path) {
			break
		}
	}
	switch shown := len(out.lines); {
	case shown == 0 && !strings.Contains(req.Pattern, "/") && !strings.Contains(pattern, "**"):
		out.note(fmt.Sprintf("No files found. To look in subfolders too, use **/%s", pattern))
	case shown == 0:
		out.note("No files found")
	case shown < g.found.total:
		out.truncated = true
		out.note(fmt.Sprintf("[Results are truncated: these are the newest %d of %d files. Use a more specific path or pattern.]", shown, g.found.total))
	}
	g.skipped.report(out)
	return out.reply(), nil
}

// splitPattern moves the folders that pattern starts with to root. Going by
// what exists lets a name such as app/[id] mean itself.
func splitPattern(root, pattern string) (string, string) {
	if pattern = expandHome(pattern); strings.HasPrefix(pattern, "/") {
		root = "/"
	}
	for {
		name, rest, ok := strings.Cut(pattern, "/")
		switch {
		case !ok || strings.ContainsAny(name, "*?"):
			return root, pattern
		case name == "" || name == ".":
		case exists(join(root, name) + "/"):
			root = join(root, name)
		default:
			return root, pattern
		}
		pattern = rest
	}
}

type globber struct {
	root, pattern string
	found         newest
	skipped       skipped
}

// walk visits the folder rel below the root. It enters no symbolic link, and so
// cannot loop.
func (g *globber) walk(rel string) {
	entries, err := readDir(join(g.root, rel))
	g.skipped.add(join(g.root, rel), err)
	for _, e := range entries {
		name := join(rel, e.Name())
		switch {
		case e.IsDir():
			if g.mayMatchBelow(name) && (!isRepositoryData(e.Name()) || strings.Contains(g.pattern, e.Name()+"/")) {
				g.walk(name)
			}
		case name == g.pattern || doublestar.MatchUnvalidated(g.pattern, name):
			path := join(g.root, name)
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				g.found.add(path, info.ModTime())
			}
		}
	}
}

// mayMatchBelow reports whether the pattern could match something in dir.
func (g *globber) mayMatchBelow(dir string) bool {
	pattern := g.pattern
	for name := range strings.SplitSeq(dir, "/") {
		part, rest, ok := strings.Cut(pattern, "/")
		// A slash inside braces makes the part invalid on its own.
		if strings.Contains(part, "**") || !doublestar.ValidatePattern(part) {
			return true
		}
		if !ok || !doublestar.MatchUnvalidated(part, name) {
			return false
		}
		pattern = rest
	}
	return true
}
