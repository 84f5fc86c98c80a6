package fileserver

import (
	"io"

	"golang.org/x/sys/unix"
)

// A socket is a blocking descriptor, which spares each request Go's poller.
// Both directions report the loss of the other end as io.EOF.
type socket int

func (s socket) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(int(s), p)
		switch {
		case err == unix.EINTR:
		case n == 0 || err == unix.ECONNRESET:
			return 0, io.EOF
		default:
			return max(n, 0), err
		}
	}
}

func (s socket) Write(p []byte) (int, error) {
	sent := 0
	for sent < len(p) {
		n, err := unix.SendmsgN(int(s), p[sent:], nil, nil, unix.MSG_NOSIGNAL)
		switch err {
		case nil:
			sent += n
		case unix.EINTR:
		case unix.EPIPE, unix.ECONNRESET:
			return sent, io.EOF
		default:
			return sent, err
		}
	}
	return sent, nil
}
