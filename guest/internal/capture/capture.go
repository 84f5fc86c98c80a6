// Package capture catches the connections that leave a sandbox, for the host to decide on.
package capture

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// Open sets the network up. The agent must still have its capabilities.
func Open(plan *wire.Network) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	reply := make([]byte, 4096)
	for _, request := range plan.Netlink {
		if _, err := unix.Write(fd, request); err != nil {
			return err
		}
		n, err := unix.Read(fd, reply)
		if err != nil {
			return err
		}
		if n < unix.SizeofNlMsghdr+4 {
			return unix.EBADMSG
		}
		if code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])); code != 0 {
			return unix.Errno(-code)
		}
	}
	return nil
}
