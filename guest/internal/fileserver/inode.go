package fileserver

import "golang.org/x/sys/unix"

// An inode is a file of the host's, with the number that the guest sees.
// Several nodes share one only where hardLinked keeps them apart.
type inode struct {
	identity identity
	number   uint64
	nodes    int
	latest   *node // the one that further names may join, if any
}

type inodes struct {
	byIdentity map[identity]*inode
	taken      map[uint64]bool
}

func newInodes() inodes { return inodes{map[identity]*inode{}, map[uint64]bool{}} }

// number keeps the low 32 bits of the host's number. Git's index records
// those, and git reads every file again whose number has changed. Above
// them go the mount and an overlay's layer, within the 53 bits that JavaScript keeps.
func (t inodes) number(id identity) uint64 {
	number := id.inode%(1<<40) | (id.mount%256)<<40 | (id.inode>>59)<<48
	for number == 0 || t.taken[number] {
		number += 1 << 32
	}
	t.taken[number] = true
	return number
}

func (t inodes) join(n *node, id identity) {
	i := t.byIdentity[id]
	if i == nil {
		i = &inode{identity: id, number: t.number(id)}
		t.byIdentity[id] = i
	}
	i.nodes++
	i.latest, n.inode = n, i
}

func (t inodes) leave(n *node) {
	i := n.inode
	if i.latest == n {
		i.latest = nil
	}
	if i.nodes--; i.nodes == 0 {
		t.retire(i)
		delete(t.taken, i.number)
	}
}

// retire keeps any file that is found later from being taken for this one.
func (t inodes) retire(i *inode) {
	if t.byIdentity[i.identity] == i {
		delete(t.byIdentity, i.identity)
	}
}

// move gives a node another identity, under the number that it had.
func (t inodes) move(n *node, id identity) {
	old := n.inode
	t.leave(n)
	n.inode = &inode{identity: id, number: old.number, nodes: 1, latest: n}
	t.byIdentity[id] = n.inode
	t.taken[old.number] = true
	if old.nodes > 0 {
		old.number = t.number(old.identity) // A copy-up has parted hard links.
	}
}

// recognize reports whether what was found under one of a node's names is
// still that node.
func (t *tree) recognize(n *node, st *status) bool {
	was, is := n.inode.identity, st.identity()
	switch {
	case was == is:
		return true
	case was.kind != is.kind:
		return false
	case is.kind == unix.S_IFDIR:
		// An overlay renumbers folders at will, so a folder is known by its name alone.
		t.folders.clear()
	case n.copied && was.born == is.born && is.born != 0:
		// A copy may keep the original's number until the host's kernel drops it from its cache.
	default:
		return false
	}
	t.inodes.move(n, is)
	return true
}

// adopt takes note of a node's file after a call that may have copied it up.
func (t *tree) adopt(n *node, st *status) {
	if was, is := n.inode.identity, st.identity(); was != is && was.kind == is.kind {
		t.inodes.move(n, is)
		n.copied, n.upper = true, true
	}
}

// adoptOpen is adopt for a file that is open as fd.
func (t *tree) adoptOpen(n *node, fd int) (status, error) {
	st, err := statAt(fd, "")
	if err == nil {
		t.adopt(n, &st)
	}
	return st, err
}

// adoptBelow is adopt for all that is known below a folder.
func (t *tree) adoptBelow(folder *node) {
	t.folders.clear()
	for todo := []*node{folder}; len(todo) > 0; {
		folder, todo = todo[len(todo)-1], todo[:len(todo)-1]
		dir, err := t.folders.open(folder)
		if err != nil {
			continue // What is not adopted is looked up again.
		}
		for name, n := range folder.children {
			if st, err := statAt(dir, name); err == nil {
				t.adopt(n, &st)
			}
			if len(n.children) > 0 {
				todo = append(todo, n)
			}
		}
		unix.Close(dir)
	}
}

// hardLinked returns the node that a file has under another name, if any.
//
// Writing to a lower file of an overlay parts one name from the others, and a
// request does not say which name was used. So these stay separate nodes,
// which share only their number.
func (t *tree) hardLinked(dir int, st *status) *node {
	i := t.inodes.byIdentity[st.identity()]
	if i == nil || i.latest == nil || i.identity.kind == unix.S_IFDIR {
		return nil
	}
	n := i.latest
	if !n.upper && onOverlay(dir) {
		return nil
	}
	// Times of birth are coarse, so only a file that still exists is surely the same.
	if now, err := t.stat(n); err != nil || now.identity() != st.identity() {
		return nil
	}
	return n
}
