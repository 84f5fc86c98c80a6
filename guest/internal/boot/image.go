package boot

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// errCovered means that a path leads out of the image, into a mount that the plan has put on it.
var errCovered = errors.New("the path lies in a mount")

// cloneImage returns the layer that is the root. Its top folder was made for the
// workload, and becomes root's like that of any system.
func (t *rootTree) cloneImage() (int, error) {
	layer := t.layers[t.plan.Image-1]
	err := asRoot(func() error {
		_ = unix.Fchownat(layer, "", 0, 0, unix.AT_EMPTY_PATH) // A sandbox with one id may have no root.
		return unix.Fchmodat(layer, ".", 0o755, 0)
	})
	if err != nil {
		return -1, err
	}
	return cloneTree(layer, "", inert)
}

// placeInImage makes a path a folder or a regular file, and opens it.
func (t *rootTree) placeInImage(name string, folder bool) (fd int, err error) {
	err = asRoot(func() error {
		dir, err := t.folderInImage(path.Dir(name))
		if err == nil {
			fd, err = insist(dir, path.Base(name), folder)
			unix.Close(dir)
		}
		return err
	})
	return fd, err
}

// folderInImage opens a folder, and makes it if need be. It follows a link that
// stays in the image, as /lib does to /usr/lib. Any other is replaced, since it
// could steer the agent's writes into the workspace or /proc.
func (t *rootTree) folderInImage(name string) (int, error) {
	if name == "/" {
		return openPath(t.root, ".", 0)
	}
	fd, err := openPath(t.root, name, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_XDEV)
	if err == nil {
		// Through a link to the top, /var/tmp would be /tmp.
		if isDir(fd) && !sameFile(fd, t.root) {
			return fd, nil
		}
		unix.Close(fd)
	}
	parent, err := t.folderInImage(path.Dir(name))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	return insist(parent, path.Base(name), true)
}

// insist opens an entry as a folder or a regular file. Whatever else is there
// gives way to a new one, which has the owner of the folder above.
func insist(dir int, name string, folder bool) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_XDEV}
	kind := uint32(unix.S_IFREG)
	if folder {
		kind = unix.S_IFDIR
	}
	var st unix.Stat_t
	switch fd, err := openHow(dir, name, how); {
	case errors.Is(err, unix.EXDEV):
		return -1, errCovered
	case errors.Is(err, unix.ENOENT):
	case err != nil:
		return -1, err
	case unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == kind:
		return fd, nil
	default:
		unix.Close(fd)
		if err := remove(dir, name); err != nil {
			return -1, err
		}
	}
	var err error
	if folder {
		err = unix.Mkdirat(dir, name, 0o755)
	} else {
		err = unix.Mknodat(dir, name, unix.S_IFREG|0o644, 0)
	}
	if err != nil {
		return -1, err
	}
	inheritOwner(dir, name)
	return openHow(dir, name, how)
}

// addToImage puts a file in place of what the image or an earlier sandbox has there.
func (t *rootTree) addToImage(f wire.File) error {
	err := asRoot(func() error {
		dir, err := t.folderInImage(path.Dir(f.Path))
		if err != nil {
			return err
		}
		defer unix.Close(dir)
		if strings.HasSuffix(f.Path, "/") || f.Unless != "" && holds(dir, path.Base(f.Path), f.Unless) {
			return nil
		}
		f := wire.File{Path: path.Base(f.Path), Data: f.Data, Link: f.Link}
		if err := remove(dir, f.Path); err != nil {
			return err
		}
		defer inheritOwner(dir, f.Path)
		return makeFile(dir, f)
	})
	if errors.Is(err, errCovered) {
		if strings.HasPrefix(f.Path, wire.OwnDir+"/") {
			removeFile(t.root, f.Path) // A later file wins here too.
		}
		return makeFile(t.root, f)
	}
	return err
}

// holds reports a regular file that has the text in its first mebibyte.
func holds(dir int, name, text string) bool {
	var st unix.Stat_t
	if unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	data := make([]byte, min(st.Size, 1<<20))
	n, _ := unix.Read(fd, data)
	return strings.Contains(string(data[:max(n, 0)]), text)
}

// remove takes an entry away. A folder must be empty.
func remove(dir int, name string) error {
	err := unix.Unlinkat(dir, name, 0)
	if errors.Is(err, unix.EISDIR) {
		if unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) != nil {
			return fmt.Errorf("the image has a folder there, which is not empty: %w", err)
		}
		return nil
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.EBUSY):
		return errCovered
	}
	return err
}

// inheritOwner keeps what is made in a home folder that user's.
func inheritOwner(dir int, name string) {
	var st unix.Stat_t
	if unix.Fstat(dir, &st) == nil {
		_ = unix.Fchownat(dir, name, int(st.Uid), int(st.Gid), unix.AT_SYMLINK_NOFOLLOW) // Otherwise it stays root's.
	}
}

func sameFile(a, b int) bool {
	var x, y unix.Stat_t
	return unix.Fstat(a, &x) == nil && unix.Fstat(b, &y) == nil && x.Dev == y.Dev && x.Ino == y.Ino
}
