package filerelay

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func socketPair(t *testing.T, kind int) (*os.File, int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	ours := os.NewFile(uintptr(fds[0]), "socket")
	t.Cleanup(func() { ours.Close() })
	return ours, fds[1]
}

// A rig puts a packet socket, which also keeps messages whole, in the place of /dev/fuse.
type rig struct {
	*testing.T
	kernel, server *os.File
	pids           []int
}

func newRig(t *testing.T) rig {
	kernel, device := socketPair(t, unix.SOCK_SEQPACKET)
	server, stream := socketPair(t, unix.SOCK_STREAM)
	defer unix.Close(stream)
	must(t, unix.SetNonblock(stream, true))
	pids, err := (&Relay{device}).start(stream)
	must(t, err)
	// Each child ends by itself when its source does.
	t.Cleanup(func() {
		kernel.Close()
		server.Close()
		for _, pid := range pids {
			_, err := unix.Wait4(pid, nil, 0, nil)
			must(t, err)
		}
	})
	return rig{t, kernel, server, pids}
}

func request(op fuse.Opcode, unique uint64, body []byte) []byte {
	return slices.Concat(fuse.Bytes(&fuse.InHeader{Len: uint32(fuse.InHeaderSize + len(body)), Opcode: op, Unique: unique}), body)
}

func reply(unique uint64, errno unix.Errno, body []byte) []byte {
	return slices.Concat(fuse.Bytes(&fuse.OutHeader{Len: uint32(fuse.OutHeaderSize + len(body)), Error: -int32(errno), Unique: unique}), body)
}

func (r rig) send(to *os.File, data []byte) {
	_, err := to.Write(data)
	must(r.T, err)
}

func (r rig) kernelGets(want []byte) {
	r.Helper()
	got := make([]byte, len(want)+1)
	n, err := r.kernel.Read(got)
	if must(r.T, err); !bytes.Equal(got[:n], want) {
		r.Fatalf("the kernel got %.64x, want %.64x", got[:n], want)
	}
}

func (r rig) serverGets(want []byte) {
	r.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(r.server, got)
	if must(r.T, err); !bytes.Equal(got, want) {
		r.Fatalf("the server got %.64x, want %.64x", got, want)
	}
}

func TestRepliesArriveWhole(t *testing.T) {
	r := newRig(t)
	replies := [][]byte{reply(1, 0, []byte("odd")), reply(2, unix.ENOENT, nil), reply(3, 0, bytes.Repeat([]byte("abc"), 20000))}
	for _, size := range []int{7, 4096, 1 << 20} {
		for piece := range slices.Chunk(slices.Concat(replies...), size) {
			r.send(r.server, piece)
		}
		for _, want := range replies {
			r.kernelGets(want)
		}
	}
}

func TestRepliesMayOutrunTheBuffer(t *testing.T) {
	r := newRig(t)
	one := reply(1, 0, bytes.Repeat([]byte("abcdefg"), 9001))
	many := 5 * fuse.MaxMessage / len(one)
	sent := make(chan error, 1)
	go func() {
		_, err := r.server.Write(bytes.Repeat(one, many))
		sent <- err
	}()
	for range many {
		r.kernelGets(one)
	}
	must(t, <-sent)
}

func TestKnownAnswersAreGivenAtOnce(t *testing.T) {
	r := newRig(t)
	xattr := func(op fuse.Opcode, name string) []byte {
		return request(op, 1, append(make([]byte, 8), name+"\x00"...))
	}
	r.send(r.kernel, xattr(fuse.Getxattr, "security.capability"))
	r.kernelGets(reply(1, unix.ENODATA, nil))
	r.send(r.kernel, xattr(fuse.Setxattr, "u"))
	r.kernelGets(reply(1, unix.EOPNOTSUPP, nil))
	r.send(r.kernel, request(fuse.Interrupt, 3, make([]byte, 8)))
	r.kernelGets(reply(3, unix.ENOSYS, nil))
	r.send(r.kernel, request(fuse.Ioctl, 2, make([]byte, 32)))
	r.kernelGets(reply(2, unix.ENOTTY, nil))
	for _, op := range []fuse.Opcode{fuse.Getxattr, fuse.Setxattr} {
		r.send(r.kernel, xattr(op, "user.a"))
		r.serverGets(xattr(op, "user.a"))
	}
	written := fuse.Bytes(&fuse.ReleaseIn{Flags: unix.O_WRONLY})
	r.send(r.kernel, request(fuse.Release, 4, written))
	r.kernelGets(reply(4, 0, nil))
	r.serverGets(request(fuse.Release, fuse.Answered, written))
}

func TestHeldRequestsGoWithTheNext(t *testing.T) {
	r := newRig(t)
	read, forget := fuse.Bytes(&fuse.ReleaseIn{Handle: 9}), request(fuse.Forget, 2, make([]byte, 8))
	r.send(r.kernel, forget)
	r.send(r.kernel, request(fuse.Release, 4, read))
	r.kernelGets(reply(4, 0, nil))
	if waiting, err := unix.IoctlGetInt(int(r.server.Fd()), unix.SIOCINQ); waiting != 0 || err != nil {
		t.Errorf("%d bytes were sent early: %v", waiting, err)
	}
	r.send(r.kernel, request(fuse.Getattr, 6, nil))
	r.serverGets(slices.Concat(forget, request(fuse.Release, fuse.Answered, read), request(fuse.Getattr, 6, nil)))

	many := maxHeld/len(forget) + 1
	for range many {
		r.send(r.kernel, forget)
	}
	r.serverGets(bytes.Repeat(forget, many))
}

func TestChildrenKeepTwoDescriptors(t *testing.T) {
	r := newRig(t)
	r.send(r.kernel, request(fuse.Getattr, 2, nil))
	r.serverGets(request(fuse.Getattr, 2, nil))
	r.send(r.server, reply(2, 0, nil))
	r.kernelGets(reply(2, 0, nil))
	for _, pid := range r.pids {
		if open, err := os.ReadDir("/proc/" + strconv.Itoa(pid) + "/fd"); len(open) != 2 {
			t.Errorf("a child holds %v: %v", open, err)
		}
	}
}

func TestBadFramingEndsAChild(t *testing.T) {
	r := newRig(t)
	r.send(r.server, fuse.Bytes(&fuse.OutHeader{Len: fuse.MaxMessage + 1}))
	must(t, unix.Waitid(unix.P_PID, r.pids[toGuest], new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
}
