package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// openRepo adds the layers that git needs in order to work in source. What
// keeps git from working is a note, since the files can be used without it.
func (w *Workspace) openRepo(source string) error {
	var home string
	repo, err := git.Find(source, func(dir string) bool {
		if home == "" && w.opts.Home != "" {
			home = tree.Resolve(w.opts.Home)
		}
		return !tree.Within(dir, home) && (canMountAt(dir) || tree.Within(Root, dir))
	})
	w.repo = repo
	// One answer for all that lies outside, as an error could tell what is there.
	if w.opts.Shares != nil && (err != nil || repo.Dir != "" && !w.sharesRepo()) {
		err = errors.New("the repository around the workspace, or the git folder that it names, is not one inside the shared folders")
	}
	if err == nil && repo.Dir != "" {
		if err := repo.CheckConfig(); err != nil {
			return err
		}
		err = w.showRepo(source)
	}
	if err != nil {
		for _, v := range w.views[1:] {
			v.close()
		}
		w.views, w.layers, w.start = w.views[:1], w.layers[:1], Root
		w.note("Git will not work in the sandbox: %v.", err)
	}
	if w.opts.Mode == Through {
		return w.lockControls()
	}
	if repo.Dir != "" && w.sharesRepo() {
		w.index = repo.OpenIndex()
	}
	return nil
}

func (w *Workspace) sharesRepo() bool {
	return w.shares(w.repo.Dir) && w.shares(w.repo.Common) && (w.repo.Top == "" || w.shares(w.repo.Top))
}

func (w *Workspace) showRepo(source string) error {
	r := w.repo
	anchored := r.Anchored
	if sub, _ := tree.Rel(r.Top, source); r.Top != "" && sub != "" {
		untracked, err := r.Untracked(sub)
		if err != nil {
			return fmt.Errorf("the repository %q around the workspace is not shown: %w", r.Top, err)
		}
		if below, err := MountsBelow(r.Top); err != nil {
			return err
		} else if len(below) > 0 {
			return fmt.Errorf("the repository %q around the workspace has a mount below it, %q; make it the workspace", r.Top, below[0])
		}
		if err := w.showOutside(aroundRole, r.Top, r.Top, untracked); err != nil {
			return err
		}
	}
	if !tree.Within(source, r.Common) {
		var others []string
		if filepath.Base(r.Common) != ".git" {
			others = slices.DeleteFunc(r.WorkTreesInside(), func(rel string) bool { return filepath.Join(r.Common, rel) == r.Top })
		}
		if err := w.showOutside(gitRole, r.Common, r.Named, others); err != nil {
			return err
		}
	}
	stores, refused := r.Alternates()
	for _, a := range stores {
		if tree.Within(source, a.Path) {
			continue
		}
		if w.opts.Portable || w.checkShown(a.Path) != nil || !canMountAt(a.Path) {
			refused = append(refused, a.Named)
			continue
		}
		layer := Layer{Access: ReadOnly, Source: a.Path, Hidden: w.hiddenBelow(a.Path)}
		for _, at := range w.places(a.Path, a.Named) {
			layer.Mounts = append(layer.Mounts, Mount{At: at})
		}
		w.layers, anchored = append(w.layers, layer), anchored || a.Relative
	}
	if len(refused) > 0 && w.opts.Shares != nil {
		w.note("Git may miss objects in the sandbox: the repository borrows from what is not an object store inside the shared folders.")
	} else if len(refused) > 0 {
		w.note("Git may miss objects in the sandbox: the repository borrows from %q, which is not an object store that can be shown.", refused[0])
	}
	if anchored && canMountAt(source) {
		w.start = source
	}
	return nil
}

// showOutside shows a folder outside the workspace at its host path.
func (w *Workspace) showOutside(role role, path, named string, hidden []string) error {
	if w.isHidden(path) || !canMountAt(path) {
		return fmt.Errorf("%q cannot be shown at its own path", path)
	}
	v := &view{role: role, path: path}
	for _, rel := range hidden {
		put(&v.hidden, rel, true)
	}
	mode := Live
	if role == gitRole && w.opts.Mode == Through {
		mode = Through
	}
	w.views = append(w.views, v)
	return w.show(v, w.places(path, named), mode)
}

// places lists where to mount a host folder that git calls named. If that name
// passes through a layer, the layer has the link that leads to path.
func (w *Workspace) places(path, named string) []string {
	inLayer := slices.ContainsFunc(w.views, func(v *view) bool { return tree.Within(v.path, named) })
	if named == path || inLayer || !canMountAt(named) || tree.Resolve(named) != path {
		return []string{path}
	}
	return []string{path, named}
}

// lockControls makes read-only, in the write-through layers, what the host
// would run or obey. The folders above each become mount points, which cannot
// be renamed, so that nothing can be swapped in either.
func (w *Workspace) lockControls() error {
	if w.repo.Dir != "" && w.sharesRepo() && tree.Lstat(w.repo.Common+"/HEAD").Exists() {
		// Only a folder that exists can be made read-only.
		common, err := w.openHost(w.repo.Common)
		if err == nil {
			defer common.Close()
			err = unix.Mkdirat(common.Fd(), "hooks", 0o755)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EROFS) {
			return err
		}
	}
	controls := w.protected()
	if w.repo.Dir != "" {
		controls = append(controls, w.repo.Controls(w.opts.Home)...)
	} else {
		controls = append(controls, w.repo.Obeyed(w.opts.Home)...)
	}
	for _, v := range w.views {
		i := slices.IndexFunc(w.layers, func(l Layer) bool { return l.Access == WriteThrough && l.Source == v.path })
		if i >= 0 {
			w.layers[i].Mounts = v.locked(w.layers[i].Mounts, controls)
		}
	}
	return nil
}

// locked adds to the view's mounts those that lock the host paths in controls.
func (v *view) locked(whole []Mount, controls []string) []Mount {
	c := v.host.Cursor()
	defer c.Close()
	var subs []string
	for _, path := range controls {
		if sub, ok := tree.Rel(v.path, path); ok && sub != "" && !v.hides(sub) {
			if info, _ := c.Stat(sub); info.IsDir() || info.IsRegular() {
				subs = append(subs, sub)
			}
		}
	}
	readOnly := map[string]bool{}
	for _, sub := range outermost(subs) {
		readOnly[sub] = true
		for parent := range tree.Parents(sub) {
			readOnly[parent] = false
		}
	}
	delete(readOnly, "")
	mounts := slices.Clone(whole)
	for _, sub := range slices.Sorted(maps.Keys(readOnly)) {
		for _, m := range whole {
			mounts = append(mounts, Mount{Sub: sub, At: filepath.Join(m.At, sub), ReadOnly: readOnly[sub]})
		}
	}
	return mounts
}

// protected lists the Protected paths, with the links that lead to them.
func (w *Workspace) protected() []string {
	var paths []string
	for _, path := range w.opts.Protected {
		paths = append(paths, tree.Trail(path)...)
	}
	return paths
}

// judge says what each of a view's differences means to git.
func (w *Workspace) judge(v *view, diffs []overlay.Diff) []git.Verdict {
	host, sandbox := v.host.Cursor(), v.writes().Cursor()
	defer host.Close()
	defer sandbox.Close()
	var alias string
	if v.role == workspaceRole {
		alias = Root
	}
	return git.Guard{
		Root: v.path, Home: w.opts.Home, Host: host, Sandbox: sandbox, Around: w.repo, Protected: w.protected(),
		Alias: alias, Remade: v.remade,
	}.Judge(diffs)
}
