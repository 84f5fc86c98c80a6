package wire

import "net/netip"

// Nameserver is the sandbox's. Names get the addresses after it, in a block
// that is set aside for tests of equipment and is never routed.
var Nameserver = netip.AddrFrom4([4]byte{198, 18, 0, 1})

// Network is the part of Boot that sets up the sandbox's network.
type Network struct {
	// These are netlink requests. Without routes, nothing is captured.
	Loopback, Route4, Route6 []byte
	// Relay carries connections in frames. Otherwise their descriptors are passed.
	Relay bool
}

func (n *Network) fields(c *codec) {
	blob(c, &n.Loopback)
	blob(c, &n.Route4)
	blob(c, &n.Route6)
	flag(c, &n.Relay)
}

// Dial asks for a connection to a port of the sandbox's loopback. Connected answers it.
type Dial struct {
	// ID is not zero.
	ID   uint32
	Port uint16
}

func (*Dial) kind() kind { return kindDial }
func (m *Dial) fields(c *codec) {
	number(c, &m.ID)
	number(c, &m.Port)
}

// Connected hands the host a connection. Its descriptor was sent just before,
// unless the frame's stream is not 0: then that is a new relay's.
type Connected struct {
	// Dial is the ID that it answers, if any. With a Failure there is no connection.
	Dial    uint32
	Failure string
	// Otherwise a process made it. Owner is that of its Exec, if that is known.
	Host  string
	Port  uint16
	Owner uint64
}

func (*Connected) kind() kind { return kindConnected }
func (m *Connected) fields(c *codec) {
	number(c, &m.Dial)
	text(c, &m.Failure)
	text(c, &m.Host)
	number(c, &m.Port)
	number(c, &m.Owner)
}
