package e2b

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor/api"
)

const maxDestinations = 1000

// A network is a client's settings. Its destinations are addresses, ranges and names, on every port.
type network struct {
	AllowOut []string `json:"allowOut,omitempty"`
	DenyOut  []string `json:"denyOut,omitempty"`
	Internet *bool    `json:"allow_internet_access,omitempty"`
}

func isEverything(destination string) bool {
	prefix, err := netip.ParsePrefix(destination)
	return err == nil && prefix.Bits() == 0
}

// liftsDenials is for the range that the SDKs call all traffic. IPv6's says nothing of IPv4.
func liftsDenials(allowed string) bool {
	return isEverything(allowed) && !strings.Contains(allowed, ":")
}

// narrowing returns the settings as a layer within the server's policy, and as they are kept.
func (n network) narrowing() (_ *netpolicy.Policy, kept json.RawMessage, err error) {
	if count := len(n.AllowOut) + len(n.DenyOut); count > maxDestinations {
		return nil, nil, service.Refuse(api.Invalid, "the network settings have %d destinations, and may have %d", count, maxDestinations)
	}
	allowed, err := entries("allowOut", n.AllowOut)
	if err != nil {
		return nil, nil, err
	}
	denied, err := entries("denyOut", n.DenyOut)
	if err != nil {
		return nil, nil, err
	}
	kept, err = json.Marshal(n)
	switch closed := n.Internet != nil && !*n.Internet || slices.ContainsFunc(n.DenyOut, isEverything); {
	case slices.ContainsFunc(n.AllowOut, liftsDenials):
	case closed:
		return &netpolicy.Policy{Allow: allowed}, kept, err
	case len(denied) > 0:
		// What is on both lists is allowed. An allowed part of a denied range stays denied.
		denied = slices.DeleteFunc(denied, func(entry string) bool { return slices.Contains(allowed, entry) })
		return &netpolicy.Policy{Mode: netpolicy.Report, Deny: denied}, kept, err
	}
	return nil, kept, err
}

func entries(list string, destinations []string) (all []string, err error) {
	for _, destination := range destinations {
		if isEverything(destination) {
			continue
		}
		host := destination
		if strings.Count(host, ":") > 1 {
			host = "[" + host + "]"
		}
		entry, err := netpolicy.CanonicalEntry(host + ":*")
		if err != nil {
			return nil, service.Refuse(api.Invalid, "%s has %.200q, which is no address, range or domain: %v", list, destination, err)
		}
		all = append(all, entry)
	}
	return all, nil
}

func (f *front) setNetwork(r *http.Request, c service.Caller, id string) error {
	var in network
	if err := readBody(r, &in, "allowOut", "denyOut", "allow_internet_access"); err != nil {
		return err
	}
	egress, kept, err := in.narrowing()
	if err != nil {
		return err
	}
	return f.svc.SetEgress(r.Context(), c, id, egress, kept)
}
