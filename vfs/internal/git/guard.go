package git

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A Verdict is what a Guard makes of a difference.
type Verdict struct {
	Part Part
	// Held says that the host would run or obey the result, or lose a repository.
	Held bool
	// Kept marks a deletion from an object store that stays. The host may have
	// come to need what the sandbox took for garbage, so that is left to its gc.
	Kept bool
	// Data is set if the verdict rests on the file's content. These bytes must
	// be the ones applied, since the sandbox may have changed the file again.
	Data []byte
}

// A Guard judges the differences between a sandbox's view and a host folder.
type Guard struct {
	// Root is the host folder's path; "" if there is none.
	Root string
	// Alias is another path at which the sandbox sees Root, if there is one.
	Alias string
	Home  string
	// Host reads the host folder, and Sandbox what the sandbox wrote.
	Host, Sandbox *tree.Cursor
	// Around is the repository that Root is part of, if any.
	Around Repo
	// Protected lists further host paths to hold, with all below them.
	Protected []string
	// Remade reports whether the sandbox has put a new folder in the place of
	// the host's.
	Remade func(path string) bool

	folders map[string]*folder
	pins    map[string]bool // folded
	ways    map[string]bool // the folders above pins
}

// marks are the entries by which git recognises a git folder.
type marks uint8

const (
	markHead marks = 1 << iota
	markObjects
	markRefs
	markCommon
)

func markOf(name string) marks {
	if i := slices.Index([]string{"head", "objects", "refs", "commondir"}, fold(name)); i >= 0 {
		return 1 << i
	}
	return 0
}

func (m marks) complete() bool {
	return m&markHead != 0 && (m&markCommon != 0 || m&markObjects != 0 && m&markRefs != 0)
}

// A folder is one that has a difference at or below it.
type folder struct {
	path    string
	folded  string // path, folded
	pinned  bool   // it is a pin or lies in one
	parent  *folder
	added   marks // by the sandbox
	newRepo bool  // the sandbox wrote to a .git in it
	removed bool

	gitDir bool // git may take it for a git folder once the differences are applied
	// known says that it is a git folder by its name or by what the host has,
	// so the sandbox cannot have dressed it up to hide changes in it.
	known bool
	// armed says that the sandbox makes a git folder of one in which the host
	// already has files that git would obey.
	armed bool
	// store says that the host has a git folder with objects of its own here.
	store bool
	// replaced says that the sandbox has swapped that for another, or gutted it.
	replaced bool
}

// Judge gives a verdict on each difference.
func (g Guard) Judge(diffs []overlay.Diff) []Verdict {
	if len(diffs) == 0 {
		return nil
	}
	g.folders, g.pins, g.ways = map[string]*folder{}, map[string]bool{}, map[string]bool{}
	var found []*folder
	for _, d := range diffs {
		dir, name := tree.Split(d.Path)
		f := g.folder(dir, &found)
		if d.New.Exists() {
			f.added |= markOf(name)
		}
		if d.Old.IsDir() || d.New.IsDir() {
			g.folder(d.Path, &found).removed = !d.New.Exists()
		}
	}
	g.pin(g.Protected)
	g.pin(g.Around.Obeyed(g.Home))
	for _, f := range found {
		g.inspect(f)
	}
	g.findReplaced(diffs)
	links := g.findLinks(diffs)
	for _, f := range found { // Parents come first.
		f.pinned = g.pins[f.folded] || f.parent != nil && f.parent.pinned
	}
	released := g.release(links)
	verdicts := make([]Verdict, len(diffs))
	for i, d := range diffs {
		verdicts[i] = g.judge(d)
		if data, ok := released[d.Path]; ok {
			verdicts[i].Held, verdicts[i].Data = false, data
		}
	}
	return verdicts
}

// folder gives the folder at path, and adds those that are new to found.
func (g *Guard) folder(path string, found *[]*folder) *folder {
	if f := g.folders[path]; f != nil {
		return f
	}
	f := &folder{path: path, folded: fold(path)}
	if path != "" {
		dir, name := tree.Split(path)
		f.parent = g.folder(dir, found)
		if fold(name) == ".git" {
			f.parent.newRepo, f.known = true, true
		}
	}
	g.folders[path], *found = f, append(*found, f)
	return f
}

// inspect works out what f is to git, and pins what a repository there obeys.
func (g *Guard) inspect(f *folder) {
	d, err := g.Host.Dir(f.path)
	if err != nil {
		d = nil
	}
	has := func(name string) bool {
		info, _ := d.Stat(name) // What cannot be seen here, git cannot see either.
		return info.Exists()
	}
	var onHost marks
	if f.added != 0 || has("HEAD") {
		for _, name := range []string{"HEAD", "objects", "refs", "commondir"} {
			if has(name) {
				onHost |= markOf(name)
			}
		}
	}
	f.known = f.known || onHost.complete()
	f.store = onHost.complete() && onHost&markObjects != 0
	f.gitDir = f.known || (onHost | f.added).complete()
	f.armed = f.gitDir && !f.known &&
		slices.ContainsFunc([]string{"config", "config.worktree", "commondir", "hooks", "info", "objects", "modules"}, has)
	if g.Root == "" || f.removed || len(f.path) >= unix.PathMax { // Git cannot work so deep.
		return
	}
	path := filepath.Join(g.Root, f.path)
	if onHost.complete() && filepath.Base(path) != ".git" {
		g.pin(Repo{Dir: path, Common: path}.Obeyed(g.Home))
	}
	if dotGit := g.folders[tree.Join(f.path, ".git")]; (f.newRepo || has(".git")) && (dotGit == nil || !dotGit.removed) {
		r, _ := At(path) // A .git file that is not followed still leaves the user's own config.
		r.Top = path
		g.pin(r.Obeyed(g.Home))
	}
}

func (g *Guard) pin(paths []string) {
	if g.Root == "" {
		return
	}
	root := fold(g.Root)
	for _, path := range paths {
		path = fold(path)
		if rel, ok := tree.Rel(root, path); ok {
			g.pins[rel] = true
			for parent := range tree.Parents(rel) {
				g.ways[parent] = true
			}
		} else if tree.Within(path, root) {
			g.pins[""] = true
		}
	}
}

func (g *Guard) judge(d overlay.Diff) Verdict {
	var v Verdict
	dir, name := tree.Split(d.Path)
	parent, folded := g.folders[dir], fold(d.Path)
	v.Held = fold(name) == ".git" && (d.New.IsFile() || d.Old.IsFile() && !parent.removed) ||
		parent.armed && markOf(name) != 0 && d.New.Exists() ||
		g.ways[folded] && d.New.IsLink()

	removed, mayRemove := g.removal(d.Path)
	v.Held = v.Held || removed && !mayRemove

	innermost, harmless := true, false
	for f := parent; f != nil; f = f.parent {
		if !f.gitDir && !strings.HasSuffix(f.folded, ".git") {
			continue
		}
		rel := strings.TrimPrefix(folded[len(f.folded):], "/")
		part := partOf(rel)
		if f.known && v.Part == Content {
			v.Part = part
		}
		v.Kept = v.Kept || f.known && inObjects(rel) && !d.New.Exists()
		switch {
		case mayRemove:
		case f.replaced:
			v.Held = true
		case innermost && g.harmless(d, rel, &v):
			harmless = true
		case steers(rel), innermost && steersNested(rel), d.New.IsLink() && part != Content:
			v.Held = true
		case rel == "rebase-merge/git-rebase-todo" && d.New.IsRegular():
			v.Held = v.Held || !g.read(d, &v) || runsCommands(v.Data)
		}
		innermost = false
	}
	// What git init writes is exempt from git's pins, unless a hook links to it.
	exempt := harmless && (!g.pins[folded] || !strings.HasSuffix(folded, ".sample"))
	v.Held = v.Held || (parent.pinned || g.pins[folded]) && (!exempt || g.protected(d.Path))
	v.Kept = v.Kept && !v.Held && !mayRemove
	return v
}

// removal reports whether path goes with a whole git folder, and whether that
// may go. A nested repository may. The workspace's own may not, nor may a part
// of one that stays, such as the git folder of a work tree that git, unable to
// see it from the sandbox, has pruned.
func (g *Guard) removal(path string) (removed, allowed bool) {
	f := g.folders[path]
	if f == nil {
		dir, _ := tree.Split(path)
		f = g.folders[dir]
	}
	var outermost *folder
	for ; f != nil; f = f.parent {
		if f.gitDir {
			removed = removed || f.removed
			outermost = f
		}
	}
	return removed, removed && outermost.removed && outermost.folded != ".git" &&
		filepath.Join(g.Root, outermost.path) != g.Around.Common
}

// harmless reports whether d only adds what git init would to a git folder.
func (g *Guard) harmless(d overlay.Diff, rel string, v *Verdict) bool {
	switch {
	case d.Old.Exists():
		return false
	case d.New.IsDir():
		return rel == "hooks"
	case !d.New.IsRegular():
		return false
	case rel == "config":
		return g.read(d, v) && inertConfig(v.Data)
	}
	return strings.HasPrefix(rel, "hooks/") && strings.HasSuffix(rel, ".sample") && strings.Count(rel, "/") == 1
}

// protected reports whether Protected covers path.
func (g *Guard) protected(path string) bool {
	path = fold(filepath.Join(g.Root, path))
	return slices.ContainsFunc(g.Protected, func(p string) bool { return tree.Within(fold(p), path) })
}

// read makes the file's content part of the verdict.
func (g *Guard) read(d overlay.Diff, v *Verdict) bool {
	data, err := g.Sandbox.ReadFile(d.Path, 1<<20)
	if err == nil {
		v.Data = data
	}
	return err == nil
}
