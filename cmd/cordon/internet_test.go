package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
)

// names are all pinned to loopback, so that no test ever looks one up.
var names = []string{
	"api.test", "git.test", "plain.test", "reg.test", "cdn.test", "granted.test", "ask.test", "no.test",
	"a.test", "x.a.test", "x.y.a.test", "xa.test",
}

// An internet is one site on loopback, over HTTP and HTTPS, under all those names.
type internet struct {
	*http.ServeMux
	u           *user
	http, https int

	mu sync.Mutex
	// seen holds "HOST PATH AUTHORIZATION" for each request.
	seen []string
}

// newInternet leaves its authority in the workspace as upstream.pem.
func newInternet(u *user) *internet {
	n := &internet{ServeMux: http.NewServeMux(), u: u}
	n.HandleFunc("/hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello from outside") })
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := strings.Cut(r.Host, ":")
		n.mu.Lock()
		n.seen = append(n.seen, strings.TrimSpace(host+" "+r.URL.Path+" "+r.Header.Get("Authorization")))
		n.mu.Unlock()
		n.ServeHTTP(w, r)
	})
	plain, secure := httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{n.certificate()}, NextProtos: []string{"h2", "http/1.1"}}
	secure.StartTLS()
	u.Cleanup(plain.Close)
	u.Cleanup(secure.Close)
	n.http, n.https = portOf(plain.Listener), portOf(secure.Listener)
	return n
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

func (n *internet) certificate() tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	n.u.must(err)
	from, to := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Upstream authority"}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	n.u.must(err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	n.u.write(map[string]string{"upstream.pem": text, "../upstream.pem": text})
	leaf := &x509.Certificate{SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: "Upstream"}, NotBefore: from, NotAfter: to, DNSNames: names}
	der, err = x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), key)
	n.u.must(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// fill puts the ports in the place of HTTP and HTTPS after a colon.
func (n *internet) fill(text string) string {
	return strings.NewReplacer(":HTTPS", fmt.Sprint(":", n.https), ":HTTP", fmt.Sprint(":", n.http)).Replace(text)
}

func (n *internet) bash(command string) string { return bash(n.fill(command)) }

// policy writes the user's own, whose text continues the egress section.
func (n *internet) policy(text string) {
	n.u.policy("egress:\n  roots: [" + n.u.home + "/upstream.pem]\n  hosts: {" + strings.Join(names, ": 127.0.0.1, ") + ": 127.0.0.1}\n" + n.fill(text))
}

func (n *internet) requests(prefix string) (count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, line := range n.seen {
		if strings.HasPrefix(line, prefix) {
			count++
		}
	}
	return count
}

// connections returns the audit log's records of a host.
func (u *user) connections(host string) (found []audit.Record) {
	u.Helper()
	for line := range strings.Lines(u.ok("cordon audit ls --kind connection --json -n 1000")) {
		var record audit.Record
		if u.must(json.Unmarshal([]byte(line), &record)); record.Connection.Host == host {
			found = append(found, record)
		}
	}
	return found
}

// inEachLinuxTier gives a test the flags that choose a tier with the host's programs.
func inEachLinuxTier(t *testing.T, test func(u *user, tier string), needs ...string) {
	t.Run("namespace", func(t *testing.T) { test(newUser(t, needs...), "") })
	t.Run("container", func(t *testing.T) { test(newContainerUser(t, needs...), inContainer) })
	t.Run("microvm", func(t *testing.T) { test(newVMUser(t, needs...), inVM+"--image host ") })
}
