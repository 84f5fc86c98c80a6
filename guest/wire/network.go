package wire

// Network is the part of Boot that sets up the sandbox's network.
type Network struct {
	// Netlink holds route requests, sent in order.
	Netlink [][]byte
}

func (n *Network) fields(c *codec) { list(c, &n.Netlink, blob) }
