package fileserver

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// isolated runs the test again in user and mount namespaces of its own, and
// reports whether this is that run.
func isolated(t *testing.T) bool {
	const marker = "CORDON_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func (g *guest) mount(kind, at, options string) {
	at = filepath.Join(g.root, at)
	g.must(unix.Mount(kind, at, kind, 0, options))
	g.Cleanup(func() { g.must(unix.Unmount(at, unix.MNT_DETACH)) })
}

// newOverlay serves, as w, an overlay whose lower layer a script has filled.
func newOverlay(t *testing.T, script string) (g *guest, w uint64) {
	g = newGuest(t, "mkdir lower upper work w; cd lower; "+script)
	g.mount("overlay", "w", "userxattr,index=off,lowerdir="+g.root+"/lower,upperdir="+g.root+"/upper,workdir="+g.root+"/work")
	return g, g.lookup("w").Node
}

// same checks that a path leads to the node and number that it did.
func (g *guest) same(path string, was fuse.EntryOut) {
	g.Helper()
	equal(g.T, "the number of "+path, g.getattr(was.Node).Ino, was.Attr.Ino)
	equal(g.T, "the node of "+path, g.lookup(path).Node, was.Node)
}

func TestCopyUpKeepsTheNode(t *testing.T) {
	if !isolated(t) {
		return
	}
	g, w := newOverlay(t, "for f in open chmod xattr link rename; do echo old > $f; done")
	was := map[string]fuse.EntryOut{}
	for _, name := range []string{"open", "chmod", "xattr", "link", "rename"} {
		was[name] = g.lookup("w/" + name)
	}
	early := g.open(was["open"].Node, unix.O_RDONLY).Handle
	g.write(fuse.WriteIn{Handle: g.open(was["open"].Node, unix.O_WRONLY).Handle}, "new")
	equal(t, "through a handle from before", g.read(early), "new\n")
	g.setattr(was["chmod"].Node, fuse.SetattrIn{Valid: fuse.SetMode, Mode: 0o600})
	g.ok(fuse.Setxattr, was["xattr"].Node, body(fuse.SetxattrIn{}, "user.a"))
	g.ok(fuse.Link, w, body(fuse.LinkIn{OldNode: was["link"].Node}, "linked"))
	g.ok(fuse.Rename, w, body(fuse.RenameIn{NewDir: w}, "rename", "renamed"))
	was["linked"], was["renamed"] = was["link"], was["rename"]
	delete(was, "rename")
	for range 2 {
		for name, e := range was {
			g.same("w/"+name, e)
		}
		// This empties the overlay's cache, and so shows the copies' own numbers.
		g.must(unix.Mount("", g.root+"/w", "", unix.MS_REMOUNT, ""))
	}
}

func TestLowerHardLinksPartWhenWritten(t *testing.T) {
	if !isolated(t) {
		return
	}
	g, _ := newOverlay(t, "echo old > a; ln a b")
	a, b := g.lookup("w/a"), g.lookup("w/b")
	equal(t, "the shared number", a.Attr.Ino, b.Attr.Ino)
	g.write(fuse.WriteIn{Handle: g.open(a.Node, unix.O_WRONLY).Handle}, "new")
	g.holds("w/a", "new\n")
	g.holds("w/b", "old\n")
	g.same("w/a", a)
	equal(t, "the number is still shared", g.getattr(b.Node).Ino == a.Attr.Ino, false)
}

func TestALiftedFolderKeepsItsNodes(t *testing.T) {
	if !isolated(t) {
		return
	}
	g, _ := newOverlay(t, "mkdir -p d/sub; echo a > d/sub/f")
	tr, err := newTree(g.root, nil)
	g.must(err)
	defer tr.close()
	s := &server{tree: tr, out: newReply()}
	walk := func(path ...string) *node {
		n := s.root
		for _, name := range path {
			g.must(s.lookup(n, &request{rest: names(name)}))
			n = n.children[name]
		}
		return n
	}
	f := walk("w", "d", "sub", "f")
	number := f.inode.number
	// What the agent does within a rename, which no request can be made to do here.
	g.onHost("cd w; mkdir -p new/sub; mv d/sub/f new/sub; rm -r d; mv new d")
	dir, err := tr.folders.open(walk("w"))
	g.must(err)
	defer unix.Close(dir)
	tr.settle(operand{place{walk("w"), "d"}, dir}, false)
	equal(t, "the node", walk("w", "d", "sub", "f").id, f.id)
	equal(t, "the number", f.inode.number, number)
}

func TestMountsAreCrossed(t *testing.T) {
	if !isolated(t) {
		return
	}
	g := newGuest(t, "mkdir a b")
	g.mount("tmpfs", "a", "")
	g.mount("tmpfs", "b", "")
	g.onHost("touch a/f b/f")
	numbers := map[uint64]bool{}
	for _, path := range []string{"a", "b", "a/f", "b/f"} {
		numbers[g.lookup(path).Attr.Ino] = true
	}
	equal(t, "distinct numbers", len(numbers), 4)
	g.refused(unix.EXDEV, fuse.Rename, g.lookup("a").Node, body(fuse.RenameIn{NewDir: g.lookup("b").Node}, "f", "g"))
}

func TestResourceLimitsReachTheGuest(t *testing.T) {
	if !isolated(t) {
		return
	}
	signal.Ignore(unix.SIGXFSZ)
	equal(t, "error", unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 100, Max: 100}), nil)
	g := newGuest(t, "")
	g.must(unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
	f, h := g.create("f", 0o600)
	g.write(fuse.WriteIn{Handle: h, Offset: 1<<20 - 1}, "x")
	g.refused(unix.EFBIG, fuse.Write, f, body(fuse.WriteIn{Handle: h, Offset: 1 << 20, Size: 1}, ""))
	for range 100 {
		g.call(fuse.Open, f, body(fuse.OpenIn{}))
	}
	g.refused(unix.EMFILE, fuse.Open, f, body(fuse.OpenIn{}))
	g.ok(fuse.Unlink, root, names("f"))
}
