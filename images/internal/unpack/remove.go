package unpack

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// whiteout deletes only what earlier layers made, wherever it comes in its own.
func (t *Tree) whiteout(folder, marker string) error {
	name := strings.TrimPrefix(marker, whiteoutPrefix)
	switch name {
	case "..":
		return errOutside
	case "", ".":
		return errors.New("a whiteout must name a file")
	}
	parent, err := t.resolve(folder, deleting)
	switch {
	case errors.Is(err, errMissing):
		return nil
	case err != nil:
		return err
	case marker == opaqueMarker:
		return t.clear(parent)
	case parent.children[name] != nil:
		return t.removeEarlier(parent.children[name])
	}
	return nil
}

func (t *Tree) removeEarlier(n *node) error {
	if n.layer != t.layer {
		return t.remove(n)
	}
	return t.clear(n)
}

func (t *Tree) clear(folder *node) error {
	if folder.cleared == t.layer {
		return nil
	}
	folder.cleared = t.layer
	for _, child := range folder.children {
		if err := t.removeEarlier(child); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes n, if there is one, with all that is in it.
func (t *Tree) remove(n *node) error {
	if n == nil {
		return nil
	}
	for _, child := range n.children {
		if err := t.remove(child); err != nil {
			return err
		}
	}
	delete(n.parent.children, n.name)
	fd, err := t.folderFD(n.parent)
	if err != nil || n.kind == kindOmitted {
		return err
	}
	flags := 0
	if n.kind == kindFolder {
		flags = unix.AT_REMOVEDIR
	}
	return os.NewSyscallError("unlink", unix.Unlinkat(fd, n.name, flags))
}
