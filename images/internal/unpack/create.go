package unpack

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

const (
	nobody = 65534
	// maxID is the highest that a sandbox has. Not even root there can change a file of a higher one.
	maxID = 65535
)

func usable(id int) uint32 {
	if id > maxID {
		return nobody
	}
	return uint32(id)
}

type attributes struct {
	mode, uid, gid uint32
	mtime          unix.Timespec
}

func attributesOf(h *tar.Header) (attributes, error) {
	// To chown, the highest id means "as it is", which is root.
	if min(h.Uid, h.Gid) < 0 || max(h.Uid, h.Gid) >= math.MaxUint32 {
		return attributes{}, fmt.Errorf("its owner %d:%d is out of range", h.Uid, h.Gid)
	}
	mode := uint32(h.Mode & 0o777)
	if h.Typeflag == tar.TypeDir {
		mode = uint32(h.Mode & (0o777 | unix.S_ISVTX | unix.S_ISGID))
	}
	mtime := unix.Timespec{Sec: h.ModTime.Unix(), Nsec: int64(h.ModTime.Nanosecond())}
	return attributes{mode: mode, uid: usable(h.Uid), gid: usable(h.Gid), mtime: mtime}, nil
}

// create makes an entry. It replaces whatever has the name, except that folders merge.
func (t *Tree) create(parent *node, name string, h *tar.Header, content io.Reader) error {
	attrs, err := attributesOf(h)
	if err != nil {
		return err
	}
	n := &node{attributes: attrs}
	switch h.Typeflag {
	case tar.TypeDir:
		if n = parent.children[name]; n == nil || n.kind != kindFolder {
			if n, err = t.mkdir(parent, name); err != nil {
				return err
			}
		}
		n.attributes = attrs
		t.touch(n)
		return nil
	case tar.TypeLink:
		if err := t.link(parent, name, h.Linkname); err != nil {
			return fmt.Errorf("hard link to %.200q: %w", h.Linkname, err)
		}
		return nil
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		n.size = h.Size
	case tar.TypeSymlink:
		n.kind = kindSymlink
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		n.kind = kindOmitted
	default:
		return fmt.Errorf("unknown type of entry %q", h.Typeflag)
	}
	fd, err := t.place(parent, name, n)
	if err != nil || n.kind == kindOmitted {
		return err
	}
	if n.kind == kindSymlink {
		err = os.NewSyscallError("symlink", unix.Symlinkat(h.Linkname, fd, name))
	} else {
		err = t.write(fd, n, content)
	}
	if err != nil {
		return err
	}
	return t.setAttributes(n)
}

// place frees a name on disk and gives it to n. It returns folderFD(parent).
func (t *Tree) place(parent *node, name string, n *node) (int, error) {
	if err := t.remove(parent.children[name]); err != nil {
		return -1, err
	}
	if err := t.attach(parent, name, n); err != nil {
		return -1, err
	}
	return t.folderFD(parent)
}

func (t *Tree) mkdir(parent *node, name string) (*node, error) {
	n := newFolder()
	fd, err := t.place(parent, name, n)
	if err != nil {
		return nil, err
	}
	return n, os.NewSyscallError("mkdir", unix.Mkdirat(fd, name, 0o700))
}

func (t *Tree) link(parent *node, name, to string) error {
	folder, base, err := split(to)
	if err != nil {
		return err
	}
	from, err := t.resolve(folder, finding)
	if err != nil {
		return err
	}
	target := from.children[base]
	switch {
	case target == nil:
		return errMissing
	case target.kind == kindFolder:
		return errors.New("that is a folder")
	case target == parent.children[name]:
		t.touch(target)
		return nil
	}
	fd, err := t.place(parent, name, &node{kind: target.kind})
	if err != nil || target.kind == kindOmitted {
		return err
	}
	fromFD, err := t.openFolder(from)
	if err != nil {
		return err
	}
	defer unix.Close(fromFD)
	return os.NewSyscallError("link", unix.Linkat(fromFD, base, fd, name, 0))
}

// write leaves a hole for each buffer of zeros, which is how a sparse entry's holes arrive.
func (t *Tree) write(folderFD int, n *node, content io.Reader) (err error) {
	if n.size > t.limits.Bytes-t.content {
		return ErrTooLarge
	}
	t.content += n.size
	fd, err := unix.Openat(folderFD, n.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return os.NewSyscallError("create", err)
	}
	f := os.NewFile(uintptr(fd), n.name)
	defer func() { err = errors.Join(err, f.Close()) }()
	for at := int64(0); at < n.size && err == nil; {
		chunk := t.buffer[:min(int64(len(t.buffer)), n.size-at)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return err
		}
		if chunk[0] != 0 || !bytes.Equal(chunk[1:], chunk[:len(chunk)-1]) {
			_, err = f.WriteAt(chunk, at)
		} else if at+int64(len(chunk)) == n.size {
			err = f.Truncate(n.size)
		}
		at += int64(len(chunk))
	}
	return err
}

func (t *Tree) setAttributes(n *node) error {
	fd, err := t.folderFD(n.parent)
	if err != nil {
		return err
	}
	if t.Owned {
		err := unix.Fchownat(fd, n.name, int(n.uid), int(n.gid), unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.EINVAL) { // Our own user namespace lacks the id.
			err = unix.Fchownat(fd, n.name, nobody, nobody, unix.AT_SYMLINK_NOFOLLOW)
		}
		if err != nil {
			return os.NewSyscallError("chown", err)
		}
	}
	if n.kind != kindSymlink {
		if err := unix.Fchmodat(fd, n.name, n.mode, 0); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	return os.NewSyscallError("utimensat", unix.UtimesNanoAt(fd, n.name, []unix.Timespec{n.mtime, n.mtime}, unix.AT_SYMLINK_NOFOLLOW))
}
