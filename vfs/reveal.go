package vfs

import (
	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// remask records which paths of the base are now taken out of the sandbox's
// sight, and settles those that were so far.
//
// While a path is hidden, the sandbox can bury it without knowing: by deleting
// its folder, or by making its own. Once the rule has gone, that must not read
// as a change to the host's file.
func (v *view) remask(masks []string) {
	if v.upper == nil || v.host == nil {
		return
	}
	upper, base := v.upper.Cursor(), v.base().Cursor()
	defer upper.Close()
	defer base.Close()
	for _, path := range v.masked {
		v.reveal(upper, base, path)
	}
	v.masked = nil
	for _, path := range masks {
		// What is buried already, the sandbox changed while it could see it.
		if !buried(upper, path) {
			v.mask(upper, base, path)
		}
	}
}

// mask records what the sandbox has not changed at and below path.
func (v *view) mask(upper, base *tree.Cursor, path string) {
	if own, _ := upper.Stat(path); !own.Exists() {
		v.masked = append(v.masked, path)
		return
	}
	if d, err := upper.Dir(path); err != nil || overlay.IsOpaque(d) {
		return
	}
	d, _ := base.Dir(path) // Without it there is nothing to bury.
	names, _ := d.Names()
	for _, name := range names {
		v.mask(upper, base, tree.Join(path, name))
	}
}

// reveal lets the base's path show again, or else marks it as unseen.
func (v *view) reveal(upper, base *tree.Cursor, path string) {
	own, _ := upper.Stat(path)
	lost := buried(upper, path)
	if !own.Exists() && !lost {
		return
	}
	theirs, err := base.Stat(path)
	if err == nil && !theirs.Exists() {
		return
	}
	if own.IsDir() && theirs.IsDir() && !lost {
		if names, err := merge(upper, path); err == nil {
			for _, name := range names {
				v.reveal(upper, base, tree.Join(path, name))
			}
			return
		}
	}
	put((*map[string]bool)(&v.unseen), path, true)
}

// merge lets the base show through an upper folder, and lists the folder.
func merge(upper *tree.Cursor, path string) ([]string, error) {
	d, err := upper.Dir(path)
	if err == nil {
		err = overlay.Merge(d)
	}
	if err != nil {
		return nil, err
	}
	return d.Names()
}

// buried reports whether the upper layer has deleted or replaced a folder above path.
func buried(upper *tree.Cursor, path string) bool {
	for i := range len(path) {
		if path[i] != '/' {
			continue
		}
		if info, err := upper.Stat(path[:i]); err == nil && !info.Exists() {
			return false
		}
		if d, err := upper.Dir(path[:i]); err != nil || overlay.IsOpaque(d) {
			return true
		}
	}
	return false
}
