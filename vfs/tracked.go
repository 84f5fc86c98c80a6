package vfs

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// indexView finds the view that holds the repository's index, and its path there.
func (w *Workspace) indexView() (*view, string) {
	for _, v := range w.views {
		if path, ok := tree.Rel(v.path, w.repo.Dir+"/index"); ok && w.repo.Top != "" && v.role != aroundRole {
			return v, path
		}
	}
	return nil, ""
}

// hidesTracked reports whether the rules hide a path of the work tree.
func (w *Workspace) hidesTracked(path string) bool {
	for _, v := range w.views {
		if rel, ok := tree.Rel(v.path, w.repo.Top+"/"+path); ok {
			return v.rules.hides(rel, false) || v.unseen.covers(rel)
		}
	}
	return false
}

// excuseTracked marks the hidden files in the sandbox's index as unchanged. Git
// would otherwise take them for deleted, and "git commit -a" record that.
func (w *Workspace) excuseTracked(s *survey) {
	v, path := w.indexView()
	if v == nil || v.rules.hides(path, false) || len(w.excused) == 0 && !slices.ContainsFunc(s.sites, func(s *site) bool { return s.hidesSome }) {
		return
	}
	from := v.base().Cursor()
	if v.upper != nil {
		upper := v.upper.Cursor()
		if own, _ := upper.Stat(path); own.Exists() || buried(upper, path) {
			from = upper
		}
		defer upper.Close()
	}
	defer from.Close()
	var tracked []string
	excused, changed := pathSet{}, false
	_, data := git.Assume(from, path, func(path string, marked bool) bool {
		hidden, users := w.hidesTracked(path), marked && !w.excused[path]
		if hidden {
			tracked = append(tracked, path)
		}
		if hidden && !users {
			excused[path] = true
		}
		changed = changed || marked != (hidden || users)
		return hidden || users
	})
	if len(tracked) > 0 {
		s.note("Git tracks files that the rules hide, such as %q: their committed content can still be read with git. Hide .git too to stop that.", tracked[0])
	}
	if v.upper == nil || data == nil {
		return
	}
	if changed {
		like, err := from.Stat(path)
		if err == nil {
			err = v.plant(path, data, like)
		}
		if err != nil {
			s.note("Git may show hidden files as deleted, since its index could not be prepared: %v.", err)
			return
		}
	}
	w.excused = excused
}

// plant writes a file into the upper layer, copying its folders up.
func (v *view) plant(path string, data []byte, like tree.Info) error {
	upper, base := v.upper.Cursor(), v.base().Cursor()
	defer upper.Close()
	defer base.Close()
	owner, err := v.upper.Info()
	if err != nil {
		return err
	}
	folders := slices.Collect(tree.Parents(path))
	for _, folder := range slices.Backward(folders) {
		if own, _ := upper.Stat(folder); own.Exists() {
			continue
		}
		info, err := base.Stat(folder)
		if err != nil {
			return err
		}
		d, name, err := upper.Parent(folder)
		if err == nil {
			err = d.Mkdir(name)
		}
		if err == nil {
			d, err = upper.Dir(folder)
		}
		if info.UID, info.GID = owner.UID, owner.GID; err == nil {
			err = tree.Dress(d.Fd(), info)
		}
		if err != nil {
			return err
		}
	}
	d, name, err := upper.Parent(path)
	if err != nil {
		return err
	}
	const staged = ".cordon-index"
	f, err := d.Create(staged)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	// Git compares the index's mtime with those of the files.
	like.UID, like.GID, like.Mode = owner.UID, owner.GID, like.Perm()
	if err = errors.Join(err, tree.Dress(int(f.Fd()), like), f.Close()); err == nil {
		err = d.At(staged, func(fd int) error { return unix.Renameat(fd, staged, fd, name) })
	}
	if err != nil {
		return errors.Join(err, d.RemoveAll(staged))
	}
	return nil
}

// sandboxIndex gives the index that an item carries, and has it reach the host
// without the marks of excuseTracked.
func (p *plan) sandboxIndex(it *item) *git.Index {
	if v, path := p.w.indexView(); len(p.w.excused) == 0 || v != p.v || path != it.Path {
		return git.IndexAt(p.upper, it.Path)
	}
	var index *git.Index
	index, it.Data = git.Assume(p.upper, it.Path, func(path string, marked bool) bool { return marked && !p.w.excused[path] })
	return index
}
