package machine

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// ports are the ways to the host, before it has connected.
type ports struct {
	agent, files int
	// connect returns a port's stream.
	connect func(port int) (int, error)
}

func openPorts(channel string) (p ports, err error) {
	var open func(number uint32) (int, error)
	switch channel {
	case "vsock":
		open, p.connect = listen, accept
	case "serial":
		// A write to one waits for the host.
		open, p.connect = openSerial, func(port int) (int, error) { return port, nil }
	default:
		return p, fmt.Errorf("cordon_channel is %q, and must be vsock or serial", channel)
	}
	if p.agent, err = open(wire.AgentPort); err == nil {
		p.files, err = open(wire.FilesPort)
	}
	return p, err
}

func listen(number uint32) (int, error) {
	fd, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("the guest kernel needs virtio-vsock: %w", err)
	}
	return fd, errors.Join(unix.Bind(fd, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: number}), unix.Listen(fd, 1))
}

// accept takes the only connection that a port will ever have.
func accept(port int) (int, error) {
	defer unix.Close(port)
	for {
		if fd, _, err := unix.Accept4(port, unix.SOCK_CLOEXEC); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func openSerial(number uint32) (fd int, err error) {
	const class = "/sys/class/virtio-ports/"
	want := "cordon." + strconv.Itoa(int(number))
	found := eventually(func() bool {
		entries, _ := os.ReadDir(class) // The ports and their names come one by one.
		for _, entry := range entries {
			if name, _ := os.ReadFile(class + entry.Name() + "/name"); strings.TrimSpace(string(name)) == want {
				fd, err = unix.Open("/dev/"+entry.Name(), unix.O_RDWR|unix.O_CLOEXEC, 0)
				return true
			}
		}
		return false
	})
	if !found {
		return -1, errors.New("the guest kernel found no port: it needs ACPI, virtio-mmio and virtio-console")
	}
	return fd, err
}
