package capture

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// The libraries for netlink import net, which the agent does without.

var native = binary.NativeEndian

func message(kind, flags uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	head := native.AppendUint32(nil, uint32(unix.SizeofNlMsghdr+len(body)))
	head = native.AppendUint16(native.AppendUint16(head, kind), unix.NLM_F_REQUEST|flags)
	return slices.Concat(head, make([]byte, 8), body)
}

func attribute(kind uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	head := native.AppendUint16(native.AppendUint16(nil, uint16(unix.SizeofNlAttr+len(body))), kind)
	return slices.Concat(head, body, make([]byte, -len(body)&3))
}

func nested(kind uint16, parts ...[]byte) []byte { return attribute(kind|unix.NLA_F_NESTED, parts...) }
func text(kind uint16, s string) []byte          { return attribute(kind, []byte(s+"\x00")) }
func number(kind uint16, n uint32) []byte {
	return attribute(kind, binary.BigEndian.AppendUint32(nil, n))
}

// ask returns the body of the first answer, which the kernel has queued by the time that the write returns.
func ask(fd int, request []byte) ([]byte, error) {
	if _, err := unix.Write(fd, request); err != nil {
		return nil, err
	}
	reply := make([]byte, 512)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT)
	if err != nil {
		return nil, err
	}
	if n < unix.SizeofNlMsghdr+4 {
		return nil, unix.EBADMSG
	}
	body := reply[unix.SizeofNlMsghdr:n]
	if code := int32(native.Uint32(body)); native.Uint16(reply[4:]) == unix.NLMSG_ERROR && code != 0 {
		return nil, unix.Errno(-code)
	}
	return body, nil
}
