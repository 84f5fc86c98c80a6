package wire

import (
	"cmp"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// maxRights is the kernel's limit on descriptors in one message.
const maxRights = 253

// SendFDs passes descriptors over a Unix socket, for a back end that shares
// the host's kernel. They travel beside the byte stream, not in it.
func SendFDs(socket int, fds []int) error {
	for {
		n := min(len(fds), maxRights)
		var rights []byte
		if n > 0 {
			rights = unix.UnixRights(fds[:n]...)
		}
		fds = fds[n:]
		more := byte(min(len(fds), 1))
		if err := unix.Sendmsg(socket, []byte{more}, rights, nil, unix.MSG_NOSIGNAL); err != nil || more == 0 {
			return err
		}
	}
}

// ReceiveFD is ReceiveFDs for exactly one.
func ReceiveFD(socket int) (int, error) {
	fds, err := ReceiveFDs(socket)
	if len(fds) == 1 {
		return fds[0], nil
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	return -1, cmp.Or(err, fmt.Errorf("%w: %d descriptors in place of one", ErrProtocol, len(fds)))
}

// ReceiveFDs waits for what one SendFDs sent.
func ReceiveFDs(socket int) (fds []int, err error) {
	defer func() {
		if err != nil {
			for _, fd := range fds {
				unix.Close(fd)
			}
			fds = nil
		}
	}()
	control := make([]byte, unix.CmsgSpace(4*maxRights))
	for more := []byte{1}; more[0] != 0; {
		n, size, flags, _, err := unix.Recvmsg(socket, more, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case err == unix.EINTR:
			continue
		case err != nil:
			return fds, err
		case n == 0:
			return fds, io.EOF
		}
		messages, err := unix.ParseSocketControlMessage(control[:size])
		if err != nil {
			return fds, err
		}
		for i := range messages {
			got, err := unix.ParseUnixRights(&messages[i])
			if err != nil {
				return fds, err
			}
			fds = append(fds, got...)
		}
		if flags&unix.MSG_CTRUNC != 0 {
			return fds, fmt.Errorf("descriptors were dropped: %w", unix.EMFILE)
		}
	}
	return fds, nil
}
