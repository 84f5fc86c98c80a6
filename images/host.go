package images

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs"
)

// HostName names the image that Host returns.
const HostName = "host"

// ownHome is HOME where it need not have the path of the user's.
const ownHome = "/home/sandbox"

// scratchFolder holds HOME and /tmp, in a sandbox's own folder.
const scratchFolder = "scratch"

// HostOptions say how the host image fits into its sandbox.
type HostOptions struct {
	// Dir is an existing folder for HOME, /tmp and what is written to caches.
	Dir string
	// Cache, if set, is a folder that keeps what is written to caches instead.
	Cache string
	// Hidden lists host paths to leave out.
	Hidden []string
	// Above lists the layers that will be mounted on top, the workspace first.
	// The image stays out of their way.
	Above []vfs.Layer
	// Ownable reports whether a folder's files can be made the workload's own. If
	// not, only what everyone may read there is of use.
	Ownable func(dir string) bool
	// OneID says that the sandbox has no user but the workload's.
	OneID    bool
	User     User
	Hostname string
}

// A hostImage is an Image being put together.
type hostImage struct {
	Image
	HostOptions
	// hostHome is the user's home folder, or empty. home is the sandbox's.
	hostHome, home string
	system         []string // folders shown whole
	views          []view
	goEnv          map[string]string
	shell          string
	// bare leaves out the host's caches.
	bare bool
}

// Host returns the host's own programs as an image: its system folders and the
// toolchains on PATH, read-only, and its package and build caches,
// copy-on-write. Nothing else of the user's is in it. It is made from this
// process's environment.
func Host(o HostOptions) (*Image, error) {
	h := &hostImage{HostOptions: o, Image: Image{Release: func() {}}, shell: hostShell()}
	h.Hidden = slices.Concat(o.Hidden, systemSecrets)
	h.Basis = []string{"/etc/"}
	h.findSystem()
	h.findHome()
	h.readGoEnv()
	h.addEnv(h.addToolchains())
	h.addSettings()
	for _, step := range []func() error{h.addSystem, h.addScratch, h.addCaches, h.addViews} {
		if err := step(); err != nil {
			h.Release()
			return nil, fmt.Errorf("prepare the host image: %w", err)
		}
	}
	return &h.Image, nil
}

// findHome gives the sandbox's HOME the path of the user's, so that toolchains
// find themselves where they expect to.
func (h *hostImage) findHome() {
	h.home = ownHome
	named := os.Getenv("HOME")
	home := h.resolve(named)
	if home == "" || isShared(home) || withinAny(home, h.system) || within(home, vfs.Root) {
		return
	}
	h.hostHome, h.home = home, home
	h.follow(named)
}

var kernelDirs = []string{"/proc", "/sys", "/dev"}

// isShared reports a folder that holds much besides any one user's or program's files.
func isShared(dir string) bool {
	return withinAny(dir, kernelDirs) ||
		slices.Contains([]string{"/", "/home", "/tmp", "/var", "/var/tmp", "/var/lib", "/run", "/mnt", "/media", "/srv"}, dir)
}

func (h *hostImage) addScratch() error {
	dir := filepath.Join(h.Dir, scratchFolder)
	h.Layers = append(h.Layers, vfs.Layer{Access: vfs.Scratch, Source: dir, Mounts: []vfs.Mount{
		{Sub: "tmp", At: "/tmp"}, {Sub: "var-tmp", At: "/var/tmp"}, {Sub: "home", At: h.home},
	}})
	return makeDir(dir)
}

// covered reports a path that a layer above the image supplies.
func (h *hostImage) covered(path string) bool {
	for _, l := range h.Above {
		if slices.ContainsFunc(l.Mounts, func(m vfs.Mount) bool { return within(path, m.At) }) {
			return true
		}
	}
	return false
}

// hiddenBelow returns the hidden paths inside dir, relative to it.
func (h *hostImage) hiddenBelow(dir string) (paths []string) {
	for _, hidden := range h.Hidden {
		if rel, ok := strings.CutPrefix(hidden, dir+"/"); ok {
			paths = append(paths, rel)
		}
	}
	return paths
}
