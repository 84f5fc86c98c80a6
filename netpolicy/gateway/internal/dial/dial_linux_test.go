package dial

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A socket that is bound before it connects keeps its port from every other host, for a minute after it closes too.
func TestConnectionsToTwoServersShareALocalPort(t *testing.T) {
	if os.Getenv("CORDON_TEST_OWN_NETWORK") == "" {
		again := exec.Command("/proc/self/exe", "-test.run", t.Name())
		again.Env = []string{"CORDON_TEST_OWN_NETWORK=1"}
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		}
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	fd, errSocket := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	if err := errors.Join(errSocket, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback),
		os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("40000 40000"), 0)); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{"127.0.0.1:2001", "127.0.0.1:2002"} {
		server, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		conn, err := TCP(t.Context(), server.Addr().(*net.TCPAddr).AddrPort())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = conn.Close(), server.Close() })
	}
}
