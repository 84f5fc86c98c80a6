package fleettest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/nats-io/nkeys"
)

// The ports are fixed, so that a server can come back. Each has a loopback address of its own, by chance.
const clientPort, routePort = 14222, 16222

// A Cluster is NATS servers with JetStream, which want TLS and one user's NKey.
type Cluster struct {
	Servers []*Process
	// Addresses are the servers', and URL names them all.
	Addresses []string
	URL       string
	// The files of the user's seed, and of the servers' certificate and its key.
	Credentials, Cert, Key string
	dir                    string
}

// natsServer is the program of the version in go.mod.
func natsServer() (string, error) {
	if built := os.Getenv("CORDON_TEST_NATS"); built != "" {
		return built, nil
	}
	out, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	if err != nil {
		return "", fmt.Errorf("build nats-server: %w", err)
	}
	return string(bytes.TrimSpace(out)), nil
}

// NewCluster returns once it has a leader. Close must follow.
func NewCluster(size int) (_ *Cluster, err error) {
	program, err := natsServer()
	if err != nil {
		return nil, err
	}
	c := new(Cluster)
	if c.dir, err = os.MkdirTemp("", "nats"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	var chance [2]byte
	_, _ = rand.Read(chance[:]) // It cannot fail.
	hosts := []net.IP{net.IPv4(127, 0, 0, 1)}
	var routes []string
	for i := range size {
		host := net.IPv4(127, chance[0]|1, chance[1], byte(i+1))
		hosts, routes = append(hosts, host), append(routes, fmt.Sprintf("nats://%s:%d", host, routePort))
		c.Addresses = append(c.Addresses, fmt.Sprintf("%s:%d", host, clientPort))
	}
	c.URL = "tls://" + strings.Join(c.Addresses, ",tls://")
	user, err := c.makeUser()
	if err = errors.Join(err, c.makeCertificate(hosts)); err != nil {
		return nil, err
	}
	for i, address := range c.Addresses {
		name := fmt.Sprint(c.dir, "/nats", i)
		config := fmt.Sprintf("server_name: n%d\nlisten: %q\njetstream {store_dir: %q, max_file_store: 1000TB}\ntls {cert_file: %q, key_file: %q, timeout: 10}\nauthorization {timeout: 10, users: [{nkey: %s}]}\n",
			i, address, name, c.Cert, c.Key, user)
		if size > 1 {
			// A client that is cut off must learn of no other way.
			config += fmt.Sprintf("cluster {name: tests, listen: \"%s:%d\", no_advertise: true, routes: [%s]}\n", hosts[i+1], routePort, strings.Join(routes, ", "))
		}
		p := &Process{args: []string{program, "-c", name + ".conf"}, log: name + ".log"}
		if err := errors.Join(os.WriteFile(name+".conf", []byte(config), 0o600), p.Start()); err != nil {
			return nil, err
		}
		c.Servers = append(c.Servers, p)
	}
	for _, p := range c.Servers {
		if _, err = p.Await("Server is ready"); err == nil && size > 1 {
			_, err = p.Await("metadata leader")
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Cluster) makeUser() (public string, _ error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return "", err
	}
	seed, err := pair.Seed()
	if c.Credentials = c.dir + "/user.nk"; err == nil {
		err = os.WriteFile(c.Credentials, seed, 0o600)
	}
	if err != nil {
		return "", err
	}
	return pair.PublicKey()
}

func (c *Cluster) makeCertificate(hosts []net.IP) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	self := &x509.Certificate{SerialNumber: big.NewInt(1), IPAddresses: hosts, NotAfter: time.Now().Add(24 * time.Hour)}
	cert, unsigned := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	c.Cert, c.Key = c.dir+"/cert.pem", c.dir+"/key.pem"
	return errors.Join(unsigned, err,
		os.WriteFile(c.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(c.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
}

// Close ends the servers, and removes their files.
func (c *Cluster) Close() error {
	for _, p := range c.Servers {
		p.Kill()
	}
	return os.RemoveAll(c.dir)
}
