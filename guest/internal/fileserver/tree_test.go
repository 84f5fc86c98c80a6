package fileserver

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

func TestLifetimes(t *testing.T) {
	g := newGuest(t, "mkdir -p long/d other/long")
	for path, want := range map[string][2]uint64{"long/d": {3600, 5}, "long/d/absent": {3600, 5}, "other/long": {}, "absent": {}} {
		e := g.lookup(path)
		equal(t, path, [2]uint64{e.EntryValid, uint64(e.EntryValidNsec)}, want)
		equal(t, path+" is absent", e.Node == 0, strings.HasSuffix(path, "absent"))
	}
	for path, want := range map[string]uint32{"long": fuse.CacheDir | fuse.KeepCache, "other": fuse.CacheDir} {
		d := g.lookup(path).Node
		g.opendir(d)
		equal(t, "flags of "+path, g.opendir(d).Flags, want)
		g.onHost("touch -d @1 " + path)
		equal(t, "flags after a change", g.opendir(d).Flags, fuse.CacheDir)
	}
}

func TestListingWhileRemoving(t *testing.T) {
	g := newGuest(t, "mkdir d; touch d/{1..500}")
	d := g.lookup("d")
	h := g.opendir(d.Node).Handle
	inodes := map[uint64]string{}
	for page, next := g.list(h, 0); len(page) > 0; page, next = g.list(h, next) {
		for name, e := range page {
			inodes[e.Ino] = name
			if name[0] != '.' {
				equal(t, "the entry of "+name, e.Entry, g.lookup("d/"+name))
				equal(t, "the number of "+name, e.Ino, e.Entry.Attr.Ino)
				g.ok(fuse.Unlink, d.Node, names(name))
			}
		}
	}
	equal(t, "entries", len(inodes), 502)
	equal(t, "the folder", inodes[d.Attr.Ino], ".")
	equal(t, "its parent", inodes[g.getattr(root).Ino], "..")
	g.ok(fuse.Rmdir, root, names("d"))
	g.refused(unix.ENOENT, fuse.Opendir, d.Node, nil)
}

func TestAReplacedFileIsANewNode(t *testing.T) {
	g := newGuest(t, "echo old > f; ln f link")
	old := g.lookup("f")
	g.lookup("link")
	h := g.open(old.Node, unix.O_RDONLY).Handle
	g.onHost("echo new > g; mv g f")
	g.refused(unix.ESTALE, fuse.Open, old.Node, body(fuse.OpenIn{}))
	if now := g.lookup("f"); now.Node == old.Node || now.Attr.Ino == old.Attr.Ino {
		t.Errorf("%+v was taken for %+v", now, old)
	}
	equal(t, "the old handle", g.read(h), "old\n")
	equal(t, "the other name", g.read(g.open(old.Node, unix.O_RDONLY).Handle), "old\n")
}

func TestAReusedNumberIsANewNode(t *testing.T) {
	g := newGuest(t, "")
	for i := range 20 {
		name := strings.Repeat("n", i+1)
		g.onHost("rm -f n*; touch " + name)
		equal(t, "node", g.lookup(name).Node, uint64(i+2))
	}
}

func TestAReplacedFolderShowsItsNewEntries(t *testing.T) {
	g := newGuest(t, "mkdir -p a/b; touch a/b/old")
	g.lookup("a/b/old")
	g.onHost("mv a gone; mkdir -p a/b; touch a/b/new")
	equal(t, "the old file's node", g.lookup("a/b/old").Node, 0)
	equal(t, "the new file's links", g.lookup("a/b/new").Attr.Nlink, 1)
}

func TestHardLinks(t *testing.T) {
	g := newGuest(t, "mkdir d; echo a > f")
	f, d := g.lookup("f"), g.lookup("d").Node
	linked := decode[fuse.EntryOut](g.ok(fuse.Link, d, body(fuse.LinkIn{OldNode: f.Node}, "g")))
	equal(t, "node and number", [2]uint64{linked.Node, linked.Attr.Ino}, [2]uint64{f.Node, f.Attr.Ino})
	g.onHost("ln f h")
	equal(t, "the node of the host's link", g.lookup("h").Node, f.Node)
	g.ok(fuse.Unlink, root, names("f"))
	g.ok(fuse.Unlink, root, names("h"))
	equal(t, "links", g.getattr(f.Node).Nlink, 1)
}

func TestRename(t *testing.T) {
	g := newGuest(t, "mkdir -p a/b c; echo 1 > a/b/f; echo 2 > g; echo 3 > h")
	f, second, c := g.lookup("a/b/f").Node, g.lookup("g").Node, g.lookup("c").Node
	contents := func(n uint64) string { return g.read(g.open(n, unix.O_RDONLY).Handle) }
	g.ok(fuse.Rename, root, body(fuse.RenameIn{NewDir: c}, "a", "moved"))
	equal(t, "below a moved folder", contents(f), "1\n")
	g.refused(unix.EEXIST, fuse.Rename2, root, body(fuse.Rename2In{NewDir: root, Flags: unix.RENAME_NOREPLACE}, "g", "h"))
	g.ok(fuse.Rename2, root, body(fuse.Rename2In{NewDir: root, Flags: unix.RENAME_EXCHANGE}, "g", "c"))
	equal(t, "after an exchange", contents(f)+contents(second), "1\n2\n")
	equal(t, "node", g.lookup("g/moved/b/f").Node, f)
	g.ok(fuse.Rename, root, body(fuse.RenameIn{NewDir: root}, "h", "c"))
	equal(t, "links to a replaced file", g.getattr(second).Nlink, 0)
	g.holds("c", "3\n")
}

func TestADeepTreeHoldsFewDescriptors(t *testing.T) {
	descriptors := func() int {
		list, err := os.ReadDir("/proc/self/fd")
		equal(t, "error", err, nil)
		return len(list)
	}
	g := newGuest(t, "")
	before, name := descriptors(), strings.Repeat("d", 100)
	path := []uint64{root}
	for i := range 200 {
		path = append(path, decode[fuse.EntryOut](g.ok(fuse.Mkdir, path[i], body(fuse.MkdirIn{Mode: 0o700}, name))).Node)
	}
	if held := descriptors() - before; held > cachedFolders {
		t.Errorf("%d descriptors are held", held)
	}
	// A folder lasts while something below it is known.
	for _, n := range path[1:200] {
		g.send(fuse.Forget, n, body(fuse.ForgetIn{Lookups: 1}))
	}
	g.setattr(root, fuse.SetattrIn{Valid: fuse.SetMode, Mode: 0o700}) // This closes the folders.
	equal(t, "the deepest mode", g.getattr(path[200]).Mode, unix.S_IFDIR|0o700)
	g.send(fuse.BatchForget, 0, append(body(fuse.BatchForgetIn{Count: 1}), body(fuse.ForgetOne{Node: path[200], Lookups: 1})...))
	g.refused(unix.ESTALE, fuse.Getattr, path[1], nil)
}
