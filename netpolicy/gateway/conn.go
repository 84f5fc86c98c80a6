package gateway

import "net"

// An owned connection closes with its link at the latest.
type owned struct {
	net.Conn
	disown func() bool
}

func (c *owned) Close() error {
	c.disown()
	return c.Conn.Close()
}

func (c *owned) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

// A replayed connection begins with bytes that were read from it before.
type replayed struct {
	net.Conn
	unread []byte
}

func (c *replayed) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *replayed) CloseWrite() error {
	closeWrite(c.Conn)
	return nil
}

// A metered connection is the client's as an HTTP server sees it. It counts bytes, and to close it ends the link.
type metered struct {
	replayed
	link *link
}

func (c *metered) Read(p []byte) (int, error) {
	n, err := c.replayed.Read(p)
	if n > 0 && c.link.countSent(n) != nil {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *metered) Write(p []byte) (int, error) {
	if err := c.link.countReceived(len(p)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *metered) Close() error {
	c.link.end(ending{orderly: true})
	return nil
}

// A oneConn is a listener that has one connection to give.
type oneConn struct{ conn net.Conn }

func (o *oneConn) Accept() (net.Conn, error) {
	c := o.conn
	if o.conn = nil; c == nil {
		return nil, net.ErrClosed
	}
	return c, nil
}

func (*oneConn) Close() error { return nil }

func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }
