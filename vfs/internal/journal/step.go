// Package journal changes host folders in such a way that a process killed
// half way leaves either nothing, or a record from which the work is finished.
//
// New content is first staged under temporary names beside its destinations.
// Until the record is marked as committed, recovery removes what was staged;
// afterwards it carries out the steps that remain.
package journal

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// An Op is a kind of step. The values are part of the record's format.
type Op string

const (
	// Put renames a staged file, link or folder into place.
	Put Op = "put"
	// Remove removes a file, a link or an empty folder.
	Remove Op = "remove"
	// Chmod sets a folder's mode.
	Chmod Op = "chmod"
)

// A Step is one atomic change. Repeating it does no harm.
type Step struct {
	Op   Op
	Root int // which of the roots Path is in
	Path string
	// Old is what must be at Path; a zero Ctime matches any.
	Old  tree.Stamp
	Mode uint32 // for Chmod
	// Temp is the staged entry's name, in the folder of Path. Run sets it.
	Temp string
}

// errChanged reports a step that was left out because the host changed its path.
var errChanged = errors.New("it changed on the host meanwhile")

func (s Step) expects(info tree.Info) bool {
	now := info.Stamp()
	if s.Old.Ctime == 0 {
		now.Ctime = 0
	}
	return now == s.Old
}

func (s Step) run(c *tree.Cursor) error {
	d, name, err := c.Parent(s.Path)
	if tree.Gone(err) {
		if s.Op == Remove {
			return nil
		}
		return errChanged
	} else if err != nil {
		return err
	}
	now, err := d.Stat(name)
	if err != nil {
		return err
	}
	switch s.Op {
	case Put:
		if staged, err := d.Stat(s.Temp); err != nil || !staged.Exists() {
			return err // It is in place already.
		}
	case Remove:
		if !now.Exists() {
			return nil
		}
	case Chmod:
		if now.IsDir() && now.Mode&0o7777 == s.Mode {
			return nil
		}
	}
	if !s.expects(now) {
		return errChanged
	}
	if s.Op == Chmod {
		sub, err := d.Sub(name)
		if err != nil {
			return err
		}
		defer sub.Close()
		return unix.Fchmod(sub.Fd(), s.Mode)
	}
	err = d.At(name, func(fd int) error {
		switch {
		case s.Op == Remove && now.IsDir():
			return unix.Unlinkat(fd, name, unix.AT_REMOVEDIR)
		case s.Op == Remove:
			return unix.Unlinkat(fd, name, 0)
		case !now.Exists():
			// Not every file system knows the flag.
			if err := unix.Renameat2(fd, s.Temp, fd, name, unix.RENAME_NOREPLACE); !errors.Is(err, unix.EINVAL) {
				return err
			}
		}
		return unix.Renameat(fd, s.Temp, fd, name)
	})
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTEMPTY) {
		return errChanged
	}
	return err
}

// unstage removes what was staged for the step, if it is still there.
func (s Step) unstage(c *tree.Cursor) error {
	if s.Op != Put {
		return nil
	}
	d, _, err := c.Parent(s.Path)
	if err == nil {
		err = d.RemoveAll(s.Temp)
	}
	if tree.Gone(err) || errors.Is(err, unix.EROFS) {
		return nil
	}
	return tree.Fail(s.Path, err)
}
