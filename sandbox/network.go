package sandbox

import (
	"context"
	"net"
)

// A Connection is one that a process has made to the outside. All of it is the
// guest's word.
type Connection struct {
	Conn Conn
	// Host is the name that the process looked up, or else the address that it dialled.
	Host string
	Port int
	// Owner is that of the Command whose process it was, or zero if that is not known.
	Owner uint64
}

// A Conn is the host's end of a TCP connection with a process in a sandbox. It
// is a *net.TCPConn where the tier allows.
type Conn interface {
	net.Conn
	CloseWrite() error
	// SetLinger(0) makes Close reset the connection.
	SetLinger(seconds int) error
}

// A Dialer is a Sandbox in which servers can run.
type Dialer interface {
	// Dial connects to a port of the sandbox's own loopback.
	Dial(ctx context.Context, port int) (Conn, error)
}
