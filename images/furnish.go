package images

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs"
)

// A furnished image has the layout of a machine of one's own: an account "user"
// that has sudo, and a root folder that can be written.
const (
	furnishedUser = "user"
	// FurnishedHome is that account's.
	FurnishedHome = "/home/user"
	// hostRoot is the folder that is such a sandbox's root, if the image is the host's.
	hostRoot = "root-host"
)

// FurnishedHost returns the host's system folders, furnished. They stay read-only.
func FurnishedHost(sudo File) *Root {
	return &Root{Name: HostName, User: User{Name: furnishedUser, UID: 1000, GID: 1000}, Shell: hostShell(), furnished: true, sudo: sudo}
}

// Furnish makes "user" the image's user, and adds that account unless it has one.
// sudo is the link that makes that program.
func (r *Root) Furnish(sudo File) (err error) {
	passwd, errUsers := r.read("/etc/passwd")
	group, errGroups := r.read("/etc/group")
	if err := errors.Join(errUsers, errGroups); err != nil {
		return fmt.Errorf("the image %s cannot run: %w", r.Name, err)
	}
	if _, known := lookUp(parseEntries(passwd), furnishedUser); !known {
		taken, id := slices.Concat(parseEntries(passwd), parseEntries(group)), uint32(1000)
		for slices.ContainsFunc(taken, func(e entry) bool { return e.id == id }) {
			id++
		}
		added := func(path, old, root, line string) File {
			// What the workload has since made of the file is kept.
			return File{Path: path, Data: cmp.Or(strings.TrimRight(old, "\n"), root) + line, Unless: "\n" + furnishedUser + ":"}
		}
		r.accounts = []File{
			added("/etc/passwd", passwd, "root:x:0:0:root:/root:/bin/sh", fmt.Sprintf("\n%s:x:%d:%[2]d::%s:%s\n", furnishedUser, id, FurnishedHome, cmp.Or(r.Shell, "/bin/sh"))),
			added("/etc/group", group, "root:x:0:", fmt.Sprintf("\n%s:x:%d:\n", furnishedUser, id)),
		}
		passwd, group = r.accounts[0].Data, r.accounts[1].Data
	}
	r.furnished, r.sudo = true, sudo
	r.User, _, err = findUser(furnishedUser, passwd, group)
	return err
}

func (r *Root) composeHost(o HostOptions) (*Image, error) {
	h := &hostImage{HostOptions: o, Image: Image{Release: func() {}}, home: FurnishedHome, shell: r.Shell, bare: true}
	h.Hidden, h.Basis = slices.Concat(o.Hidden, systemSecrets, []string{"/etc/profile"}), []string{"/etc/"}
	h.findSystem()
	h.addBareEnv()
	h.addSettings()
	// Nothing can be installed beside the host's programs.
	h.Env = append(h.Env, "PIP_BREAK_SYSTEM_PACKAGES=1", "NPM_CONFIG_PREFIX="+FurnishedHome+"/.local")
	var path []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":" + defaultPath) {
		if (withinAny(dir, h.system) || withinAny(dir, systemDirs)) && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	h.furnish(r.sudo, strings.Join(path, ":"))
	// The host's own would undo PATH, and run what is meant for its users.
	h.Files = append(h.Files, File{Path: "/etc/profile", Data: `[ -z "${PS1-}" ] || PS1='\u@\h:\w\$ '` + "\n"})
	root := vfs.Layer{Access: vfs.Scratch, Source: filepath.Join(h.Dir, hostRoot), Mounts: []vfs.Mount{{At: "/"}}}
	h.Layers = append(h.Layers, root)
	if err := errors.Join(makeDir(root.Source), h.addSystem(), h.addSharedScratch(), h.addCaches()); err != nil {
		h.Release()
		return nil, fmt.Errorf("prepare the host image: %w", err)
	}
	return &h.Image, nil
}

// furnish puts sudo and the user's own programs before a PATH, and returns the whole.
func (h *hostImage) furnish(sudo File, path string) string {
	path = filepath.Dir(sudo.Path) + ":" + FurnishedHome + "/.local/bin:" + path
	h.setEnv("PATH=" + path)
	h.setEnv("HOME=" + FurnishedHome)
	h.Files = append(h.Files, sudo, File{Path: "/root/"})
	return path
}

// OwnFolders lists the folders in a sandbox's own that hold what it has written
// outside its workspace, but for caches.
func OwnFolders(dir string) (folders []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if name := e.Name(); name == scratchFolder || name == hostRoot {
			folders = append(folders, name)
		} else if strings.HasPrefix(name, "root-") {
			folders = append(folders, vfs.Layer{Dir: name}.Upper())
		}
	}
	return folders, err
}
