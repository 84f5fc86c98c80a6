package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	maxLeaves = 512
	// skew allows for a guest's clock.
	skew     = 48 * time.Hour
	leafLife = 30 * 24 * time.Hour
	rootLife = 10 * 365 * 24 * time.Hour
)

// An Authority signs for the hosts that a session inspects. Its keys are made at
// first use and never leave memory. The zero value is ready.
type Authority struct {
	mu           sync.Mutex
	key, leafKey *ecdsa.PrivateKey
	subject      pkix.Name
	// domains and ranges are the name constraints. They only grow, and root is nil until it has them all.
	domains map[string]bool
	ranges  map[netip.Prefix]bool
	root    *x509.Certificate
	leaves  map[string]*tls.Certificate
}

// Permit widens the name constraints. The certificate may change, but its key and name do not.
func (a *Authority) Permit(domains []string, ranges []netip.Prefix) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.domains == nil {
		// An empty list would permit every name.
		a.domains, a.ranges = map[string]bool{"cordon.invalid": true}, map[netip.Prefix]bool{}
	}
	before := len(a.domains) + len(a.ranges)
	for _, domain := range domains {
		a.domains[domain] = true
	}
	for _, prefix := range ranges {
		a.ranges[prefix] = true
	}
	if len(a.domains)+len(a.ranges) > before {
		a.root = nil
	}
}

// PEM returns the authority's certificate.
func (a *Authority) PEM() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.makeRoot(); err != nil {
		return nil, err
	}
	return encode(a.root.Raw), nil
}

func (a *Authority) makeRoot() (err error) {
	if a.root != nil {
		return nil
	}
	if a.key == nil {
		if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return err
		}
		a.subject = pkix.Name{Organization: []string{"Cordon"}, CommonName: "Cordon session " + rand.Text()[:10]}
	}
	template := &x509.Certificate{
		Subject: a.subject, NotBefore: time.Now().Add(-skew), NotAfter: time.Now().Add(rootLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	for domain := range a.domains {
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, domain)
	}
	slices.Sort(template.PermittedDNSDomains)
	for prefix := range a.ranges {
		template.PermittedIPRanges = append(template.PermittedIPRanges, ipNet(prefix))
	}
	if len(a.ranges) == 0 {
		template.PermittedIPRanges = []*net.IPNet{ipNet(netip.PrefixFrom(netip.IPv4Unspecified(), 32))}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.root, err = x509.ParseCertificate(der)
	}
	return err
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

// Leaf returns a server's certificate for a name or an address.
func (a *Authority) Leaf(host string) (leaf *tls.Certificate, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > skew {
		return leaf, nil
	}
	if err := a.makeRoot(); err != nil {
		return nil, err
	}
	if a.leafKey == nil {
		if a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Cordon"}}, NotBefore: time.Now().Add(-skew), NotAfter: time.Now().Add(leafLife),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	leaf = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	if leaf.Leaf, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	if a.leaves == nil || len(a.leaves) >= maxLeaves {
		a.leaves = map[string]*tls.Certificate{}
	}
	a.leaves[host] = leaf
	return leaf, nil
}
