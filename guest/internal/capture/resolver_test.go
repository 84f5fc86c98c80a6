package capture

import (
	"net/netip"
	"strconv"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestAnAddressStandsForOneNameAtATime(t *testing.T) {
	n := names{indexes: map[string]uint32{}}
	block, first := netip.MustParsePrefix("198.18.0.0/15"), netip.AddrFrom4(n.address("first.test"))
	for i := range maxNames {
		if n.host(first) != "first.test" {
			t.Fatalf("the first name was lost after %d more", i)
		}
		name := strconv.Itoa(i) + ".test"
		if address := netip.AddrFrom4(n.address(name)); !block.Contains(address) || n.host(address) != name {
			t.Fatalf("%s has %s, which stands for %s", name, address, n.host(address))
		}
	}
	if again := netip.AddrFrom4(n.address("first.test")); again == first || n.host(again) != "first.test" || len(n.indexes) != maxNames {
		t.Errorf("the first name now has %s, among %d", again, len(n.indexes))
	}
}

func FuzzAnswer(f *testing.F) {
	for name, kind := range map[string]dnsmessage.Type{"a.test.": dnsmessage.TypeA, "2.0.18.198.in-addr.arpa.": dnsmessage.TypePTR, ".": dnsmessage.TypeNS} {
		query, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}).Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(query)
		f.Add(query[:len(query)-3])
	}
	r := &resolver{names: names{indexes: map[string]uint32{}}}
	f.Fuzz(func(t *testing.T, query []byte) {
		var reply dnsmessage.Message
		// A reply that is too long for UDP would need truncating.
		if answer := r.answer(query); answer != nil && (reply.Unpack(answer) != nil || !reply.Response || len(answer) > 512) {
			t.Errorf("%q was answered with %q", query, answer)
		}
	})
}
