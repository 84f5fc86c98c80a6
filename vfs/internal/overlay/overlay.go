// Package overlay reads the upper layer of an overlayfs mount and compares it
// with the folder below.
package overlay

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

const (
	attrOpaque   = "user.overlay.opaque"
	attrWhiteout = "user.overlay.whiteout"
	attrOrigin   = "user.overlay.origin"
)

// IsWhiteout reports whether the entry called name in d marks a deleted path.
func IsWhiteout(d *tree.Dir, name string, info tree.Info) bool {
	if info.IsRegular() && info.Size == 0 {
		_, ok := d.Attr(name, attrWhiteout)
		return ok
	}
	return info.Type() == unix.S_IFCHR && info.Rdev == 0
}

// CopiedUp reports whether the regular file at path began as a file of the
// lower layer, under this or another name. Overlayfs leaves no such mark on a
// file that had several links.
func CopiedUp(upper *tree.Cursor, path string) bool {
	d, name, err := upper.Parent(path)
	if err != nil {
		return false
	}
	_, ok := d.Attr(name, attrOrigin)
	return ok
}

// A Comparer compares the contents of files. The zero value is ready.
type Comparer struct{ buf []byte }

// Same reports whether two regular files hold the same bytes. A file that has
// vanished or may not be read equals nothing.
func (c *Comparer) Same(a *tree.Dir, aName string, b *tree.Dir, bName string) (bool, error) {
	const chunk = 64 << 10
	fa, ia, err := a.File(aName)
	if err != nil {
		return false, forgive(err)
	}
	defer fa.Close()
	fb, ib, err := b.File(bName)
	if err != nil {
		return false, forgive(err)
	}
	defer fb.Close()
	if ia.Size != ib.Size {
		return false, nil
	}
	if c.buf == nil {
		c.buf = make([]byte, 2*chunk)
	}
	for left := ia.Size; left > 0; left -= chunk {
		n := min(left, chunk)
		x, y := c.buf[:n], c.buf[chunk:chunk+n]
		if _, err := io.ReadFull(fa, x); err != nil {
			return false, forgive(err)
		}
		if _, err := io.ReadFull(fb, y); err != nil {
			return false, forgive(err)
		}
		if !bytes.Equal(x, y) {
			return false, nil
		}
	}
	return true, nil
}

func forgive(err error) error {
	if tree.Gone(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// IsOpaque reports whether an upper folder hides all of the base's.
func IsOpaque(d *tree.Dir) bool {
	mark, _ := d.Attr("", attrOpaque)
	return mark == "y"
}

// Merge lets the base's entries show in an upper folder that is not mounted.
func Merge(d *tree.Dir) error {
	if !IsOpaque(d) {
		return nil
	}
	return unix.Fremovexattr(d.Fd(), attrOpaque)
}
