package fileserver

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

const guestID = 1000

// A guest plays the kernel's part.
type guest struct {
	*testing.T
	root    string
	stream  socket
	unique  uint64
	expired []uint64 // the nodes that notifications have named
}

func socketPair(t *testing.T) (ours, theirs int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		unix.Close(fds[0])
		unix.Close(fds[1])
	})
	return fds[0], fds[1]
}

// newGuest serves a folder that a script has filled. The server's clock is
// ahead, so that no file counts as just changed.
func newGuest(t *testing.T, script string, adjust ...func(*server)) *guest {
	g := &guest{T: t, root: t.TempDir()}
	g.onHost(script)
	s, err := newServer(Config{Root: g.root, GuestID: guestID, Lifetimes: map[string]time.Duration{"long": time.Hour + 5}})
	g.must(err)
	s.now = func() time.Time { return time.Now().Add(time.Minute) }
	for _, f := range adjust {
		f(s)
	}
	ours, theirs := socketPair(t)
	g.stream = socket(ours)
	done := make(chan error)
	go func() { done <- s.serve(socket(theirs)) }()
	t.Cleanup(func() {
		g.must(unix.Shutdown(ours, unix.SHUT_RDWR))
		g.must(<-done)
		s.close()
	})
	return g
}

func (g *guest) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g *guest) onHost(script string) string {
	g.Helper()
	cmd := exec.Command("bash", "-ec", "umask 022; "+script)
	cmd.Dir = g.root
	output, err := cmd.CombinedOutput()
	if err != nil {
		g.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func (g *guest) holds(path, want string) {
	g.Helper()
	got, err := os.ReadFile(filepath.Join(g.root, path))
	g.must(err)
	equal(g.T, "the host's "+path, string(got), want)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// body joins a request's fixed part and its strings.
func body[T any](fixed T, texts ...string) []byte {
	return append(fuse.Bytes(&fixed), names(texts...)...)
}

func names(texts ...string) (data []byte) {
	for _, text := range texts {
		data = append(append(data, text...), 0)
	}
	return data
}

func encode(op fuse.Opcode, unique, node uint64, data []byte) []byte {
	return append(body(fuse.InHeader{Len: uint32(fuse.InHeaderSize + len(data)), Opcode: op, Unique: unique, Node: node}), data...)
}

func decode[T any](data []byte) (part T) {
	copy(fuse.Bytes(&part), data)
	return part
}

func (g *guest) send(op fuse.Opcode, node uint64, data []byte) {
	g.unique++
	_, err := g.stream.Write(encode(op, g.unique, node, data))
	g.must(err)
}

func (g *guest) call(op fuse.Opcode, node uint64, data []byte) ([]byte, unix.Errno) {
	g.Helper()
	g.send(op, node, data)
	for {
		var header fuse.OutHeader
		_, err := io.ReadFull(g.stream, fuse.Bytes(&header))
		g.must(err)
		reply := make([]byte, int(header.Len)-fuse.OutHeaderSize)
		_, err = io.ReadFull(g.stream, reply)
		g.must(err)
		if header.Unique == g.unique {
			return reply, unix.Errno(-header.Error)
		}
		notice := decode[fuse.InvalInodeOut](reply)
		if header.Unique != 0 || header.Error != fuse.NotifyInvalInode || notice.Offset >= 0 {
			g.Fatalf("unexpected %+v with %x", header, reply)
		}
		g.expired = append(g.expired, notice.Node)
	}
}

func (g *guest) ok(op fuse.Opcode, node uint64, data []byte) []byte {
	g.Helper()
	reply, errno := g.call(op, node, data)
	if errno != 0 {
		g.Fatalf("request %d with %.80q: %v", op, data, errno)
	}
	return reply
}

func (g *guest) refused(want unix.Errno, op fuse.Opcode, node uint64, data []byte) {
	g.Helper()
	if _, got := g.call(op, node, data); got != want {
		g.Errorf("request %d with %.80q: got %q, want %q", op, data, got, want)
	}
}

func (g *guest) lookup(path string) fuse.EntryOut {
	g.Helper()
	e := fuse.EntryOut{Node: fuse.RootID}
	for name := range strings.SplitSeq(path, "/") {
		e = decode[fuse.EntryOut](g.ok(fuse.Lookup, e.Node, names(name)))
	}
	return e
}

func (g *guest) getattr(node uint64) fuse.Attr {
	g.Helper()
	return decode[fuse.AttrOut](g.ok(fuse.Getattr, node, nil)).Attr
}

func (g *guest) setattr(node uint64, in fuse.SetattrIn) fuse.Attr {
	g.Helper()
	return decode[fuse.AttrOut](g.ok(fuse.Setattr, node, body(in))).Attr
}

func (g *guest) open(node uint64, flags uint32) fuse.OpenOut {
	g.Helper()
	return decode[fuse.OpenOut](g.ok(fuse.Open, node, body(fuse.OpenIn{Flags: flags})))
}

func (g *guest) opendir(node uint64) fuse.OpenOut {
	g.Helper()
	return decode[fuse.OpenOut](g.ok(fuse.Opendir, node, body(fuse.OpenIn{})))
}

func (g *guest) create(name string, mode uint32) (node, handle uint64) {
	g.Helper()
	type created struct {
		Entry fuse.EntryOut
		Open  fuse.OpenOut
	}
	out := decode[created](g.ok(fuse.Create, root, body(fuse.CreateIn{Flags: unix.O_RDWR, Mode: mode}, name)))
	return out.Entry.Node, out.Open.Handle
}

func (g *guest) read(handle uint64) string {
	g.Helper()
	return string(g.ok(fuse.Read, 0, body(fuse.ReadIn{Handle: handle, Size: fuse.MaxData})))
}

func (g *guest) write(in fuse.WriteIn, data string) {
	g.Helper()
	in.Size = uint32(len(data))
	equal(g.T, "bytes written", decode[fuse.SizeOut](g.ok(fuse.Write, 0, append(body(in), data...))).Size, in.Size)
}

// list asks for one page of a folder.
func (g *guest) list(handle uint64, offset int64) (entries map[string]fuse.Direntplus, next int64) {
	g.Helper()
	entries = map[string]fuse.Direntplus{}
	data := g.ok(fuse.Readdirplus, 0, body(fuse.ReadIn{Handle: handle, Offset: offset, Size: 4096}))
	if len(data) > 4096 {
		g.Fatalf("%d bytes of entries", len(data))
	}
	for len(data) > 0 {
		e := decode[fuse.Direntplus](data)
		data = data[len(body(e)):]
		entries[string(data[:e.Namelen])], next = e, e.Next
		data = data[(e.Namelen+7)&^7:]
	}
	return entries, next
}
