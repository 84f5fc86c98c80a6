package capture

import (
	"encoding/binary"
	"net/netip"
	"sync"

	"github.com/cordon-run/cordon/guest/wire"
)

// maxNames fills the block that wire.Nameserver begins. The oldest name then
// gives up its address, long after its answer has expired.
const maxNames = 1<<17 - 3

// names gives each name an address.
type names struct {
	mu      sync.Mutex
	byIndex []string
	indexes map[string]uint32
	given   uint64
}

func firstAddress() uint32 { return binary.BigEndian.Uint32(wire.Nameserver.AsSlice()) + 1 }

func (n *names) address(name string) (address [4]byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	index, known := n.indexes[name]
	if !known {
		if index = uint32(n.given % maxNames); int(index) == len(n.byIndex) {
			n.byIndex = append(n.byIndex, "")
		}
		delete(n.indexes, n.byIndex[index])
		n.byIndex[index], n.indexes[name] = name, index
		n.given++
	}
	binary.BigEndian.PutUint32(address[:], firstAddress()+index)
	return address
}

func (n *names) name(address netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if address.Is4() {
		if index := binary.BigEndian.Uint32(address.AsSlice()) - firstAddress(); index < uint32(len(n.byIndex)) {
			return n.byIndex[index], true
		}
	}
	return "", false
}

func (n *names) host(address netip.Addr) string {
	if name, ok := n.name(address); ok {
		return name
	}
	return address.String()
}
