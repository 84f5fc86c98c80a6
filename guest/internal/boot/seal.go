package boot

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/pivot"
	"github.com/cordon-run/cordon/guest/wire"
)

// coverAll covers the plan's masked and read-only paths.
func (t *rootTree) coverAll() error {
	for _, path := range t.plan.Masked {
		if err := t.cover(path, true); err != nil {
			return fmt.Errorf("mask %s: %w", path, err)
		}
	}
	for _, path := range t.plan.ReadOnly {
		if err := t.cover(path, false); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	return nil
}

// seal makes read-only what only holds mount points by now.
func (t *rootTree) seal() error {
	paths := []string{"dev", "."}
	if t.plan.Image != 0 {
		paths[1] = wire.OwnDir[1:]
	}
	for _, path := range paths {
		if err := unix.MountSetattr(t.root, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return err
		}
	}
	return nil
}

// cover mounts over path, read-only, either nothing or the path itself.
func (t *rootTree) cover(path string, mask bool) error {
	target, err := openPath(t.root, path, unix.RESOLVE_IN_ROOT)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(target)
	dir, name := target, ""
	if mask {
		if dir, name = t.stage, "blank"; isDir(target) {
			name = "empty"
		} else if path == wire.BootID {
			if name, err = t.newBootID(); err != nil {
				return err
			}
		}
	}
	tree, err := cloneTree(dir, name, inert|unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return attach(tree, target)
}

// newBootID returns the name of a file in the stage that holds one.
func (t *rootTree) newBootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/uuid")
	if err != nil {
		return "", err
	}
	name, err := t.stageEntry(false)
	return name, errors.Join(err, writeFile(t.stage, name, string(id), 0))
}

func (t *rootTree) pivot() error {
	defer t.close()
	if err := unix.Fchdir(t.root); err != nil {
		return err
	}
	return pivot.Here()
}
