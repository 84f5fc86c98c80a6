package trust

import (
	"crypto/x509"
	"net/netip"
	"testing"
)

func TestNameConstraints(t *testing.T) {
	var a Authority
	trusts := func(root []byte, host string) bool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(root)
		leaf, err := a.Leaf(host)
		if err != nil {
			t.Fatal(err)
		}
		_, err = leaf.Leaf.Verify(x509.VerifyOptions{Roots: pool, DNSName: host})
		return err == nil
	}
	a.Permit([]string{"a.test", "_x.test"}, nil)
	first, _ := a.PEM()
	for host, want := range map[string]bool{"a.test": true, "x.a.test": true, "_x.test": true, "b.test": false, "192.0.2.1": false, "2001:db8::1": false} {
		if trusts(first, host) != want {
			t.Errorf("%s is not %v", host, want)
		}
	}
	a.Permit([]string{"b.test"}, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")})
	second, _ := a.PEM()
	if !trusts(second, "b.test") || !trusts(second, "192.0.2.1") || !trusts(first, "new.a.test") {
		t.Error("the wider authority does not take the place of the first")
	}
}
