package sniff

import (
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

const (
	recordAlert     = 21
	recordHandshake = 22
	clientHello     = 1
	extensionName   = 0
	extensionALPN   = 16
)

// A Hello is what a TLS client says in the clear. With Encrypted Client Hello,
// which cannot be told from its decoy, that is the outer name.
type Hello struct {
	// Name is empty if there is no SNI.
	Name      string
	Protocols []string
}

var errHello = fmt.Errorf("%w TLS ClientHello, or one of more than %d bytes", ErrMalformed, MaxHead)

// ReadHello reads the records that hold a ClientHello, and returns their length, or zero if b has only a part.
func ReadHello(b []byte) (hello Hello, n int, err error) {
	var message []byte
	for len(b)-n >= 5 {
		size := int(b[n+3])<<8 | int(b[n+4])
		if b[n] != recordHandshake || size == 0 || n+5+size > MaxHead {
			return Hello{}, 0, errHello
		}
		if len(b) < n+5+size {
			break
		}
		message = append(message, b[n+5:n+5+size]...)
		n += 5 + size
		if message[0] != clientHello {
			return Hello{}, 0, errHello
		}
		var body cryptobyte.String
		if s := cryptobyte.String(message[1:]); s.ReadUint24LengthPrefixed(&body) {
			if !hello.parse(body) {
				return Hello{}, 0, errHello
			}
			return hello, n, nil
		}
	}
	return Hello{}, 0, nil
}

func (h *Hello) parse(s cryptobyte.String) bool {
	var session, suites, compression, extensions cryptobyte.String
	if !s.Skip(2+32) || !s.ReadUint8LengthPrefixed(&session) || !s.ReadUint16LengthPrefixed(&suites) || !s.ReadUint8LengthPrefixed(&compression) {
		return false
	}
	if !s.Empty() && (!s.ReadUint16LengthPrefixed(&extensions) || !s.Empty()) {
		return false
	}
	for !extensions.Empty() {
		var kind uint16
		var data, list, item cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&data) {
			return false
		}
		if kind != extensionName && kind != extensionALPN {
			continue
		}
		if !data.ReadUint16LengthPrefixed(&list) || !data.Empty() {
			return false
		}
		if kind == extensionName { // Of two names, the server might take the other.
			if h.Name != "" || !list.Skip(1) || !list.ReadUint16LengthPrefixed(&item) || item.Empty() || !list.Empty() {
				return false
			}
			h.Name = string(item)
		}
		for !list.Empty() {
			if !list.ReadUint8LengthPrefixed(&item) {
				return false
			}
			h.Protocols = append(h.Protocols, string(item))
		}
	}
	return true
}
