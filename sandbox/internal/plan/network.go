package plan

import (
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// Network completes a plan, once its layers are final.
func Network(boot *wire.Boot, _ bool) { boot.Network.Netlink = [][]byte{loopbackUp()} }

// loopbackUp is the netlink request that switches on a namespace's only device.
// It is built here because the agent does without the libraries for it.
func loopbackUp() []byte {
	const loopback = 1
	link := nl.NewIfInfomsg(unix.AF_UNSPEC)
	link.Index, link.Change, link.Flags = loopback, unix.IFF_UP, unix.IFF_UP
	request := nl.NewNetlinkRequest(unix.RTM_NEWLINK, unix.NLM_F_ACK)
	request.AddData(link)
	return request.Serialize()
}
