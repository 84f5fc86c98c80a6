package dial

import (
	"errors"
	"net/netip"
	"testing"
)

func TestTheMachinesOwnAddressesAreKnown(t *testing.T) {
	own, other := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("203.0.113.7")
	if r := new(Resolver); !r.Own(own) || r.Own(other) {
		t.Errorf("the machine's addresses are taken to be %v", r.own)
	}
	blind := Resolver{Interfaces: func() ([]netip.Addr, error) { return nil, errors.New("no list") }}
	if !blind.Own(other) {
		t.Error("without a list, an address passed for another machine's")
	}
}
