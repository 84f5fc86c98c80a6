// Package trust holds a session's certificate authority and the machine's roots.
package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

const maxFile = 8 << 20

// bundles are where systems keep their roots.
var bundles = [...]string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Read returns the certificates of PEM files, and nothing else that lies in them, such as a key.
func Read(paths []string) ([]byte, error) {
	var all collection
	for _, path := range paths {
		if err := all.addFile(path); err != nil {
			return nil, fmt.Errorf("the egress root %s cannot be used: %w", path, err)
		}
	}
	if _, rest := pem.Decode(all.Bytes()); len(rest) < all.Len() && !x509.NewCertPool().AppendCertsFromPEM(all.Bytes()) {
		return nil, errors.New("the egress roots hold no certificate that can be read")
	}
	return all.Bytes(), nil
}

// Machine returns the system's roots, with those that SSL_CERT_FILE and SSL_CERT_DIR name.
func Machine(getenv func(string) string) ([]byte, error) {
	var all collection
	for _, path := range bundles {
		if all.addFile(path) == nil {
			break
		}
	}
	if path := getenv("SSL_CERT_FILE"); path != "" {
		if err := all.addFile(path); err != nil {
			return nil, fmt.Errorf("SSL_CERT_FILE cannot be used: %w", err)
		}
	}
	for _, dir := range filepath.SplitList(getenv("SSL_CERT_DIR")) {
		files, _ := os.ReadDir(dir) // As in OpenSSL, a folder may be missing or hold other things.
		for _, file := range files {
			_ = all.addFile(filepath.Join(dir, file.Name()))
		}
	}
	return all.Bytes(), nil
}

// A collection is PEM with each certificate once.
type collection struct {
	bytes.Buffer
	seen map[string]bool
}

func (c *collection) addFile(path string) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return fmt.Errorf("%s is not a regular file of at most 8 MiB", path)
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFile))
	if err != nil {
		return err
	}
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	err = fmt.Errorf("%s holds no certificate in PEM form; convert one in DER form with `openssl x509 -inform der`", path)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if err = nil; !c.seen[string(block.Bytes)] {
			c.seen[string(block.Bytes)] = true
			c.Write(encode(block.Bytes))
		}
	}
	return err
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
