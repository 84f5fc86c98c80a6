package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

func (w *Workspace) takeOptions() error {
	dir, _, err := locate(w.opts.Dir)
	if err != nil {
		return fmt.Errorf("session folder %w", err)
	}
	w.opts.Dir = dir
	for _, path := range slices.Concat(w.opts.Hidden, w.opts.Protected) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the hidden or protected path %q is not absolute", path)
		}
	}
	for _, path := range w.opts.Hidden {
		w.hide(tree.Resolve(path))
	}
	w.hide(dir)
	if w.opts.Journal != "" {
		if w.opts.Journal, err = filepath.Abs(w.opts.Journal); err != nil {
			return err
		}
		w.hide(tree.Resolve(w.opts.Journal))
	}
	if w.opts.Shares != nil {
		w.opts.Shares = Shared(w.opts.Shares)
	}
	return nil
}

func (w *Workspace) open() error {
	err := w.takeOptions()
	if err != nil {
		return err
	}
	if from := w.opts.From; from != nil {
		w.opts.From = nil
		return w.openFrom(from)
	}
	if w.opts.Portable && w.opts.Mode == Through {
		return errors.New("a session that may move between machines cannot write through")
	}
	if w.opts.Mode == Empty {
		err = w.openEmpty()
	} else {
		err = w.openSource()
	}
	if err != nil {
		return err
	}
	for _, f := range w.opts.Mounts {
		if err := w.openMount(f); err != nil {
			return fmt.Errorf("--mount %w", err)
		}
	}
	if w.opts.Mode == Empty && w.opts.Rules.Frozen {
		if err := w.makeMountPoints(); err != nil {
			return err
		}
	}
	return w.Restrict(w.opts.Rules)
}

// makeMountPoints does for a new, empty workspace what a back end could not do
// once it is read-only.
func (w *Workspace) makeMountPoints() error {
	for _, l := range w.layers[1:] {
		rel, inside := tree.Rel(Root, l.Mounts[0].At)
		if !inside {
			continue
		}
		path := filepath.Join(w.layers[0].Source, rel)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil && l.Access == ReadOnly {
			err = os.WriteFile(path, nil, 0o644)
		} else if err == nil {
			err = os.MkdirAll(path, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// emptyFolder, in the session's folder, is the workspace with Empty.
const emptyFolder = "workspace"

func (w *Workspace) openEmpty() error {
	layer, err := emptyLayer(w.opts.Dir)
	if err != nil {
		return err
	}
	upper, err := tree.Open(layer.Source, tree.Always)
	w.views, w.layers = []*view{{upper: upper}}, []Layer{layer}
	return err
}

func (w *Workspace) openSource() error {
	source, typed, err := w.locateShown(w.opts.Source)
	if err != nil {
		return fmt.Errorf("workspace %w", err)
	}
	at := []string{Root}
	if canMountAt(source) {
		at = append(at, source)
	}
	if typed != source && canMountAt(typed) && !tree.Within(source, typed) {
		at = append(at, typed)
	}
	v := &view{path: source}
	w.views = []*view{v}
	if err := w.show(v, at, w.opts.Mode); err != nil {
		return fmt.Errorf("workspace: %w", err)
	}
	return w.openRepo(source)
}

func (w *Workspace) openMount(f Folder) error {
	host, typed, err := w.locateShown(f.Host)
	if err != nil {
		return err
	}
	at := typed
	if f.Guest != "" {
		at = filepath.Clean(f.Guest)
	}
	taken := func(l Layer) bool { return slices.ContainsFunc(l.Mounts, func(m Mount) bool { return m.At == at }) }
	switch {
	case len(at) >= unix.PathMax:
		return fmt.Errorf("%q: the place in the sandbox has %d bytes, and may have %d", f.Host, len(at), unix.PathMax-1)
	case !filepath.IsAbs(at):
		return fmt.Errorf("%q: the place in the sandbox, %q, must be an absolute path", f.Host, f.Guest)
	case at == "/" || reserved(at) || slices.ContainsFunc(w.layers, taken):
		return fmt.Errorf("%q: the sandbox already has something at %q; name another place with HOST:GUEST", f.Host, at)
	}
	switch info := tree.Lstat(host); {
	case info.IsRegular() && w.opts.Portable:
		return fmt.Errorf("%q: a session that may move between machines can mount only folders", f.Host)
	case info.IsRegular():
		w.layers = append(w.layers, Layer{Access: ReadOnly, Source: host, Mounts: []Mount{{At: at}}})
		return nil
	case !info.IsDir():
		return fmt.Errorf("%q: it is neither a folder nor a regular file", f.Host)
	}
	v := &view{path: host}
	w.mounts = append(w.mounts, v)
	if err := w.show(v, []string{at}, Live); err != nil {
		return fmt.Errorf("%q: %w", f.Host, err)
	}
	return nil
}

// reserved reports a place whose files Cordon takes to be the kernel's or its own.
func reserved(at string) bool {
	return withinAny([]string{"/proc", "/sys", "/dev", "/.cordon"}, at) && !strings.HasPrefix(at, "/dev/shm/")
}

// show opens a view's folders and adds its layer, mounted at each of at.
func (w *Workspace) show(v *view, at []string, mode Mode) (err error) {
	if v.host, err = w.openHost(v.path); errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("%q is not a folder", v.path)
	} else if err != nil {
		return err
	}
	v.layer = len(w.layers)
	layer := Layer{Access: WriteThrough, Source: v.path, Hidden: w.hideIn(v)}
	for _, path := range at {
		layer.Mounts = append(layer.Mounts, Mount{At: path})
	}
	if mode != Through {
		if err := w.overlay(v, &layer, mode == Snapshot || w.opts.Portable); err != nil {
			return err
		}
	}
	w.layers = append(w.layers, layer)
	return nil
}

// overlay makes layer copy-on-write, over a copy if one is wanted or needed.
func (w *Workspace) overlay(v *view, layer *Layer, copied bool) error {
	if !copied {
		below, err := MountsBelow(v.path)
		if err != nil {
			return err
		}
		copied = len(below) > 0
		if copied && w.opts.Mode != Snapshot && !v.isSmall() {
			return fmt.Errorf("%q has a mount below it, %q, which overlayfs cannot show, and is too large to be copied unasked "+
				"(the limit is %d entries and %d MiB); pass --snapshot to copy it", v.path, below[0], smallEntries, smallBytes>>20)
		}
	}
	info, err := v.host.Info()
	if err != nil {
		return err
	}
	layer.Access = CopyOnWrite
	layer.Dir = filepath.Join(w.opts.Dir, "layer"+strconv.Itoa(len(w.layers)))
	for _, path := range []string{layer.Dir, layer.Work(), layer.Upper()} {
		if err := os.Mkdir(path, 0o700); err != nil {
			return err
		}
	}
	// The root of an overlay has the mode of its upper folder.
	mark, err := clock.Set(layer.Upper(), info.Mode&0o7777)
	if err != nil {
		return &fs.PathError{Op: "chmod", Path: layer.Upper(), Err: err}
	}
	if len(w.layers) == 0 {
		w.began = mark
	}
	if v.upper, err = tree.Open(layer.Upper(), tree.Always); err != nil {
		return err
	}
	if copied {
		w.Settle()
		layer.Source, err = w.copyBase(v)
	}
	return err
}
