package fileserver

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

func TestBadNames(t *testing.T) {
	g := newGuest(t, "mkdir d; touch f d/g")
	f := g.lookup("f").Node
	for _, name := range []string{"", ".", "..", "d/g", "/"} {
		g.refused(unix.EINVAL, fuse.Lookup, root, names(name))
		g.refused(unix.EINVAL, fuse.Unlink, root, names(name))
		g.refused(unix.EINVAL, fuse.Rmdir, root, names(name))
		g.refused(unix.EINVAL, fuse.Symlink, root, names(name, "f"))
		g.refused(unix.EINVAL, fuse.Mkdir, root, body(fuse.MkdirIn{}, name))
		g.refused(unix.EINVAL, fuse.Mknod, root, body(fuse.MknodIn{Mode: unix.S_IFIFO}, name))
		g.refused(unix.EINVAL, fuse.Create, root, body(fuse.CreateIn{}, name))
		g.refused(unix.EINVAL, fuse.Link, root, body(fuse.LinkIn{OldNode: f}, name))
		g.refused(unix.EINVAL, fuse.Rename, root, body(fuse.RenameIn{NewDir: root}, "f", name))
		g.refused(unix.EINVAL, fuse.Rename, root, body(fuse.RenameIn{NewDir: root}, name, "f"))
	}
	g.refused(unix.EINVAL, fuse.Lookup, root, []byte("unterminated"))
	g.refused(unix.ENAMETOOLONG, fuse.Lookup, root, names(strings.Repeat("n", 256)))
	g.create("\xff\n "+strings.Repeat("n", 252), 0o600)
}

func TestBadNodesAndHandles(t *testing.T) {
	g := newGuest(t, "echo a > f")
	f := g.lookup("f").Node
	file, folder := g.open(f, unix.O_RDONLY).Handle, g.opendir(root).Handle
	g.refused(unix.ESTALE, fuse.Getattr, 99, nil)
	g.refused(unix.ENOTDIR, fuse.Lookup, f, names("x"))
	g.refused(unix.EBADF, fuse.Read, 0, body(fuse.ReadIn{Handle: folder}))
	g.refused(unix.EBADF, fuse.Readdirplus, 0, body(fuse.ReadIn{Handle: file}))
	g.refused(unix.EBADF, fuse.Release, 0, body(fuse.ReleaseIn{Handle: 99}))
	g.refused(unix.EBADF, fuse.Setattr, root, body(fuse.SetattrIn{Valid: fuse.SetHandle, Handle: file}))
	g.refused(unix.EBADF, fuse.Write, 0, body(fuse.WriteIn{Handle: file, Size: 1}, ""))
	g.refused(unix.EINVAL, fuse.Write, 0, body(fuse.WriteIn{Handle: file, Size: 2}, ""))
	g.refused(unix.EINVAL, fuse.Read, 0, body(fuse.ReadIn{Handle: file, Size: fuse.MaxData + 1}))
	equal(t, "contents", g.read(file), "a\n")
}

func TestHandlesBelongToOneStreamAndEndWithIt(t *testing.T) {
	var path string
	held := func() (count int) {
		fds, _ := filepath.Glob("/proc/self/fd/*")
		for _, fd := range fds {
			if target, _ := os.Readlink(fd); target == path {
				count++
			}
		}
		return count
	}
	ours, theirs := socketPair(t)
	g, done := &guest{T: t, root: t.TempDir(), stream: socket(ours)}, make(chan error)
	go func() { done <- Serve(theirs, Config{Root: g.root}) }()
	node, handle := g.create("f", 0o644)
	g.write(fuse.WriteIn{Handle: handle}, "x")
	path = filepath.Join(strings.TrimSpace(g.onHost("pwd -P")), "f")

	other := newGuest(t, "touch f")
	other.refused(unix.EBADF, fuse.Read, 0, body(fuse.ReadIn{Handle: handle, Size: 1}))
	other.refused(unix.ESTALE, fuse.Getattr, node, nil)
	equal(t, "the file is held", held() > 0, true)
	g.must(unix.Shutdown(ours, unix.SHUT_WR))
	g.must(<-done)
	equal(t, "descriptors afterwards", held(), 0)
}

func TestLinksAreNeverFollowed(t *testing.T) {
	outside := t.TempDir()
	g := newGuest(t, "mkdir d; touch f; echo secret > "+outside+"/f; ln -s "+outside+" dir; ln -s "+outside+"/f file")
	state := func() string { return g.onHost("cd " + outside + "; stat -c '%n %a %s %h %Y' *") }
	before := state()
	dir, file, d, f := g.lookup("dir").Node, g.lookup("file").Node, g.lookup("d").Node, g.lookup("f").Node
	equal(t, "target", string(g.ok(fuse.Readlink, dir, nil)), outside)
	g.refused(unix.ENOTDIR, fuse.Lookup, dir, names("f"))
	g.refused(unix.ENOTDIR, fuse.Opendir, dir, nil)
	g.refused(unix.EINVAL, fuse.Open, file, body(fuse.OpenIn{}))
	g.refused(unix.ESTALE, fuse.Create, root, body(fuse.CreateIn{Flags: unix.O_RDWR | unix.O_TRUNC}, "file"))
	g.refused(unix.EOPNOTSUPP, fuse.Setattr, file, body(fuse.SetattrIn{Valid: fuse.SetMode}))
	g.refused(unix.EINVAL, fuse.Setattr, file, body(fuse.SetattrIn{Valid: fuse.SetSize}))
	g.refused(unix.EPERM, fuse.Setxattr, file, body(fuse.SetxattrIn{}, "user.a"))
	equal(t, "the link's time", g.setattr(file, fuse.SetattrIn{Valid: fuse.SetMtime, Mtime: 5}).Mtime, 5)
	linked := decode[fuse.EntryOut](g.ok(fuse.Link, root, body(fuse.LinkIn{OldNode: file}, "again")))
	equal(t, "the hard link's type", linked.Attr.Mode&unix.S_IFMT, unix.S_IFLNK)

	g.onHost("rm -r d f; ln -s " + outside + " d; ln -s " + outside + "/f f")
	g.refused(unix.ESTALE, fuse.Lookup, d, names("f"))
	g.refused(unix.ESTALE, fuse.Setattr, f, body(fuse.SetattrIn{Valid: fuse.SetSize}))
	g.refused(unix.ESTALE, fuse.Open, f, body(fuse.OpenIn{Flags: unix.O_RDWR | unix.O_TRUNC}))
	equal(t, "what is outside", state(), before)
}

func TestSpecialFiles(t *testing.T) {
	g := newGuest(t, "touch f")
	for name, kind := range map[string]uint32{"fifo": unix.S_IFIFO, "socket": unix.S_IFSOCK} {
		e := decode[fuse.EntryOut](g.ok(fuse.Mknod, root, body(fuse.MknodIn{Mode: kind | 0o666}, name)))
		equal(t, name+"'s mode", e.Attr.Mode, kind|0o666)
		g.refused(unix.EINVAL, fuse.Open, e.Node, body(fuse.OpenIn{}))
		g.ok(fuse.Unlink, root, names(name))
		equal(t, "links to a deleted "+name, g.getattr(e.Node).Nlink, 0)
	}
	for _, kind := range []uint32{unix.S_IFCHR, unix.S_IFBLK} {
		g.refused(unix.EPERM, fuse.Mknod, root, body(fuse.MknodIn{Mode: kind}, "device"))
	}
	g.refused(unix.EINVAL, fuse.Rename2, root, body(fuse.Rename2In{NewDir: root, Flags: unix.RENAME_WHITEOUT}, "f", "g"))
}

func TestNodesAndHandlesAreBounded(t *testing.T) {
	g := newGuest(t, "touch a b c", func(s *server) { s.limit, s.handles.limit = 3, 2 })
	a, b := g.lookup("a").Node, g.lookup("b").Node
	g.refused(unix.ENFILE, fuse.Lookup, root, names("c"))
	g.refused(unix.ENFILE, fuse.Mkdir, root, body(fuse.MkdirIn{}, "d"))
	g.send(fuse.Forget, b, body(fuse.ForgetIn{Lookups: 1}))
	g.lookup("c")

	g.open(a, unix.O_RDONLY)
	h := g.open(a, unix.O_RDONLY).Handle
	g.refused(unix.EMFILE, fuse.Open, a, body(fuse.OpenIn{}))
	g.refused(unix.EMFILE, fuse.Create, root, body(fuse.CreateIn{}, "d"))
	g.ok(fuse.Release, a, body(fuse.ReleaseIn{Handle: h}))
	g.open(a, unix.O_RDONLY)
	equal(t, "the folder", g.onHost("echo *"), "a b c\n")
}

func TestRenameMakesNoLoop(t *testing.T) {
	g := newGuest(t, "mkdir -p a/b")
	b := g.lookup("a/b").Node
	g.ok(fuse.Lookup, b, names("x")) // The server now holds b open.
	g.onHost("mv a/b b")
	g.refused(unix.EINVAL, fuse.Rename, root, body(fuse.RenameIn{NewDir: b}, "a", "a"))
}

// step encodes a request for FuzzRequests: opcode, node, length and body.
func step(op fuse.Opcode, node byte, data []byte) []byte {
	return append([]byte{byte(op), node, byte(len(data))}, data...)
}

// FuzzRequests checks that replies are framed, that the tables agree with each
// other, and that nothing happens beside the root.
func FuzzRequests(f *testing.F) {
	start := bytes.Join([][]byte{
		step(fuse.Mkdir, 1, body(fuse.MkdirIn{Mode: 0o755}, "d")),
		step(fuse.Create, 2, body(fuse.CreateIn{Flags: unix.O_RDWR, Mode: 0o644}, "f")),
		step(fuse.Symlink, 1, names("l", "..")),
		step(fuse.Link, 1, body(fuse.LinkIn{OldNode: 3}, "h")),
		step(fuse.Opendir, 1, nil),
	}, nil)
	for _, last := range [][]byte{
		step(fuse.Lookup, 4, names("x")),
		step(fuse.Write, 3, body(fuse.WriteIn{Handle: 1, Size: 2}, "a")),
		step(fuse.Read, 3, body(fuse.ReadIn{Handle: 1, Size: 9})),
		step(fuse.Readdirplus, 1, body(fuse.ReadIn{Handle: 2, Size: 999})),
		step(fuse.Rename2, 1, body(fuse.Rename2In{NewDir: 1, Flags: unix.RENAME_EXCHANGE}, "d", "l")),
		step(fuse.Rename, 1, body(fuse.RenameIn{NewDir: 2}, "l", "f")),
		step(fuse.Setattr, 4, body(fuse.SetattrIn{Valid: fuse.SetMtime})),
		step(fuse.Setxattr, 3, body(fuse.SetxattrIn{Size: 1}, "user.a", "")),
		step(fuse.Listxattr, 3, body(fuse.GetxattrIn{})),
		append(step(fuse.Unlink, 2, names("f")), step(fuse.Open, 3, body(fuse.OpenIn{}))...),
		append(step(fuse.Forget, 2, body(uint64(9))), step(fuse.Release, 3, body(fuse.ReleaseIn{Handle: 1}))...),
	} {
		f.Add(append(bytes.Clone(start), last...))
	}
	f.Fuzz(func(t *testing.T, steps []byte) {
		g := guest{T: t, root: t.TempDir()}
		served := filepath.Join(g.root, "served")
		g.must(os.Mkdir(served, 0o700))
		s, err := newServer(Config{Root: served})
		g.must(err)
		defer s.close()
		defer unlock(served)
		for len(steps) >= 3 {
			size := min(int(steps[2]), len(steps)-3)
			r := request{InHeader: fuse.InHeader{Opcode: fuse.Opcode(steps[0]), Unique: 1, Node: uint64(steps[1])}, rest: steps[3 : 3+size]}
			steps = steps[3+size:]
			if r.Opcode == fuse.Fallocate || r.Opcode == fuse.CopyFileRange {
				continue // These could fill the disk.
			}
			for out := s.answer(&r); len(out) > 0; {
				out = out[max(binary.NativeEndian.Uint32(out), uint32(fuse.OutHeaderSize)):]
			}
			checkTree(t, s.tree)
		}
		beside, err := os.ReadDir(g.root)
		g.must(err)
		equal(t, "entries beside the root", len(beside), 1)
	})
}

// unlock lets a tree be removed, whatever modes it was given.
func unlock(dir string) {
	_ = os.Chmod(dir, 0o700) // Removing it will report the failure.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			unlock(filepath.Join(dir, e.Name()))
		}
	}
}

func checkTree(t *testing.T, tr *tree) {
	places, children, inodes := 0, 0, map[*inode]int{}
	for _, n := range tr.nodes {
		places, children = places+len(n.places), children+len(n.children)
		inodes[n.inode]++
		for _, p := range n.places {
			if p.parent.children[p.name] != n || tr.nodes[p.parent.id] == nil || n.contains(p.parent) {
				t.Fatalf("node %d is not at %q", n.id, p.name)
			}
		}
	}
	equal(t, "places", places, tr.names)
	equal(t, "children", children, tr.names)
	equal(t, "numbers in use", len(tr.inodes.taken), len(inodes))
	for i, nodes := range inodes {
		equal(t, "an inode's nodes", i.nodes, nodes)
	}
}
