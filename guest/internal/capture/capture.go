// Package capture catches the connections that leave a sandbox, for the host to decide on.
//
// The sandbox has no device but loopback, and its default routes lead there.
// An nftables tproxy rule hands each TCP packet for another address to one
// listening socket, without changing it: programs see the peer that they asked
// for, and their own servers keep their ports. DNS queries are caught likewise,
// and every name gets an address of its own, by which a connection tells its name.
package capture

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// Where packets are sent. Nobody has been assigned the port.
var (
	trap4 = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 255, 255, 254}), 4)
	trap6 = netip.AddrPortFrom(netip.IPv6Loopback(), 4)
)

// A Capture holds the sockets that the rules lead to.
type Capture struct {
	listeners []*os.File
	resolver  *resolver

	// mu is held from accepting a connection until it has been delivered.
	mu      sync.Mutex
	deliver func(Connection)
}

// Prepare sets the trap, which has no effect until there are routes. The agent
// must still have its capabilities.
func Prepare() (*Capture, error) {
	c := new(Capture)
	listener, err := listen(trap4, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	c.listeners = append(c.listeners, listener)
	// A host may do without IPv6.
	if listener, err := listen(trap6, unix.SOCK_STREAM); err == nil {
		c.listeners = append(c.listeners, listener)
	}
	if c.resolver, err = newResolver(); err == nil {
		err = installRules()
	}
	if err != nil {
		for _, listener := range c.listeners {
			listener.Close()
		}
		return nil, err
	}
	return c, nil
}

func listen(at netip.AddrPort, kind int) (*os.File, error) {
	family, level, option := unix.AF_INET, unix.SOL_IP, unix.IP_TRANSPARENT
	if at.Addr().Is6() {
		family, level, option = unix.AF_INET6, unix.SOL_IPV6, unix.IPV6_TRANSPARENT
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("make a socket: %w", err)
	}
	err = errors.Join(unix.SetsockoptInt(fd, level, option, 1), unix.Bind(fd, sockaddr(at)))
	if kind == unix.SOCK_STREAM {
		err = errors.Join(err, unix.Listen(fd, backlog))
	} else {
		err = errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_RECVORIGDSTADDR, 1))
	}
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("open a transparent socket: %w", err)
	}
	return os.NewFile(uintptr(fd), "trap"), nil
}

// Connect brings loopback up and, unless c is nil, routes everything else to the trap.
func (c *Capture) Connect(plan *wire.Network) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err := ask(fd, plan.Loopback); err != nil || c == nil {
		return err
	}
	if _, err := ask(fd, plan.Route4); err != nil {
		return err
	}
	if len(c.listeners) > 1 {
		_, _ = ask(fd, plan.Route6) // IPv6 may be switched off for the device.
	}
	return nil
}

func sockaddr(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

func addrPort(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port))
	}
	return netip.AddrPort{}
}
