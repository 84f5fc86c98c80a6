package unpack

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxPath leaves room for the store's own path within the kernel's 4096 bytes.
	maxPath  = 3072
	maxDepth = 256
	maxLinks = 40
)

var (
	errLongPath = fmt.Errorf("its path has more than %d bytes or %d folders", maxPath, maxDepth)
	errMissing  = errors.New("no such file in the image")
)

type kind uint8

const (
	kindFile kind = iota
	kindFolder
	kindSymlink
	// kindOmitted is a device or a FIFO, which is not on disk.
	kindOmitted
)

// A node is a name in the tree.
type node struct {
	attributes
	kind     kind
	name     string
	parent   *node
	children map[string]*node
	size     int64
	// layer is the last one that wrote it or anything in it, and cleared the
	// last one that removed what earlier layers had put in it.
	layer, cleared int
}

// newFolder has the attributes of a folder that no entry describes.
func newFolder() *node {
	return &node{kind: kindFolder, children: map[string]*node{}, attributes: attributes{mode: 0o755}}
}

// path leads from the root to n through no link.
func (n *node) path() string {
	var names []string
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return cmp.Or(strings.Join(names, "/"), ".")
}

// attach adds child to the tree in memory, in which the name is free.
func (t *Tree) attach(parent *node, name string, child *node) error {
	length, depth := len(name), 0
	for n := parent; n.parent != nil; n = n.parent {
		length, depth = length+len(n.name)+1, depth+1
	}
	if length > maxPath || depth > maxDepth {
		return errLongPath
	}
	child.parent, child.name = parent, strings.Clone(name)
	parent.children[child.name] = child
	t.touch(child)
	return nil
}

func (t *Tree) touch(n *node) {
	for ; n != nil && n.layer != t.layer; n = n.parent {
		n.layer = t.layer
	}
}

// A purpose is why a folder is looked up.
type purpose int

const (
	finding purpose = iota
	// making makes the folders that are missing.
	making
	// deleting follows no link of this layer. Builders that replace a folder by a
	// link also list its old files as deleted, and do not mean those at the target.
	deleting
)

// resolve finds a folder as a process whose root is the tree would.
func (t *Tree) resolve(folder string, why purpose) (*node, error) {
	at, links := t.root, 0
	for folder != "" {
		var name string
		name, folder, _ = strings.Cut(folder, "/")
		var err error
		switch next := at.children[name]; {
		case name == "" || name == "." || name == ".." && at == t.root:
		case name == "..":
			at = at.parent
		case next == nil && why == making:
			if err = t.count(); err == nil {
				at, err = t.mkdir(at, name)
			}
		case next != nil && next.kind == kindFolder:
			at = next
		case next != nil && next.kind == kindSymlink && (why != deleting || next.layer != t.layer):
			if links++; links > maxLinks {
				return nil, unix.ELOOP
			}
			var target string
			target, err = t.readlink(next)
			if folder = target + "/" + folder; path.IsAbs(target) {
				at = t.root
			}
		case why == making:
			err = fmt.Errorf("%.200q is not a folder", next.path())
		default:
			err = errMissing
		}
		if err != nil {
			return nil, err
		}
	}
	return at, nil
}

func (t *Tree) readlink(n *node) (string, error) {
	fd, err := t.folderFD(n.parent)
	if err != nil {
		return "", err
	}
	length, err := unix.Readlinkat(fd, n.name, t.buffer)
	if err != nil {
		return "", os.NewSyscallError("readlink", err)
	}
	return string(t.buffer[:length]), nil
}

// folderFD returns a descriptor that is good until the next call.
func (t *Tree) folderFD(folder *node) (int, error) {
	if folder != t.open {
		fd, err := t.openFolder(folder)
		if err != nil {
			return -1, err
		}
		t.closeFolder()
		t.open, t.openFD = folder, fd
	}
	return t.openFD, nil
}

func (t *Tree) openFolder(folder *node) (int, error) {
	fd, err := unix.Openat2(t.fd, folder.path(), &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	return fd, os.NewSyscallError("openat2", err)
}

func (t *Tree) closeFolder() {
	if t.open != nil {
		unix.Close(t.openFD)
		t.open = nil
	}
}
