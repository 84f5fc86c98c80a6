package runner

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

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/vfs"
)

const inert = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// handOver is for root, whose workload has ids that own nothing and can walk to
// little. It gives the workload the folders that Cordon made for it, and
// replaces paths with detached mounts.
func (p *planner) handOver(l vfs.Layer, layer *wire.Layer) (err error) {
	var source unix.Stat_t
	from := l.Source
	if l.NoLinks {
		fd, err := unix.Openat2(unix.AT_FDCWD, from, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		from = "/proc/self/fd/" + strconv.Itoa(fd)
	}
	if err := unix.Stat(from, &source); err != nil {
		return err
	}
	if err := p.giveOwn(l); err != nil {
		return err
	}
	// A workload that can chown must not give the host's files away.
	key := idMapKey{owner{source.Uid, source.Gid}, p.capable && l.Access == vfs.WriteThrough}
	if p.root != nil && p.root.Owned && strings.HasPrefix(l.Source+"/", p.root.Dir+"/") {
		// With the workload's own map, each file has the owner that the image gave it.
		key.owner = owner{p.id.User.UID, p.id.User.GID}
	}
	var idMap *os.File
	if !l.Public && l.Access != vfs.Scratch {
		if idMap, err = p.id.idMap(key); err != nil {
			return err
		}
	}
	err = p.detach(from, &layer.Source, idMap, l.Access == vfs.WriteThrough)
	if idMap != nil && (errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM)) {
		return fmt.Errorf("its file system cannot be id-mapped (%w), which Cordon needs when it is root: "+
			"run Cordon as an ordinary user, use --snapshot for a workspace, or move the image store with CORDON_IMAGES", err)
	}
	if err == nil && l.Access == vfs.CopyOnWrite {
		err = p.detach(l.Dir, &layer.Changes, nil, false)
	}
	return err
}

// giveOwn gives the workload those of a layer's folders that Cordon made.
func (p *planner) giveOwn(l vfs.Layer) error {
	var own []string
	switch l.Access {
	case vfs.Scratch:
		own = []string{l.Source}
	case vfs.CopyOnWrite:
		own = []string{l.Dir, l.Upper(), l.Work()}
	}
	for _, dir := range own {
		if err := p.give(dir, dir != l.Dir); err != nil {
			return err
		}
	}
	return nil
}

// give makes a folder the workload's and, with contents, what Cordon put in it.
// One that is no longer root's has been a sandbox's, and is not walked.
func (p *planner) give(dir string, contents bool) error {
	var st unix.Stat_t
	if !contents || unix.Lstat(dir, &st) != nil || st.Uid != 0 {
		return os.Lchown(dir, p.id.hostUID, p.id.hostGID)
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, p.id.hostUID, p.id.hostGID)
	})
}

// ownable reports whether a host folder's files can be made the workload's.
// Root needs an id-mapped mount for that, which overlayfs and NFS refuse.
func (p *planner) ownable(dir string) bool {
	if !p.id.root {
		return true
	}
	ok, known := p.mappable[dir]
	if known {
		return ok
	}
	// Dropping a mount waits for an RCU grace period, so the trial is kept for use.
	trial := planner{id: p.id}
	var st unix.Stat_t
	if unix.Stat(dir, &st) == nil {
		idMap, err := p.id.idMap(idMapKey{owner: owner{st.Uid, st.Gid}})
		ok = err == nil && trial.detach(dir, new(wire.Tree), idMap, false) == nil
		if p.owned = append(p.owned, trial.owned...); ok {
			p.trials = append(p.trials, mappedMount{dir, idMap, trial.fds[0]})
		}
	}
	p.mappable[dir] = ok
	return ok
}

// A mappedMount is a detached, id-mapped clone of the mount at a path.
type mappedMount struct {
	path  string
	idMap *os.File
	fd    int
}

// detach clones the mount at a path, for a tree. It is never attached on the host.
func (p *planner) detach(path string, tree *wire.Tree, idMap *os.File, recursive bool) error {
	flags := uint(0)
	if recursive {
		flags = unix.AT_RECURSIVE
	} else if i := slices.IndexFunc(p.trials, func(m mappedMount) bool { return m.path == path && m.idMap == idMap }); i >= 0 {
		tree.FD = p.send(p.trials[i].fd)
		p.trials = slices.Delete(p.trials, i, i+1)
		return nil
	}
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err == unix.EPERM {
		return unavailable("Cordon is root but lacks CAP_SYS_ADMIN", "run it as an ordinary user, or with that capability")
	} else if err != nil {
		return fmt.Errorf("clone its mount: %w", err)
	}
	p.owned = append(p.owned, fd)
	// A clone of a shared mount would carry the sandbox's mounts back to the host.
	attr := unix.MountAttr{Attr_set: inert, Propagation: unix.MS_PRIVATE}
	if idMap != nil {
		attr.Attr_set, attr.Userns_fd = inert|unix.MOUNT_ATTR_IDMAP, uint64(idMap.Fd())
	}
	if err := unix.MountSetattr(fd, "", flags|unix.AT_EMPTY_PATH, &attr); err != nil {
		return err
	}
	tree.FD = p.send(fd)
	return nil
}
