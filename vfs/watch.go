package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/glob"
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
	// entries is how many the last whole walk met, and hastened asks for another.
	entries  int
	hastened bool
	// The workspace's mu guards follower.
	follower *follower
	// patience is how many more walks there are before following is tried again.
	patience int
}

// Watch starts watching the files that match doublestar globs, which are
// relative to the workspace. No globs means out/**.
func (w *Workspace) Watch(globs []string) (*Watcher, error) {
	if len(globs) == 0 {
		globs = []string{"out/**"}
	}
	wt := &Watcher{w: w}
	for _, typed := range globs {
		glob, err := artifactGlob(typed)
		if err != nil {
			return nil, fmt.Errorf("the artifact glob %.200q %w", typed, err)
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
	if _, err := wt.update(); err != nil {
		return nil, err
	}
	clock.Pass(wt.newest)
	return wt, nil
}

// artifactGlob cleans a glob. Its error reads on from the glob.
func artifactGlob(typed string) (string, error) {
	clean := path.Clean(strings.TrimPrefix(typed, Root+"/"))
	switch {
	case len(typed) > unix.PathMax:
		return "", fmt.Errorf("has %d bytes, and may have %d", len(typed), unix.PathMax)
	case typed == "" || !doublestar.ValidatePattern(clean):
		return "", errors.New("is malformed; write it like out/** or dist/*.{js,css}")
	case clean == "." || path.IsAbs(clean) || tree.Within("..", clean):
		return "", errors.New("must name files inside the workspace, like out/**")
	case strings.HasSuffix(typed, "/"):
		clean += "/**"
	}
	// A match may try every choice, on the host and past any timeout.
	if _, err := glob.Expand(clean); err != nil {
		return "", fmt.Errorf("is refused: %w", err)
	}
	return clean, nil
}

// Each calls fn, in path order, for each matching regular file that was created
// or changed since the last Each, or since Watch. It closes f afterwards. An
// error from fn ends it, and the files that were not reached are passed over.
func (wt *Watcher) Each(fn func(path string, f *os.File, size int64) error) error {
	changed, err := wt.update()
	if err != nil {
		return err
	}
	// A file that changed again within the same tick would keep its stamp.
	clock.Pass(wt.newest)
	slices.Sort(changed)
	for _, p := range slices.Compact(changed) {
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

// Hasten makes the next Each look at every file, if that costs little beside work
// that took the given time. Among many files it otherwise goes by the kernel's
// notices, which leave out writes to a mapping that is still open, and through
// a hard link that was made elsewhere.
func (wt *Watcher) Hasten(work time.Duration) {
	wt.hastened = wt.hastened || work >= time.Duration(wt.entries)*workPerEntry
}

// Close frees what it holds sooner than the workspace's Close would.
func (wt *Watcher) Close() {
	wt.w.mu.Lock()
	defer wt.w.mu.Unlock()
	wt.unfollow()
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

func (wt *Watcher) matches(path string) bool {
	return slices.ContainsFunc(wt.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) })
}
