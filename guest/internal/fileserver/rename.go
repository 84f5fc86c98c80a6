package fileserver

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// An operand is one end of a rename.
type operand struct {
	place
	dir int
}

func (s *server) rename(folder *node, r *request) error {
	var in fuse.Rename2In
	if r.Opcode == fuse.Rename2 {
		in = take[fuse.Rename2In](r)
	} else {
		in.NewDir = take[fuse.RenameIn](r).NewDir
	}
	oldName, newName := r.name(), r.name()
	if in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL // A whiteout is a device.
	}
	newFolder, err := s.node(in.NewDir)
	if err != nil {
		return err
	}
	return s.in(folder, r, func(oldDir int) error {
		return s.in(newFolder, r, func(newDir int) error {
			return s.move(operand{place{folder, oldName}, oldDir}, operand{place{newFolder, newName}, newDir}, uint(in.Flags))
		})
	})
}

func (t *tree) move(from, to operand, flags uint) error {
	exchange := flags&unix.RENAME_EXCHANGE != 0
	source, target := t.current(from), t.current(to)
	// The host checks this too, but its folders may have moved, and a loop here would never end.
	if source != nil && source.contains(to.parent) || exchange && target != nil && target.contains(from.parent) {
		return unix.EINVAL
	}
	err := unix.Renameat2(from.dir, from.name, to.dir, to.name, flags)
	if err == nil && source != target {
		t.detach(from.place)
		t.detach(to.place)
		if source != nil {
			t.attach(source, to.place)
		}
		// Between two links to one file, a rename does nothing.
		if target != nil && (exchange || source != nil && source.inode == target.inode && exists(from)) {
			t.attach(target, from.place)
		}
	}
	gaveUp := errors.Is(err, unix.EXDEV)
	t.settle(from, gaveUp)
	t.settle(to, gaveUp)
	return err
}

func exists(o operand) bool {
	_, err := statAt(o.dir, o.name)
	return err == nil
}

// current returns the node that is known at o, if it is still there.
func (t *tree) current(o operand) *node {
	n := o.parent.children[o.name]
	if n == nil {
		return nil
	}
	if st, err := statAt(o.dir, o.name); err != nil || !t.recognize(n, &st) {
		t.detach(o.place)
		return nil
	}
	return n
}

// settle adopts what a rename has copied up. To move an overlay's lower folder,
// the sandbox's agent copies up all that is in it and then replaces the folder,
// unless it gives up half way.
func (t *tree) settle(o operand, gaveUp bool) {
	n := o.parent.children[o.name]
	if n == nil {
		return
	}
	st, err := statAt(o.dir, o.name)
	if err != nil {
		return
	}
	replaced := n.inode.identity != st.identity()
	t.adopt(n, &st)
	if n.is(unix.S_IFDIR) && (replaced || gaveUp) {
		t.adoptBelow(n)
	}
}
