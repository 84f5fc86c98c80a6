package boot

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// guard returns a copy of the mount source with the layer's paths sealed and
// locked. Every mount of the layer is cloned from it, and so has them too.
func (t *rootTree) guard(l wire.Layer, source int) (guarded int, err error) {
	if guarded, err = t.stageCopy(source, 0); err != nil {
		return -1, err
	}
	// Cloning looks at every mount on the original, so that is the bare source.
	lock := func(path string, _ int) (int, error) {
		original, err := openExactly(source, path)
		if err != nil {
			return -1, err
		}
		defer unix.Close(original)
		return cloneTree(original, "", unix.MOUNT_ATTR_RDONLY)
	}
	// Locks first, since a locked folder may hold a sealed path.
	return guarded, errors.Join(coverEach(guarded, l.Locked, lock), coverEach(guarded, l.Sealed, t.sealFor))
}

// pin returns a copy of the mount source in which each of paths is a mount
// point. The kernel will not rename or remove what is a mount point anywhere
// in the namespace, so this copy can lie out of sight, below the layer. Mounts
// in the layer itself would make renames between its folders fail with EXDEV.
func (t *rootTree) pin(paths []string, source int) (int, error) {
	pinned, err := t.stageCopy(source, inert|unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return -1, err
	}
	return pinned, coverEach(pinned, paths, t.sealFor)
}

// stageCopy mounts source again in the stage, where it can be mounted on.
func (t *rootTree) stageCopy(source int, attr uint64) (int, error) {
	name, err := t.stageEntry(true)
	if err != nil {
		return -1, err
	}
	tree, err := cloneTree(source, "", attr)
	if err != nil {
		return -1, err
	}
	return tree, unix.MoveMount(tree, "", t.stage, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// sealFor returns a mount, fit to cover target, that cannot be opened. Git would
// take one that is merely empty for a change, and commit it.
func (t *rootTree) sealFor(_ string, target int) (int, error) {
	name := "sealed-file"
	if isDir(target) {
		name = "sealed-folder"
	}
	return cloneTree(t.seals, name, inert|unix.MOUNT_ATTR_RDONLY)
}

// hardenSeals is for a workload that no mode stops. An overlay checks the rights
// of whoever mounted it too, so the seals are shown through one that was mounted
// without the right to pass a mode.
func (t *rootTree) hardenSeals() (err error) {
	err = errors.Join(
		unix.Mkdirat(t.stage, "modes", 0o755), unix.Mkdirat(t.stage, "seals", 0o755),
		unix.Mkdirat(t.stage, "modes/sealed-folder", 0), unix.Mknodat(t.stage, "modes/sealed-file", unix.S_IFREG, 0))
	if err != nil {
		return err
	}
	err = without(1<<unix.CAP_DAC_OVERRIDE|1<<unix.CAP_DAC_READ_SEARCH, func() error {
		return unix.Mount("overlay", stage+"/seals", "overlay", unix.MS_RDONLY, "userxattr,lowerdir="+stage+"/empty:"+stage+"/modes")
	})
	if err == nil {
		t.seals, err = openPath(t.stage, "seals", 0)
	}
	return err
}

// coverEach mounts something on each path in root. A link is itself covered.
func coverEach(root int, paths []string, with func(path string, target int) (int, error)) error {
	for _, path := range paths {
		target, err := openExactly(root, path)
		switch {
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP), errors.Is(err, unix.EACCES):
			continue // The workload cannot get there either.
		case err == nil:
			var tree int
			if tree, err = with(path, target); err == nil {
				err = attach(tree, target)
				unix.Close(tree)
			}
			unix.Close(target)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// openExactly follows no link, since an earlier sandbox may have written root.
func openExactly(root int, path string) (int, error) {
	return openHow(root, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}
