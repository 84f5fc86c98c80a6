package fileserver

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// maxNodes bounds the nodes that the guest holds, and separately their names.
const maxNodes = 1 << 20

// A node is a file that the guest knows. It is found again by its names, since
// a descriptor for each would be too many.
type node struct {
	id       uint64 // never used again
	inode    *inode
	places   []place // a folder has at most one
	children map[string]*node
	handles  []*handle
	lookups  uint64
	lifetime time.Duration

	told   fuse.Attr // what the guest last heard
	cached version   // what the guest's cached data is from
	listed int64     // when a folder's cache was last begun, in nanoseconds

	upper  bool // changed here, so not in an overlay's lower layer
	copied bool // seen to be copied up
}

// A place is a name in a folder.
type place struct {
	parent *node
	name   string
}

func (n *node) is(kind uint16) bool { return n.inode.identity.kind == kind }

// A tree holds the nodes.
type tree struct {
	root      *node
	nodes     map[uint64]*node
	lastID    uint64
	names     int
	limit     int
	lifetimes map[string]time.Duration
	inodes    inodes
	folders   folders
}

func newTree(root string, lifetimes map[string]time.Duration) (*tree, error) {
	fd, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	st, err := statAt(fd, "")
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	t := &tree{nodes: map[uint64]*node{}, limit: maxNodes, lifetimes: lifetimes, inodes: newInodes()}
	t.root = t.add(st.identity())
	t.folders = folders{root: fd}
	return t, nil
}

func (t *tree) close() {
	t.folders.clear()
	unix.Close(t.folders.root)
}

func (t *tree) node(id uint64) (*node, error) {
	if n := t.nodes[id]; n != nil {
		return n, nil
	}
	return nil, unix.ESTALE
}

func (t *tree) full() bool { return len(t.nodes) >= t.limit || t.names >= t.limit }

func (t *tree) add(id identity) *node {
	t.lastID++
	n := &node{id: t.lastID}
	t.inodes.join(n, id)
	t.nodes[n.id] = n
	return n
}

func (t *tree) lifetimeAt(p place) time.Duration {
	if p.parent == t.root {
		return max(t.lifetimes[p.name], 0)
	}
	return p.parent.lifetime
}

// found returns the node for the file that is at p, whose folder is open as
// dir, and counts a lookup.
func (t *tree) found(dir int, p place, st *status) (*node, error) {
	n := p.parent.children[p.name]
	if n == nil || !t.recognize(n, st) {
		t.detach(p)
		if t.full() {
			return nil, unix.ENFILE
		}
		if n = t.hardLinked(dir, st); n == nil {
			n = t.add(st.identity())
		}
		t.attach(n, p)
	}
	n.lookups++
	n.lifetime = t.lifetimeAt(p)
	return n, nil
}

// attach gives a node a name, which must be free.
func (t *tree) attach(n *node, p place) {
	if p.parent.children == nil {
		p.parent.children = map[string]*node{}
	}
	p.parent.children[p.name] = n
	n.places = append(n.places, p)
	t.names++
}

// detach frees a name.
func (t *tree) detach(p place) {
	n := p.parent.children[p.name]
	if n == nil {
		return
	}
	delete(p.parent.children, p.name)
	if len(p.parent.children) == 0 {
		p.parent.children = nil // Maps do not shrink.
	}
	i := slices.Index(n.places, p)
	n.places = slices.Delete(n.places, i, i+1)
	t.names--
	t.folders.drop(n)
}

func (t *tree) forget(id, lookups uint64) {
	if n := t.nodes[id]; n != nil {
		n.lookups -= min(lookups, n.lookups)
		t.collect(n)
	}
}

// collect drops a node that nothing needs, and then the folders that only it needed.
func (t *tree) collect(n *node) {
	for todo := []*node{n}; len(todo) > 0; {
		n, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if n == t.root || n.lookups > 0 || len(n.children) > 0 || len(n.handles) > 0 || t.nodes[n.id] == nil {
			continue
		}
		for len(n.places) > 0 {
			p := n.places[0]
			t.detach(p)
			todo = append(todo, p.parent)
		}
		t.inodes.leave(n)
		delete(t.nodes, n.id)
	}
}

// contains reports whether other is n or lies below it.
func (n *node) contains(other *node) bool {
	for other != n && len(other.places) > 0 {
		other = other.places[0].parent
	}
	return other == n
}
