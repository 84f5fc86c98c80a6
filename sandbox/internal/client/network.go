package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

// maxHost is the longest name that DNS has.
const maxHost = 253

// A Network says what becomes of the connections that a guest hands over.
type Network struct {
	// Connect is that of sandbox.Spec.
	Connect func(sandbox.Connection)
	// Rights is the socket that brings their descriptors, unless they are relayed.
	Rights int
}

type network struct {
	Network
	relayed bool
	relays  *wire.Relays
	offline string
}

type dialed struct {
	conn sandbox.Conn
	err  error
}

// Offline is for sandbox.Info.
func (c *Client) Offline() string { return c.network.offline }

// Dial implements sandbox.Dialer.
func (c *Client) Dial(ctx context.Context, port int) (sandbox.Conn, error) {
	if port < 1 || port > 65535 {
		return nil, fmt.Errorf("%d is not a port", port)
	}
	answer := make(chan dialed, 1)
	c.mu.Lock()
	c.lastDial = max(c.lastDial+1, 1)
	id := c.lastDial
	c.dials[id] = answer
	c.mu.Unlock()
	go c.send(0, &wire.Dial{ID: id, Port: uint16(port)})
	var err error
	select {
	case d := <-answer:
		if d.err != nil {
			return nil, fmt.Errorf("reach port %d in the sandbox: %w", port, d.err)
		}
		return d.conn, nil
	case <-c.gone:
		err = c.cause
	case <-ctx.Done():
		err = ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.dials, id); len(answer) > 0 {
		discard((<-answer).conn)
	}
	return nil, err
}

// connected returns an error only for a guest that breaks the protocol.
func (c *Client) connected(stream uint32, m *wire.Connected) error {
	d := dialed{err: errors.New(Printable(m.Failure))}
	switch {
	case len(m.Host) > maxHost:
		return fmt.Errorf("%w: a name of %d bytes", wire.ErrProtocol, len(m.Host))
	case m.Failure != "":
	case c.network.relayed:
		d.conn, d.err = c.network.relay(stream)
	default:
		d.conn, d.err = receiveConn(c.network.Rights)
	}
	switch {
	case errors.Is(d.err, wire.ErrProtocol):
		return d.err
	case d.err != nil && c.network.relayed && m.Failure == "":
		defer c.deadline().Stop()
		c.send(stream, &wire.Kill{})
	}
	if m.Dial == 0 && d.err == nil && c.network.Connect != nil {
		c.network.Connect(sandbox.Connection{Conn: d.conn, Host: Printable(m.Host), Port: int(m.Port), Owner: m.Owner})
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer := c.dials[m.Dial]; answer != nil {
		delete(c.dials, m.Dial)
		answer <- d
	} else {
		discard(d.conn)
	}
	return nil
}

func discard(conn sandbox.Conn) {
	if conn != nil {
		conn.Close()
	}
}

// receiveConn never waits: the descriptor was sent before its message.
func receiveConn(rights int) (sandbox.Conn, error) {
	// The kernel closes whatever else came with it.
	control := make([]byte, unix.CmsgLen(4))
	_, size, flags, _, err := unix.Recvmsg(rights, make([]byte, 1), control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	messages, _ := unix.ParseSocketControlMessage(control[:size]) // Then there are none.
	if err == nil && len(messages) == 0 && flags&unix.MSG_CTRUNC != 0 {
		return nil, unix.EMFILE
	}
	if len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			conn, err := fileConn(fds[0])
			if tcp, ok := conn.(*net.TCPConn); ok {
				return tcp, nil
			} else if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
				return nil, err
			} else if err == nil {
				conn.Close()
			}
		}
	}
	return nil, fmt.Errorf("%w: a connection came without a TCP socket", wire.ErrProtocol)
}

func fileConn(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "connection")
	defer file.Close()
	return net.FileConn(file)
}

func (n *network) relay(stream uint32) (sandbox.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	near, err := fileConn(pair[0])
	if err != nil {
		unix.Close(pair[1])
		return nil, err
	}
	relay, start, err := n.relays.Add(stream, pair[1], wire.MaxRelays)
	if err != nil {
		near.Close()
		return nil, err
	}
	start()
	return &relayedConn{Conn: near, relay: relay}, nil
}

// A relayedConn is a Unix socket that passes resets on as TCP does.
type relayedConn struct {
	net.Conn
	relay *wire.Relay
}

func (c *relayedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) && c.relay.Reset.Load() {
		err = unix.ECONNRESET
	}
	return n, err
}

func (c *relayedConn) CloseWrite() error {
	return c.Conn.(*net.UnixConn).CloseWrite()
}

func (c *relayedConn) SetLinger(seconds int) error {
	if seconds == 0 {
		c.relay.Reset.Store(true)
	}
	return nil
}
