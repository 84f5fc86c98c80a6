package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A Watcher finds the files that calls create or change. One goroutine may use
// it at a time.
type Watcher struct {
	w     *Workspace
	globs []string
	roots []string // the globs' fixed prefixes
	depth int      // the most names that a match can have
	seen  map[string]tree.Stamp
	// newest is the latest ctime in seen.
	newest int64
}

// Watch starts watching the files that match doublestar globs, which are
// relative to the workspace. No globs means out/**.
func (w *Workspace) Watch(globs []string) (*Watcher, error) {
	if len(globs) == 0 {
		globs = []string{"out/**"}
	}
	wt := &Watcher{w: w}
	for _, typed := range globs {
		glob := path.Clean(strings.TrimPrefix(typed, Root+"/"))
		switch {
		case typed == "" || !doublestar.ValidatePattern(glob):
			return nil, fmt.Errorf("the artifact glob %q is malformed; write it like out/** or dist/*.{js,css}", typed)
		case glob == "." || path.IsAbs(glob) || tree.Within("..", glob):
			return nil, fmt.Errorf("the artifact glob %q must name files inside the workspace, like out/**", typed)
		case strings.HasSuffix(typed, "/"):
			glob += "/**"
		}
		root := glob
		if i := strings.IndexAny(glob, `*?[{\`); i >= 0 {
			root, _ = tree.Split(glob[:i])
		}
		wt.globs, wt.roots = append(wt.globs, glob), append(wt.roots, root)
		if wt.depth = max(wt.depth, strings.Count(glob, "/")+1); strings.Contains(glob, "**") {
			wt.depth = 2 * tree.MaxDepth
		}
	}
	wt.roots = outermost(wt.roots)
	var err error
	if wt.seen, err = wt.find(); err != nil {
		return nil, err
	}
	clock.Pass(wt.newest)
	return wt, nil
}

// Each calls fn, in path order, for each matching regular file that was created
// or changed since the last Each, or since Watch. It closes f afterwards. An
// error from fn ends it, and the files that were not reached are passed over.
func (wt *Watcher) Each(fn func(path string, f *os.File, size int64) error) error {
	now, err := wt.find()
	if err != nil {
		return err
	}
	before := wt.seen
	wt.seen = now
	maps.DeleteFunc(before, func(p string, s tree.Stamp) bool { return now[p] != s })
	// A file that changed again within the same tick would keep its stamp.
	clock.Pass(wt.newest)
	for _, p := range slices.Sorted(maps.Keys(now)) {
		if _, same := before[p]; same {
			continue
		}
		f, size, err := wt.open(p)
		if tree.Gone(err) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return tree.Fail(p, err)
		}
		err = fn(p, f, size)
		f.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (wt *Watcher) open(path string) (*os.File, int64, error) {
	wt.w.mu.Lock()
	defer wt.w.mu.Unlock()
	if wt.w.closed {
		return nil, 0, errClosed
	}
	v := wt.w.views[0]
	if v.withholds(path) {
		return nil, 0, fs.ErrPermission
	}
	c := v.writes().Cursor()
	defer c.Close()
	f, info, err := c.File(path)
	return f, info.Size, err
}

// find stamps the files that match.
func (wt *Watcher) find() (map[string]tree.Stamp, error) {
	wt.w.mu.Lock()
	defer wt.w.mu.Unlock()
	if wt.w.closed {
		return nil, errClosed
	}
	v := wt.w.views[0]
	layered := v.upper != nil && v.host != nil
	found := map[string]tree.Stamp{}
	var budget tree.Budget
	visit := func(e tree.Entry) error {
		if v.hidden[e.Path] || e.IsDir() && strings.Count(e.Path, "/")+1 >= wt.depth {
			return fs.SkipDir
		}
		if e.IsRegular() && wt.matches(e.Path) && (!layered || !overlay.IsWhiteout(e.Dir, e.Name, e.Info)) {
			found[e.Path], wt.newest = e.Stamp(), max(wt.newest, e.Ctime)
		}
		return budget.Spend(e.Path)
	}
	c := v.writes().Cursor()
	defer c.Close()
	for _, root := range wt.roots {
		if v.hides(root) {
			continue
		}
		if err := visitRoot(c, root, visit); err != nil && !tree.Gone(err) && !errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("look for artifacts: %w", err)
		}
	}
	return found, nil
}

// visitRoot visits the file root, or what lies below the folder root.
func visitRoot(c *tree.Cursor, root string, visit func(tree.Entry) error) error {
	info, err := c.Stat(root)
	switch {
	case info.IsDir():
		d, err := c.Dir(root)
		if err != nil {
			return err
		}
		return tree.Walk(d, root, visit)
	case info.IsRegular():
		d, name, err := c.Parent(root)
		if err != nil {
			return err
		}
		return visit(tree.Entry{Dir: d, Name: name, Path: root, Info: info})
	}
	return err
}

func (wt *Watcher) matches(path string) bool {
	return slices.ContainsFunc(wt.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}
