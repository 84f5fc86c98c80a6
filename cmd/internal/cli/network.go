package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/supervisor"
)

// hostsFlag takes allowlist entries, one a flag or with commas between them.
type hostsFlag struct{ entries *[]string }

func (hostsFlag) Type() string     { return "HOST" }
func (f hostsFlag) String() string { return strings.Join(*f.entries, ",") }
func (f hostsFlag) Set(text string) error {
	parts := []string{text}
	if !strings.Contains(text, "://") { // In a URL, what follows a comma is no host.
		parts = strings.Split(text, ",")
	}
	for _, part := range parts {
		entry, err := netpolicy.CanonicalEntry(part)
		if err != nil {
			return err
		}
		*f.entries = append(*f.entries, entry)
	}
	return nil
}

// doubtHosts warns of entries that are valid, and unlikely to do what was meant.
func doubtHosts(entries []string) {
	for _, entry := range entries {
		switch host, _, _ := strings.Cut(entry, ":"); {
		case slices.Contains(netpolicy.Presets(), "preset:"+entry):
			Say("--allow %s names a host; the registry is preset:%[1]s.", entry)
		case host == "localhost" || host == "127.0.0.1":
			Say(`The sandbox's %s is its own. To reach this machine's, pin a name in the policy, as in "egress: {hosts: {host.test: 127.0.0.1}}", and allow that.`, host)
		}
	}
}

type forward struct{ hostPort, port int }

type forwardsFlag struct{ forwards *[]forward }

func (forwardsFlag) Type() string   { return "PORT" }
func (forwardsFlag) String() string { return "" }
func (f forwardsFlag) Set(text string) error {
	outside, inside, both := strings.Cut(strings.TrimSpace(text), ":")
	if !both {
		inside = outside
	}
	hostPort, badOutside := strconv.ParseUint(outside, 10, 16)
	port, badInside := strconv.ParseUint(inside, 10, 16)
	if badOutside != nil || badInside != nil || port == 0 {
		return errors.New("write a port, as in 8000, or the host's and then the sandbox's, as in 8080:8000; the host's may be 0 for any. It is always on 127.0.0.1")
	}
	*f.forwards = append(*f.forwards, forward{int(hostPort), int(port)})
	return nil
}

// forward opens the ports that the flags ask for, until the session ends.
func (s session) forward() error {
	for _, wanted := range s.flags.forwards {
		f, err := s.Forward(wanted.hostPort, wanted.port)
		if err != nil {
			return err
		}
		Say("Forwarding %s to the sandbox's port %d.", f.Addr(), wanted.port)
	}
	return nil
}

// unlisted gives the entries that the allowlist lacked, as --allow takes them.
func unlisted(blocked []supervisor.Blocked) string {
	var entries []string
	for _, b := range blocked {
		text := b.Host
		if b.Port != 80 && b.Port != 443 {
			text = net.JoinHostPort(b.Host, strconv.Itoa(b.Port))
		}
		// The sandbox chose the name, and the user may paste it into a shell.
		entry, err := netpolicy.CanonicalEntry(text)
		if err == nil && strings.HasSuffix(b.Reason, fmt.Sprintf("To allow it, add %q to egress.allow.", entry)) &&
			strings.Contains(b.Reason, "is not on the allowlist") && !strings.ContainsAny(entry, "*/") && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ",")
}
