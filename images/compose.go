package images

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs"
)

// aptAsRoot stops apt from changing to its own user, and then finding that it has not.
var aptAsRoot = File{Path: "/etc/apt/apt.conf.d/00cordon", Data: "APT::Sandbox::User \"root\";\n"}

// Compose returns the image as a sandbox sees it: copy-on-write, with /tmp, the
// named cache and Cordon's settings. It shows nothing of the host's.
func (r *Root) Compose(o HostOptions) (*Image, error) {
	if r.Dir == "" {
		return r.composeHost(o)
	}
	h := &hostImage{HostOptions: o, Image: Image{Release: func() {}}, home: r.findHome(o.OneID), shell: cmp.Or(r.Shell, "/bin/sh"), bare: true}
	h.addBareEnv()
	for _, pair := range r.env {
		if key, _, ok := strings.Cut(pair, "="); ok && key != "" && !strings.Contains(pair, "\x00") {
			h.setEnv(pair)
		}
	}
	switch filepath.Base(r.Shell) {
	case "bash":
	case "sh":
		h.Notes = append(h.Notes, fmt.Sprintf("The image %s has no bash, so commands run in %s: write POSIX shell.", r.Name, r.Shell))
	default:
		h.Notes = append(h.Notes, fmt.Sprintf("The image %s has no shell: programs and the file tools run, but shell commands do not.", r.Name))
	}
	for _, step := range []func(*hostImage) error{r.addRoot, r.addSettings, r.addScratch, r.addCaches} {
		if err := step(h); err != nil {
			h.Release()
			return nil, fmt.Errorf("prepare the image %s: %w", r.Name, err)
		}
	}
	return &h.Image, nil
}

func (h *hostImage) setEnv(pair string) {
	key, _, _ := strings.Cut(pair, "=")
	h.Env = append(slices.DeleteFunc(h.Env, func(old string) bool { return strings.HasPrefix(old, key+"=") }), pair)
}

// findHome passes over the folders that accounts such as nobody's are given.
func (r *Root) findHome(oneID bool) string {
	if r.furnished {
		return FurnishedHome
	}
	if home := r.setting("HOME"); filepath.IsAbs(home) {
		return filepath.Clean(home)
	}
	home := filepath.Clean(r.home)
	st := r.stat(home, 0)
	anothers := st.Mode != 0 && r.Owned && !oneID && r.User.UID != 0 && st.Uid != r.User.UID && st.Mode&0o022 == 0
	if !filepath.IsAbs(home) || home == "/nonexistent" || isShared(home) || anothers {
		return ownHome
	}
	return home
}

func (r *Root) addRoot(h *hostImage) error {
	l := vfs.Layer{
		Access: vfs.CopyOnWrite, Source: r.Dir, Mounts: []vfs.Mount{{At: "/"}},
		Dir: filepath.Join(h.Dir, "root-"+strings.ReplaceAll(r.ID, ":", "-")),
	}
	h.Layers = append(h.Layers, l)
	return errors.Join(makeDir(l.Dir), makeDir(l.Upper()), makeDir(l.Work()))
}

func (r *Root) addSettings(h *hostImage) error {
	git, err := r.read("/etc/gitconfig")
	h.Files = append(h.networkFiles(),
		File{Path: "/etc/gitconfig", Data: git + "\n" + h.gitConfig()}, File{Path: "/etc/mtab", Link: "/proc/self/mounts"})
	if h.OneID && r.isDir(filepath.Dir(aptAsRoot.Path)) {
		h.Files = append(h.Files, aptAsRoot)
	}
	if r.furnished {
		// Most images' /etc/profile puts a PATH of its own in the place of the image's.
		quoted := strings.ReplaceAll(h.furnish(r.sudo, cmp.Or(r.setting("PATH"), defaultPath)), "'", `'\''`)
		h.Files = slices.Concat(h.Files, r.accounts, []File{{Path: "/etc/profile.d/00-cordon.sh", Data: "PATH='" + quoted + "'\n"}})
	}
	return err
}

// addScratch supplies HOME only if the image has none.
func (r *Root) addScratch(h *hostImage) error {
	if err := h.addSharedScratch(); err != nil {
		return err
	}
	l := &h.Layers[len(h.Layers)-1]
	if r.isDir(h.home) || !mayMount(h.home) || h.covered(h.home) {
		l.Mounts = slices.DeleteFunc(l.Mounts, func(m vfs.Mount) bool { return m.Sub == "home" })
	}
	return nil
}

// addSharedScratch is addScratch for several users.
func (h *hostImage) addSharedScratch() error {
	if err := h.addScratch(); err != nil {
		return err
	}
	l := h.Layers[len(h.Layers)-1]
	// No sandbox sees the folder above these, to put a link there.
	for _, m := range l.Mounts[:2] {
		dir := filepath.Join(l.Source, m.Sub)
		if err := errors.Join(makeDir(dir), os.Chmod(dir, 0o777|fs.ModeSticky)); err != nil {
			return err
		}
	}
	return nil
}

// addCaches lays the named cache over each place where the image's tools keep theirs.
func (r *Root) addCaches(h *hostImage) error {
	if err := h.openCache(); err != nil || h.Cache == "" {
		return err
	}
	plain := vfs.Layer{Access: vfs.Scratch, Source: filepath.Join(h.Cache, "own")}
	var kept []string
	for _, c := range append([]cache{{rel: ".cache", base: "XDG_CACHE_HOME"}}, caches...) {
		at := r.placeOf(c, h.home)
		if at == "" || withinAny(at, kept) || h.covered(at) {
			continue
		}
		kept = append(kept, at)
		switch {
		case r.stat(at, 0).Mode == 0:
			plain.Mounts = append(plain.Mounts, vfs.Mount{Sub: strings.ReplaceAll(c.rel, "/", "-"), At: at})
		case r.stat(at, unix.RESOLVE_NO_SYMLINKS).Mode&unix.S_IFMT == unix.S_IFDIR:
			// What the image has there stays in sight.
			l := vfs.Layer{Source: filepath.Join(r.Dir, at), Mounts: []vfs.Mount{{At: at}}}
			if err := h.makeWritable(&l, true); err != nil {
				return err
			}
			h.Layers = append(h.Layers, l)
		}
	}
	h.Layers = append(h.Layers, plain)
	return makeDir(plain.Source)
}

// placeOf returns where the image's environment puts a cache, or "" if that is no fixed place.
func (r *Root) placeOf(c cache, home string) string {
	at := filepath.Join(home, c.rel)
	gopath, _, _ := strings.Cut(r.setting("GOPATH"), ":")
	switch rel, inCache := strings.CutPrefix(c.rel, ".cache/"); {
	case c.base != "" && r.setting(c.base) != "":
		at = filepath.Join(r.setting(c.base), c.sub)
	case c.base == "GOMODCACHE" && gopath != "":
		at = filepath.Join(gopath, "pkg/mod")
	case inCache && r.setting("XDG_CACHE_HOME") != "":
		at = filepath.Join(r.setting("XDG_CACHE_HOME"), rel)
	}
	if !filepath.IsAbs(at) || !mayMount(at) {
		return ""
	}
	return at
}

// mayMount keeps an image's environment from putting a mount on one of Cordon's own.
func mayMount(at string) bool { return !isShared(at) && !withinAny(at, []string{"/.cordon", vfs.Root}) }
