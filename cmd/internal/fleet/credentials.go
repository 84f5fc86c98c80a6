package fleet

import (
	"bytes"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
)

func credentials(file string) (nats.Option, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(text, []byte("USER JWT")) {
		return nats.UserCredentials(file), nil
	}
	option, err := nats.NkeyOptionFromSeed(file)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a credentials file nor a user's NKey seed: %w", file, err)
	}
	return option, nil
}

// checkPrivacy refuses to send tokens, commands and files to another machine in the clear.
func checkPrivacy(o Options) error {
	if o.InProcess != nil || o.CA != "" || o.Cert != "" {
		return nil
	}
	for one := range strings.SplitSeq(o.URL, ",") {
		if one = strings.TrimSpace(one); !strings.Contains(one, "://") {
			one = "nats://" + one
		}
		u, err := url.Parse(one)
		if err != nil {
			return err
		}
		if u.Scheme != "tls" && u.Scheme != "wss" && !IsLoopback(u.Hostname()) {
			return fmt.Errorf("%s is another machine, which needs TLS; write tls://HOST:PORT", u.Hostname())
		}
	}
	return nil
}

// IsLoopback reports whether a host can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
