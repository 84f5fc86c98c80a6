package firecracker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// answering returns a guest that answers each CONNECT in turn, and the last way from then on.
func answering(t *testing.T, answers ...func() string) func(net.Conn) {
	return func(conn net.Conn) {
		if line, err := bufio.NewReader(conn).ReadString('\n'); err == nil {
			equal(t, "request", line, "CONNECT 1024\n")
			fmt.Fprint(conn, answers[0]())
			answers = answers[min(1, len(answers)-1):]
		}
	}
}

func says(words string) func() string { return func() string { return words } }

func TestConnect(t *testing.T) {
	f := newFake(t)
	f.guest = answering(t, says(""), says(""), says("OK 1073741824\nhello"))
	ctx, cancel := context.WithCancel(t.Context())
	socket, err := f.mustStart(config(t)).Connect(ctx, 1024)
	cancel()
	must(t, err)
	defer socket.Close()
	flags, err := unix.FcntlInt(socket.Fd(), unix.F_GETFL, 0)
	must(t, err)
	equal(t, "non-blocking", flags&unix.O_NONBLOCK != 0, true)
	rest, err := io.ReadAll(socket)
	must(t, err)
	equal(t, "what follows OK", string(rest), "hello")
}

func TestConnectGarbage(t *testing.T) {
	f := newFake(t)
	f.guest = answering(t, says("\x1b[2J and so on, without end"))
	_, err := f.mustStart(config(t)).Connect(t.Context(), 1024)
	wantError(t, err, "port 1024", "in place of OK")
}

func TestConnectEndsWithTheMonitor(t *testing.T) {
	f := newFake(t)
	f.guest = answering(t, says(""), func() string { f.exit(1); return "" })
	_, err := f.mustStart(config(t)).Connect(t.Context(), 1024)
	wantError(t, err, "ended with status 1")
}

func TestConnectEndsWithTheContext(t *testing.T) {
	f := newFake(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.guest = answering(t, func() string { cancel(); <-f.ended; return "" })
	if _, err := f.mustStart(config(t)).Connect(ctx, 1024); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConnectFollowsNoLink(t *testing.T) {
	f := newFake(t)
	f.guest = answering(t, says("OK 1\n"))
	m := f.mustStart(config(t))
	path := f.host(vmm.WorkDir + "/" + vsockSocket)
	must(t, os.Rename(path, path+".real"))
	must(t, os.Symlink(vsockSocket+".real", path))
	_, err := m.Connect(t.Context(), 1024)
	wantError(t, err, "wrong kind of file")
}
