package fileserver

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

func TestWriting(t *testing.T) {
	g := newGuest(t, "")
	f, h := g.create("f", 0o666)
	equal(t, "mode", g.getattr(f).Mode, unix.S_IFREG|0o666)
	most := strings.Repeat("x", fuse.MaxData)
	g.write(fuse.WriteIn{Handle: h}, most)
	equal(t, "the largest read is whole", g.read(h) == most, true)

	h = g.open(f, unix.O_WRONLY|unix.O_APPEND|unix.O_TRUNC).Handle
	g.onHost("printf host >> f")
	g.write(fuse.WriteIn{Handle: h, Flags: unix.O_APPEND}, "guest")
	g.write(fuse.WriteIn{Handle: h, Flags: unix.O_APPEND, WriteFlags: fuse.WriteCache}, "H")
	g.holds("f", "Hostguest")
}

func TestRanges(t *testing.T) {
	g := newGuest(t, "printf abcdef > f")
	from := g.open(g.lookup("f").Node, unix.O_RDONLY).Handle
	_, to := g.create("g", 0o600)
	g.ok(fuse.Fallocate, 0, body(fuse.FallocateIn{Handle: to, Length: 6}))
	copied := g.ok(fuse.CopyFileRange, 0, body(fuse.CopyFileRangeIn{From: from, FromOffset: 2, To: to, ToOffset: 1, Length: 1 << 63}))
	equal(t, "bytes copied", decode[fuse.SizeOut](copied).Size, 4)
	g.holds("g", "\x00cdef\x00")
	hole := g.ok(fuse.Lseek, 0, body(fuse.LseekIn{Handle: from, Whence: unix.SEEK_HOLE}))
	equal(t, "the first hole", decode[fuse.LseekOut](hole).Offset, 6)
	g.refused(unix.ENXIO, fuse.Lseek, 0, body(fuse.LseekIn{Handle: from, Offset: 6, Whence: unix.SEEK_DATA}))
}

func TestAnOpenFileNeedsNoNameOrRights(t *testing.T) {
	g := newGuest(t, "")
	f, h := g.create("f", 0o444)
	g.write(fuse.WriteIn{Handle: h}, "abcdef")
	g.ok(fuse.Unlink, root, names("f"))
	equal(t, "size", g.setattr(f, fuse.SetattrIn{Valid: fuse.SetSize | fuse.SetHandle, Handle: h, Size: 3}).Size, 3)
	equal(t, "mode", g.setattr(f, fuse.SetattrIn{Valid: fuse.SetMode, Mode: 0o600}).Mode, unix.S_IFREG|0o600)
	equal(t, "links", g.getattr(f).Nlink, 0)
	g.ok(fuse.Setxattr, f, body(fuse.SetxattrIn{}, "user.a"))
	equal(t, "contents when opened again", g.read(g.open(f, unix.O_RDONLY).Handle), "abc")
}

func TestAttributes(t *testing.T) {
	g := newGuest(t, "echo abc > f; touch -d @100 f")
	f := g.lookup("f").Node
	a := g.setattr(f, fuse.SetattrIn{Valid: fuse.SetSize | fuse.SetMtime, Size: 1, Mtime: -7, MtimeNsec: 9})
	equal(t, "size and times", [...]int64{int64(a.Size), a.Atime, a.Mtime, int64(a.MtimeNsec)}, [...]int64{1, 100, -7, 9})
	a = g.setattr(f, fuse.SetattrIn{Valid: fuse.SetAtime | fuse.SetAtimeNow})
	equal(t, "the time of access", a.Atime, a.Ctime)

	a = g.setattr(f, fuse.SetattrIn{Valid: fuse.SetUID | fuse.SetGID, UID: guestID, GID: guestID})
	equal(t, "owners", [...]uint32{a.UID, a.GID}, [...]uint32{guestID, guestID})
	g.onHost("[ -O f ]; [ -G f ]")
	g.refused(unix.EPERM, fuse.Setattr, f, body(fuse.SetattrIn{Valid: fuse.SetUID, UID: 7}))
	m := idMap{own: 5, guest: guestID}
	equal(t, "ids", [...]uint32{m.toGuest(5), m.toGuest(0), m.toGuest(guestID)}, [...]uint32{guestID, 0, nobody})

	g.ok(fuse.Access, f, body(fuse.AccessIn{Mask: unix.W_OK}))
	g.refused(unix.EACCES, fuse.Access, f, body(fuse.AccessIn{Mask: unix.X_OK}))
	var fs unix.Statfs_t
	g.must(unix.Statfs(g.root, &fs))
	equal(t, "blocks", decode[fuse.StatfsOut](g.ok(fuse.Statfs, f, nil)).Blocks, fs.Blocks)
}

func TestExtendedAttributes(t *testing.T) {
	g := newGuest(t, "touch f")
	f := g.lookup("f").Node
	g.ok(fuse.Setxattr, f, body(fuse.SetxattrIn{Size: 3}, "user.a", "xy"))
	g.refused(unix.EEXIST, fuse.Setxattr, f, body(fuse.SetxattrIn{Flags: unix.XATTR_CREATE}, "user.a"))
	g.refused(unix.EOPNOTSUPP, fuse.Setxattr, f, body(fuse.SetxattrIn{}, "trusted.a"))
	if os.Geteuid() == 0 {
		g.must(unix.Setxattr(g.root+"/f", "trusted.a", nil, 0))
	}
	g.refused(unix.ENODATA, fuse.Getxattr, f, body(fuse.GetxattrIn{}, "trusted.a"))
	equal(t, "length", decode[fuse.SizeOut](g.ok(fuse.Getxattr, f, body(fuse.GetxattrIn{}, "user.a"))).Size, 3)
	equal(t, "value", string(g.ok(fuse.Getxattr, f, body(fuse.GetxattrIn{Size: 3}, "user.a"))), "xy\x00")
	g.refused(unix.ERANGE, fuse.Getxattr, f, body(fuse.GetxattrIn{Size: 2}, "user.a"))
	equal(t, "names", string(g.ok(fuse.Listxattr, f, body(fuse.GetxattrIn{Size: 99}))), "user.a\x00")
	g.ok(fuse.Removexattr, f, names("user.a"))
	g.refused(unix.ENODATA, fuse.Getxattr, f, body(fuse.GetxattrIn{}, "user.a"))
}

func TestOpenSeesTheHostsEdit(t *testing.T) {
	g := newGuest(t, "echo a > f")
	f := g.lookup("f").Node
	g.open(f, unix.O_RDONLY)
	equal(t, "flags when unchanged", g.open(f, unix.O_RDONLY).Flags, fuse.KeepCache)
	equal(t, "notifications when unchanged", len(g.expired), 0)
	g.onHost("echo longer > f")
	equal(t, "flags after an edit", g.open(f, unix.O_RDONLY).Flags, 0)
	equal(t, "notifications after an edit", len(g.expired), 1)

	// That the guest has the new attributes does not mean that it has the new data.
	g.onHost("echo longer still > f")
	g.getattr(f)
	equal(t, "flags after an edit and a stat", g.open(f, unix.O_RDONLY).Flags, 0)
}

func TestAFileThatHasJustChangedIsNotKept(t *testing.T) {
	var changed time.Time
	g := newGuest(t, "echo a > f", func(s *server) {
		st, err := statAt(s.folders.root, "f")
		equal(t, "error", err, nil)
		changed = time.Unix(0, st.version().ctime)
		s.now = func() time.Time { return changed.Add(time.Millisecond) }
	})
	f := g.lookup("f").Node
	g.open(f, unix.O_RDONLY)
	equal(t, "flags", g.open(f, unix.O_RDONLY).Flags, 0)
}
