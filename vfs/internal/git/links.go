package git

import (
	"bytes"
	"maps"
	"path/filepath"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A link ties a new folder to a git folder in the repository's own worktrees/
// or modules/. Its files are applied all together or not at all, and with
// content that is composed here, so they can lead git nowhere else.
type link struct {
	top, dir *folder
	oldTop   string            // where the same config has been in force so far
	files    map[string][]byte // by path
}

// findLinks gives the links that the differences make, and pins what git will
// obey in their work trees.
func (g *Guard) findLinks(diffs []overlay.Diff) []link {
	common, ok := tree.Rel(g.Root, g.Around.Common)
	if g.Root == "" || g.Around.Top == "" || !ok {
		return nil
	}
	var byPath map[string]overlay.Diff
	var links []link
	for _, d := range diffs {
		top, name := tree.Split(d.Path)
		if name != ".git" || !d.New.IsRegular() || !g.vacant(g.folders[top]) {
			continue
		}
		if byPath == nil {
			byPath = make(map[string]overlay.Diff, len(diffs))
			for _, d := range diffs {
				byPath[d.Path] = d
			}
		}
		dir := g.follow(d.Path, "gitdir: ")
		l := link{top: g.folders[top], dir: g.folders[dir]}
		if l.dir == nil || strings.ContainsAny(top+dir, "\r\n") || tree.Resolve(g.abs(dir)) != g.abs(dir) {
			continue
		}
		repo := Repo{Dir: g.abs(dir), Common: g.abs(dir)}
		switch parent, _ := tree.Split(dir); {
		case parent == tree.Join(common, "worktrees") && g.addsWorkTree(&l, common, byPath):
			repo.Common = g.Around.Common
		case tree.Within(tree.Join(common, "modules"), parent) && g.movesSubmodule(&l, byPath):
		default:
			continue
		}
		// The programs that the config names can be found only in the old work tree.
		repo.Top = l.oldTop
		for _, path := range repo.Obeyed(g.Home) {
			if rel, ok := tree.Rel(l.oldTop, path); ok {
				g.pin([]string{filepath.Join(g.abs(top), rel)})
			}
		}
		repo.Top = g.abs(top)
		g.pin(repo.Obeyed(g.Home))
		links = append(links, l)
	}
	return links
}

// addsWorkTree fills in l if it is what git worktree add makes.
func (g *Guard) addsWorkTree(l *link, common string, diffs map[string]overlay.Diff) bool {
	dir, dotGit := l.dir.path, l.top.path+"/.git"
	if d := diffs[dir]; d.Old.Exists() || !d.New.IsDir() || !diffs[dir+"/HEAD"].New.IsRegular() ||
		g.follow(dir+"/commondir", "") != common || g.follow(dir+"/gitdir", "") != dotGit {
		return false
	}
	l.oldTop, l.files = g.Around.Top, map[string][]byte{
		dotGit:             []byte("gitdir: " + g.abs(dir) + "\n"),
		dir + "/commondir": []byte("../..\n"),
		dir + "/gitdir":    []byte(g.abs(dotGit) + "\n"),
	}
	return true
}

// movesSubmodule fills in l if it is what git mv makes of a submodule: the old
// checkout is gone, and nothing but core.worktree has changed in the config.
func (g *Guard) movesSubmodule(l *link, diffs map[string]overlay.Diff) bool {
	path, dir, top := l.dir.path+"/config", g.abs(l.dir.path), g.abs(l.top.path)
	before, errBefore := g.Host.ReadFile(path, maxConfigBytes)
	after, errAfter := g.Sandbox.ReadFile(path, maxConfigBytes)
	if errBefore != nil || errAfter != nil || !l.dir.store {
		return false
	}
	was := parseConfig(string(before)).get("core.worktree")
	l.oldTop = filepath.Clean(from(dir, was))
	old, inside := tree.Rel(g.Root, l.oldTop)
	if f := g.folders[old]; !inside || f == nil || !f.removed || !diffs[old+"/.git"].Old.IsFile() {
		return false
	}
	there, _ := filepath.Rel(dir, top) // Both are absolute.
	back, _ := filepath.Rel(top, dir)
	line := func(value string) []byte { return []byte("\n\tworktree = " + value + "\n") }
	l.files = map[string][]byte{l.top.path + "/.git": []byte("gitdir: " + back + "\n"), path: after}
	return bytes.Equal(after, bytes.Replace(before, line(was), line(there), 1)) &&
		parseConfig(string(after)).get("core.worktree") == there
}

// vacant reports whether f may become a work tree: it is in no git folder, and
// the host has nothing in it that git could come to obey.
func (g *Guard) vacant(f *folder) bool {
	for above := f; above != nil; above = above.parent {
		if above.gitDir {
			return false
		}
	}
	info, err := g.Host.Stat(f.path)
	return err == nil && !info.Exists()
}

// follow gives the path in the folder that one of the sandbox's files names
// after prefix. If there is none, it gives "/", which is no such path.
func (g *Guard) follow(path, prefix string) string {
	data, _ := g.Sandbox.ReadFile(path, 1<<16) // What cannot be read names nothing.
	if target, ok := strings.CutPrefix(strings.TrimSuffix(string(data), "\n"), prefix); ok && target != "" {
		dir, _ := tree.Split(path)
		target = filepath.Clean(from(g.abs(dir), target))
		for _, root := range []string{g.Root, g.Alias} {
			if rel, ok := tree.Rel(root, target); ok && root != "" {
				return rel
			}
		}
	}
	return "/"
}

func (g *Guard) abs(path string) string { return filepath.Join(g.Root, path) }

// release gives the content of the files of those links that nothing else holds.
func (g *Guard) release(links []link) map[string][]byte {
	files := map[string][]byte{}
	for _, l := range links {
		held := l.top.pinned || l.dir.pinned
		for f := l.dir; f != nil; f = f.parent {
			held = held || f.replaced
		}
		for path := range l.files {
			held = held || g.protected(path)
		}
		if !held {
			maps.Copy(files, l.files)
		}
	}
	return files
}
