package boot

import (
	"errors"
	"fmt"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// prepare makes a layer ready in the stage and opens its root.
func (t *rootTree) prepare(l wire.Layer) (int, error) {
	source, err := t.open(l.Source)
	if err != nil || !l.Overlay {
		return source, err
	}
	defer unix.Close(source)

	// Folders are named by descriptor, so that no name needs escaping.
	lower := fdPath(source)
	// Without an upper layer, overlayfs wants two lower ones.
	masked := len(l.Hidden)+len(l.Files) > 0 || l.Changes.Path == ""
	if masked {
		mask, err := t.makeMask(l, source)
		if err != nil {
			return -1, fmt.Errorf("hide paths: %w", err)
		}
		lower = mask + ":" + lower
	}
	options := "userxattr,index=off,metacopy=off,lowerdir=" + lower
	if masked {
		// Layers on two file systems would give files and folders different devices.
		options += ",xino=on"
	}
	if l.Changes.Path != "" {
		changes, err := t.open(l.Changes)
		if err != nil {
			return -1, err
		}
		defer unix.Close(changes)
		// Without "volatile", unmounting syncs the host's whole file system. With
		// it, overlayfs leaves a mark that refuses the next mount. A kill can leave half of it.
		const mark = "work/work/incompat/volatile"
		if errors.Is(unix.Unlinkat(changes, mark, unix.AT_REMOVEDIR), unix.ENOTEMPTY) && unix.Unlinkat(changes, mark+"/dirty", 0) == nil {
			_ = unix.Unlinkat(changes, mark, unix.AT_REMOVEDIR) // The mount reports what is left.
		}
		options += ",volatile,upperdir=" + fdPath(changes) + "/upper,workdir=" + fdPath(changes) + "/work"
	}
	name, err := t.stageEntry(true)
	if err != nil {
		return -1, err
	}
	if err := unix.Mount("overlay", stage+"/"+name, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return -1, fmt.Errorf("mount an overlay: %w", err)
	}
	// An overlay that cannot make its work folder is mounted read-only, and says so only in the kernel's log.
	var mounted unix.Statfs_t
	if l.Changes.Path != "" && unix.Statfs(stage+"/"+name, &mounted) == nil && mounted.Flags&unix.ST_RDONLY != 0 {
		return -1, fmt.Errorf("the overlay could not make its work folder in %s, as when that disk is full", l.Changes.Path)
	}
	return openPath(t.stage, name, 0)
}

// open returns a descriptor for a host tree, inside this mount namespace.
func (t *rootTree) open(tree wire.Tree) (int, error) {
	if tree.FD == 0 && tree.NoLinks {
		return openPath(unix.AT_FDCWD, tree.Path, unix.RESOLVE_NO_SYMLINKS)
	} else if tree.FD == 0 {
		return openPath(unix.AT_FDCWD, tree.Path, 0)
	}
	fd := t.fds[tree.FD-1]
	name, err := t.stageEntry(isDir(fd))
	if err != nil {
		return -1, err
	}
	return fd, unix.MoveMount(fd, "", t.stage, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func (t *rootTree) stageEntry(dir bool) (string, error) {
	t.staged++
	name := strconv.Itoa(t.staged)
	if dir {
		return name, unix.Mkdirat(t.stage, name, 0o755)
	}
	return name, writeFile(t.stage, name, "", unix.O_CREAT)
}

// makeMask builds the layer that lies on top of a source: a whiteout for each
// hidden path, and the added files.
func (t *rootTree) makeMask(l wire.Layer, source int) (string, error) {
	name, err := t.stageEntry(true)
	if err != nil {
		return "", err
	}
	mask, err := openPath(t.stage, name, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(mask)
	for _, f := range l.Files {
		if err := makeFile(mask, f); err != nil && !errors.Is(err, unix.EEXIST) {
			return "", fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	for _, hidden := range l.Hidden {
		err := mirrorDir(mask, source, path.Dir(hidden))
		if err == nil {
			err = unix.Mknodat(mask, hidden, unix.S_IFCHR, 0)
		}
		// These mean that the path is absent, replaced, or below a hidden one.
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENOTDIR) {
			return "", fmt.Errorf("%s: %w", hidden, err)
		}
	}
	return stage + "/" + name, nil
}

// mirrorDir gives the mask a folder of the source. The overlay shows the
// topmost folder's mode, so the copy takes the original's.
func mirrorDir(mask, source int, dir string) error {
	if dir == "." {
		return nil
	}
	var st unix.Stat_t
	if unix.Fstatat(mask, dir, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return nil
	}
	if err := mirrorDir(mask, source, path.Dir(dir)); err != nil {
		return err
	}
	err := unix.Fstatat(source, dir, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case errors.Is(err, unix.EACCES):
		return unix.ENOENT // The workload cannot get there either.
	case err != nil:
		return err
	case st.Mode&unix.S_IFMT != unix.S_IFDIR:
		return unix.ENOTDIR
	}
	return unix.Mkdirat(mask, dir, st.Mode&0o7777)
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
