package boot

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// openPath opens a path for use as a starting point or mount point only.
func openPath(dir int, name string, resolve uint64) (int, error) {
	return openHow(dir, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve})
}

func openHow(dir int, name string, how *unix.OpenHow) (int, error) {
	for {
		// A rename or mount anywhere on the host makes a confined lookup start again.
		if fd, err := unix.Openat2(dir, name, how); err != unix.EAGAIN && err != unix.EINTR {
			return fd, err
		}
	}
}

// makePath is openPath that first makes what is missing: a folder or an empty
// file, and the folders above it.
func makePath(dir int, name string, folder bool, resolve uint64) (int, error) {
	fd, err := openPath(dir, name, resolve)
	if !errors.Is(err, unix.ENOENT) || name == "/" || name == "." {
		return fd, err
	}
	parent, err := makePath(dir, path.Dir(name), true, resolve)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if folder {
		err = unix.Mkdirat(parent, path.Base(name), 0o755)
	} else {
		err = unix.Mknodat(parent, path.Base(name), unix.S_IFREG|0o644, 0)
	}
	if err != nil {
		return -1, err
	}
	return openPath(dir, name, resolve)
}

func makeFile(root int, f wire.File) error {
	parent, err := makePath(root, path.Dir(f.Path), true, unix.RESOLVE_IN_ROOT)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if strings.HasSuffix(f.Path, "/") {
		return nil
	}
	if f.Link != "" {
		return unix.Symlinkat(f.Link, parent, path.Base(f.Path))
	}
	return writeFile(parent, path.Base(f.Path), f.Data, unix.O_CREAT|unix.O_EXCL)
}

// removeFile makes way for makeFile, which reports what could not be removed.
func removeFile(root int, name string) {
	if parent, err := openPath(root, path.Dir(name), unix.RESOLVE_IN_ROOT); err == nil {
		_ = unix.Unlinkat(parent, path.Base(name), 0)
		unix.Close(parent)
	}
}

func writeFile(dir int, name, data string, flags int) error {
	fd, err := unix.Openat(dir, name, flags|unix.O_WRONLY|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(data))
	return err
}

func isDir(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// cloneTree makes a detached copy of the mounts at and below a path, and sets
// attr on each of them.
func cloneTree(dir int, name string, attr uint64) (int, error) {
	const flags = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(dir, name, flags|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(fd, "", flags, &unix.MountAttr{Attr_set: attr}); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
