// Package sniff finds the host that a client names in TLS or HTTP, without changing a byte.
package sniff

import (
	"bytes"
	"errors"
)

// MaxHead bounds a ClientHello, and a request's line and headers.
const MaxHead = 64 << 10

// A Protocol is what a client's first bytes look like.
type Protocol int

// Undecided means that more bytes are needed to tell. HTTP2 is without TLS.
const (
	Undecided Protocol = iota
	Other
	TLS
	HTTP1
	HTTP2
)

const preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// Detect tells the protocol from the first bytes. It takes for HTTP whatever a lenient server would.
func Detect(b []byte) Protocol {
	if len(b) > 0 && (b[0] == recordHandshake || b[0] == recordAlert) {
		switch {
		case len(b) > 1 && b[1] != 3, len(b) > 2 && b[2] > 4:
			return Other
		case len(b) > 2:
			return TLS
		}
		return Undecided
	}
	line, _, whole := bytes.Cut(bytes.TrimLeft(b, " \t\r\n"), []byte("\n"))
	method, rest := line, []byte(nil)
	if i := bytes.IndexAny(line, " \t"); i >= 0 {
		method, rest = line[:i], bytes.TrimSpace(line[i:])
	}
	version := rest[bytes.LastIndexAny(rest, " \t")+1:]
	switch {
	case !isToken(method):
		return Other
	case !whole && len(b) <= MaxHead:
		return Undecided
	case !whole && (bytes.HasPrefix(rest, []byte("/")) || bytes.Contains(rest, []byte("://"))):
		return HTTP1 // And too long.
	case bytes.HasPrefix(b, []byte("PRI * HTTP/2.0\r\n")):
		return HTTP2
	case len(version) < len(rest) && len(version) >= 5 && bytes.EqualFold(version[:5], []byte("HTTP/")):
		return HTTP1
	}
	return Other
}

func isToken(b []byte) bool {
	for _, c := range b {
		if c <= ' ' || c >= 0x7f || bytes.IndexByte([]byte(`"(),/:;<=>?@[\]{}`), c) >= 0 {
			return false
		}
	}
	return true
}

// A Claim is a host that a client has named.
type Claim struct {
	Protocol Protocol
	// Host may have a port.
	Host string
	// Request is the method and path, if there is one.
	Request string
}

// ErrMalformed is wrapped by errors about what the client sent.
var ErrMalformed = errors.New("malformed")
