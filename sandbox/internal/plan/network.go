package plan

import (
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// loopback is the index of a namespace's only device.
const loopback = 1

// Network completes a plan. Its requests are built here because the agent does
// without the libraries for them.
func Network(boot *wire.Boot, capture bool) {
	link := nl.NewIfInfomsg(unix.AF_UNSPEC)
	link.Index, link.Change, link.Flags = loopback, unix.IFF_UP, unix.IFF_UP
	request := nl.NewNetlinkRequest(unix.RTM_NEWLINK, unix.NLM_F_ACK)
	request.AddData(link)
	if boot.Network.Loopback = request.Serialize(); capture {
		// Loopback takes in whatever IPv4 sends it. A local route would also let programs bind any address.
		boot.Network.Route4 = defaultRoute(unix.AF_INET, unix.RTN_UNICAST, nl.NewRtAttr(unix.RTA_PREFSRC, []byte{127, 0, 0, 1}))
		boot.Network.Route6 = defaultRoute(unix.AF_INET6, unix.RTN_LOCAL)
	}
}

func defaultRoute(family, kind uint8, attributes ...*nl.RtAttr) []byte {
	route := nl.NewRtMsg()
	route.Family, route.Type = family, kind
	request := nl.NewNetlinkRequest(unix.RTM_NEWROUTE, unix.NLM_F_CREATE|unix.NLM_F_EXCL|unix.NLM_F_ACK)
	request.AddData(route)
	for _, attribute := range append(attributes, nl.NewRtAttr(unix.RTA_OIF, nl.Uint32Attr(loopback))) {
		request.AddData(attribute)
	}
	return request.Serialize()
}
