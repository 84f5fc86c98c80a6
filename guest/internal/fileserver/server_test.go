package fileserver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

const root = fuse.RootID

func TestFraming(t *testing.T) {
	whole := encode(fuse.Getattr, 1, root, make([]byte, 16))
	for name, c := range map[string]struct {
		input []byte
		want  string
	}{
		"nothing":       {nil, ""},
		"whole":         {whole, ""},
		"half a header": {whole[:20], "unexpected EOF after 20 bytes"},
		"half a body":   {whole[:50], "unexpected EOF after 50 bytes"},
		"too short":     {body(fuse.InHeader{Len: 39}), "its length is 39"},
		"too long":      {body(fuse.InHeader{Len: 1<<32 - 1}), "its length is 4294967295"},
	} {
		ours, theirs := socketPair(t)
		g := guest{T: t}
		_, err := socket(ours).Write(c.input)
		g.must(err)
		g.must(unix.Shutdown(ours, unix.SHUT_WR))
		err = Serve(theirs, Config{Root: t.TempDir()})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestWroteFollowsTheLastChange(t *testing.T) {
	ours, theirs := socketPair(t)
	g := &guest{T: t, root: t.TempDir(), stream: socket(ours)}
	g.must(unix.SetNonblock(theirs, true))
	var seen []byte
	done := make(chan error)
	go func() {
		done <- Serve(theirs, Config{Root: g.root, Wrote: func() { seen, _ = os.ReadFile(filepath.Join(g.root, "f")) }})
	}()
	_, h := g.create("f", 0o644)
	for i := range 50 {
		g.write(fuse.WriteIn{Handle: h, Offset: int64(i)}, "x")
	}
	g.must(unix.Shutdown(ours, unix.SHUT_WR))
	g.must(<-done)
	equal(t, "bytes at the last call", len(seen), 50)
}

func TestOnlyChangesAreReported(t *testing.T) {
	changes := make(chan struct{}, 16)
	g := newGuest(t, "echo a > f", func(s *server) { s.changed = func() { changes <- struct{}{} } })
	f := g.lookup("f").Node
	g.read(g.open(f, unix.O_RDONLY).Handle)
	equal(t, "changes after reading", len(changes), 0)
	g.open(f, unix.O_WRONLY)
	equal(t, "changes after what may copy up", len(changes), 1)
}

func TestNegotiation(t *testing.T) {
	g := newGuest(t, "")
	g.refused(unix.EPROTO, fuse.Init, 0, body(fuse.InitIn{Major: 7, Minor: 30}))
	offer := fuse.InitIn{Major: 7, Minor: 40, Flags: ^uint32(fuse.CacheSymlinks)}
	equal(t, "features", decode[fuse.InitOut](g.ok(fuse.Init, 0, body(offer))).Flags, features&^fuse.CacheSymlinks)
	g.refused(unix.ENOSYS, 9999, root, nil)
}

func TestSomeRequestsHaveNoReply(t *testing.T) {
	g := newGuest(t, "touch f")
	h := g.open(g.lookup("f").Node, unix.O_RDONLY).Handle
	g.send(fuse.Interrupt, 0, body(uint64(1)))
	g.send(fuse.Forget, 99, nil)
	g.send(fuse.BatchForget, 0, body(fuse.BatchForgetIn{Count: 1<<32 - 1}))
	_, err := g.stream.Write(encode(fuse.Release, fuse.Answered, 0, body(fuse.ReleaseIn{Handle: h})))
	g.must(err)
	g.refused(unix.EBADF, fuse.Read, 0, body(fuse.ReadIn{Handle: h}))
}
