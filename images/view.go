package images

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs"
)

// A view is a host folder or file, outside the system's, that the image shows.
type view struct {
	host string
	// at is where the sandbox sees it; empty means at the same path.
	at       string
	writable bool
	cache    bool
}

// mayShow refuses folders that hold more than a toolchain or a cache can.
func (h *hostImage) mayShow(path string) bool {
	if path == "" || isShared(path) || within(h.hostHome, path) || within(path, vfs.Root) || withinAny(path, h.Hidden) {
		return false
	}
	rel, inHome := strings.CutPrefix(path, h.hostHome+"/")
	return !inHome || !slices.Contains([]string{".cache", ".cargo", ".config", ".local", ".local/share", ".local/state", ".ssh"}, rel)
}

// show adds a view, unless it is needless or unsafe.
func (h *hostImage) show(v view) bool {
	if v.at == "" {
		v.at = v.host
	}
	if !h.mayShow(v.host) || h.covered(v.at) || !v.writable && (withinAny(v.host, h.system) || h.shown(v.at)) {
		return false
	}
	if slices.Contains(h.views, v) {
		return false
	}
	h.views = append(h.views, v)
	return true
}

func (h *hostImage) shown(path string) bool {
	return slices.ContainsFunc(h.views, func(v view) bool { return within(path, v.at) })
}

// addViews turns the views into layers. An overlay is dear, so the views in the
// home folder share one; of that, the sandbox gets only the views.
func (h *hostImage) addViews() error {
	type key struct {
		source string
		kept   bool
	}
	index := map[key]int{}
	for _, v := range h.views {
		source, err := h.sourceOf(v)
		if err != nil {
			return err
		}
		if source == "" || !h.Ownable(source) {
			if err := h.addAlone(v); err != nil {
				return err
			}
			continue
		}
		kept := v.cache && h.Cache != ""
		i, ok := index[key{source, kept}]
		if !ok {
			i, index[key{source, kept}] = len(h.Layers), len(h.Layers)
			h.Layers = append(h.Layers, vfs.Layer{Source: source})
		}
		l := &h.Layers[i]
		sub := strings.TrimPrefix(v.host[len(source):], "/")
		l.Mounts = append(l.Mounts, vfs.Mount{Sub: sub, At: v.at, ReadOnly: !v.writable})
		for _, hidden := range h.hiddenBelow(v.host) {
			l.Hidden = append(l.Hidden, filepath.Join(sub, hidden))
		}
		if v.writable && l.Dir == "" {
			if err := h.makeWritable(l, kept); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAlone shows a view that cannot be copy-on-write. A cache that could not be
// written would break its tool, which does better with an empty one.
func (h *hostImage) addAlone(v view) error {
	if v.cache {
		h.Notes = append(h.Notes, "The cache "+v.host+" is left out: it has a mount below it, or its file system cannot be id-mapped.")
		return nil
	}
	return h.addReadOnly(v.host, !h.Ownable(v.host))
}

// sourceOf returns the folder to lay a view's overlay on, or "" if the view has
// a mount below it.
func (h *hostImage) sourceOf(v view) (string, error) {
	for _, dir := range []string{h.hostHome, v.host} {
		if within(v.host, dir) {
			if mounts, err := vfs.MountsBelow(dir); err != nil || len(mounts) == 0 {
				return dir, err
			}
		}
	}
	return "", nil
}

func (h *hostImage) makeWritable(l *vfs.Layer, kept bool) error {
	parent := h.Dir
	if kept {
		parent = h.Cache
	}
	l.Access, l.Dir = vfs.CopyOnWrite, filepath.Join(parent, folderFor(l.Source))
	return errors.Join(makeDir(l.Dir), makeDir(l.Upper()), makeDir(l.Work()))
}

// folderFor names the folder that holds the changes to a path.
func folderFor(path string) string {
	sum := sha256.Sum256([]byte(path))
	return "over-" + hex.EncodeToString(sum[:8])
}
