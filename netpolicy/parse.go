package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// maxEntry leaves room for the longest name, in any script.
const maxEntry = 1024

// CanonicalEntry checks an allowlist entry and returns its one spelling. An entry is
// a preset such as "preset:npm", or a host and perhaps ports:
//
//	api.example.com   *.example.org   10.0.0.0/8   2001:db8::1
//	db.internal:5432   dev.test:8000-8100   build.test:*   [2001:db8::/32]:22
//
// A URL without a path stands for its host and its scheme's port.
func CanonicalEntry(text string) (string, error) {
	if name, ok := presetName(text); ok {
		_, err := preset(name)
		if err != nil {
			return "", err
		}
		return presetPrefix + name, nil
	}
	e, err := parseEntry(text)
	if err != nil {
		return "", err
	}
	return e.String(), nil
}

// CanonicalPin checks a pin of a name to an address, and returns their one spelling.
func CanonicalPin(name, address string) (string, string, error) {
	e, err := parseEntry(name)
	if err != nil {
		return "", "", err
	}
	if e.name == "" || e.wildcard || e.ports != (ports{}) {
		return "", "", fmt.Errorf("%q cannot be pinned; write one name without a port, such as db.internal", name)
	}
	addr, err := netip.ParseAddr(strings.Trim(strings.TrimSpace(address), "[]"))
	if err != nil || addr.Zone() != "" {
		return "", "", fmt.Errorf("%s is pinned to %q, which is not an address; write one without a port, such as 127.0.0.1", e.name, address)
	}
	return e.name, addr.Unmap().String(), nil
}

// ParseTarget reads one host to connect to, as a name, an address or a URL. The port is by default 443.
func ParseTarget(text string) (host string, port int, err error) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		authority, _ := cutPath(rest)
		text = scheme + "://" + authority
	}
	e, err := parseEntry(text)
	if err != nil {
		return "", 0, err
	}
	if !e.single() || e.ports.low != e.ports.high {
		return "", 0, fmt.Errorf("%q is more than one host and port; name one, such as api.example.com:443", text)
	}
	if port = e.ports.low; port == 0 {
		port = 443
	}
	e.ports = ports{}
	return e.String(), port, nil
}

func (e entry) single() bool { return !e.wildcard && (e.name != "" || e.prefix.IsSingleIP()) }

// target reads what a sandbox asked for, which gets none of the leniency of an entry.
func target(host string, port int) (entry, error) {
	if len(host) > maxEntry {
		return entry{}, errors.New("the host's name is too long")
	}
	e, err := parseHost(host)
	if err != nil || !e.single() || strings.Contains(host, "/") {
		return entry{}, fmt.Errorf("%q is not a host's name or address", host)
	}
	if port < 1 || port > maxPort {
		return entry{}, fmt.Errorf("%d is not a port", port)
	}
	e.ports = ports{port, port}
	return e, nil
}

// expand returns the entries that text stands for.
func expand(text string) ([]entry, error) {
	if name, ok := presetName(text); ok {
		return preset(name)
	}
	e, err := parseEntry(text)
	return []entry{e}, err
}

func parseEntry(text string) (entry, error) {
	s := strings.TrimSpace(text)
	switch {
	case s == "":
		return entry{}, errors.New("the host is empty; write one such as api.example.com")
	case len(s) > maxEntry:
		return entry{}, fmt.Errorf("%.40q… is too long for a host", s)
	case strings.Contains(s, "@"): // Not quoted: it may hold a password.
		return entry{}, errors.New(`a host has no user or password; leave out all up to the "@"`)
	case strings.ContainsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == ',' }):
		return entry{}, fmt.Errorf("%q has a space or a comma; write each host as an entry of its own, such as api.example.com:443", s)
	}
	e, err := parseURL(s)
	if err != nil {
		return entry{}, fmt.Errorf("%q %w", s, err)
	}
	return e, nil
}

// parseURL reads a host and its ports, with or without a scheme. Its errors, and
// those below it, continue a sentence that begins with the entry.
func parseURL(s string) (entry, error) {
	scheme, rest, isURL := strings.Cut(s, "://")
	if !isURL {
		rest = s
	}
	authority, path := cutPath(rest)
	if !isURL && isRange(rest) {
		authority, path = rest, ""
	}
	e, err := parseHostPorts(authority)
	if err != nil {
		return entry{}, err
	}
	if isURL && e.ports == (ports{}) {
		port := map[string]int{"http": 80, "ws": 80, "https": 443, "wss": 443, "ssh": 22, "git": 9418}[strings.ToLower(scheme)]
		if port == 0 {
			return entry{}, fmt.Errorf("has a scheme whose port is not known; write %q", e.String()+":PORT")
		}
		e.ports = ports{port, port}
	}
	if path != "" && path != "/" {
		return entry{}, fmt.Errorf("has a path, and an entry covers a whole host; if that is meant, write %q", e)
	}
	return e, nil
}

func cutPath(s string) (authority, path string) {
	if i := strings.IndexAny(s, "/?#"); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

// isRange tells the slash of 10.0.0.0/8 from that of a path.
func isRange(s string) bool {
	address, bits, _ := strings.Cut(strings.TrimPrefix(s, "["), "/")
	_, err := netip.ParseAddr(address)
	return err == nil && bits != "" && '0' <= bits[0] && bits[0] <= '9'
}

func parseHostPorts(s string) (entry, error) {
	host, port, hasPort := s, "", false
	if inner, ok := strings.CutPrefix(s, "["); ok {
		host, port, ok = strings.Cut(inner, "]")
		if port, hasPort = strings.CutPrefix(port, ":"); !ok || !hasPort && port != "" || !strings.Contains(host, ":") {
			return entry{}, errors.New("has misplaced brackets; they are for IPv6, as in [2001:db8::1]:443")
		}
	} else if strings.Count(s, ":") == 1 {
		host, port, hasPort = strings.Cut(s, ":")
	}
	e, err := parseHost(host)
	if err == nil && hasPort {
		e.ports, err = parsePorts(port)
	}
	return e, err
}

func parsePorts(s string) (ports, error) {
	if s == "*" {
		return ports{1, maxPort}, nil
	}
	first, last, ok := strings.Cut(s, "-")
	if !ok {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(last, 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		return ports{}, errors.New("has a bad port; write one from 1 to 65535, a range such as 8000-8100, or * for all")
	}
	return ports{int(low), int(high)}, nil
}

const everything = `matches every host; list the hosts, or use egress mode "report" to learn them`

func parseHost(s string) (entry, error) {
	if strings.ContainsAny(s, ":/") {
		return parseAddresses(s)
	}
	if strings.Trim(s, "*.") == "" && strings.Contains(s, "*") {
		return entry{}, errors.New(everything)
	}
	name, wildcard := strings.CutPrefix(s, "*.")
	if strings.Contains(name, "*") {
		return entry{}, errors.New("has a misplaced *; it can only be the whole first label, as in *.example.org, and addresses take a range such as 10.0.0.0/8")
	}
	if parent, ok := strings.CutPrefix(name, "."); ok && parent != "" {
		return entry{}, fmt.Errorf("begins with a dot; write %q for the names below it, and %q for the name itself", "*."+parent, parent)
	}
	name, ok := asciiName(name)
	if !ok {
		return entry{}, errors.New("is not a host's name; write one such as api.example.com or *.example.org")
	}
	// Resolvers take 127.1 and 0x7f000001 for addresses, so they must not pass as names.
	last := name[strings.LastIndexByte(name, '.')+1:]
	if hex, ok := strings.CutPrefix(last, "0x"); ok && strings.Trim(hex, "0123456789abcdef") == "" || strings.Trim(last, "0123456789") == "" {
		if wildcard {
			return entry{}, errors.New("puts * before an address; write a range such as 10.0.0.0/8")
		}
		return parseAddresses(name)
	}
	return entry{name: name, wildcard: wildcard}, nil
}

// asciiName returns a name as DNS carries it: in lower case and Punycode, without the root's dot.
func asciiName(name string) (string, bool) {
	if strings.Contains(name, "--") || strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		// Real hosts have underscores and double hyphens, which the Lookup profile refuses.
		profile := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
		var err error
		if name, err = profile.ToASCII(name); err != nil {
			return "", false
		}
		// IDNA encodes some text that it would not take back, such as bytes that are not UTF-8.
		if again, err := profile.ToASCII(name); err != nil || again != name {
			return "", false
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".") // Not before IDNA, which lowers İ otherwise.
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", false
		}
	}
	return name, len(name) <= 253
}

func parseAddresses(s string) (entry, error) {
	prefix, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil && addr.Zone() == "" {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	if err != nil {
		return entry{}, errors.New("is not an address; write one in full and without leading zeros, such as 192.0.2.1, 10.0.0.0/8 or [2001:db8::1]:443")
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	switch {
	case prefix.Bits() == 0:
		return entry{}, errors.New(everything)
	case prefix != prefix.Masked():
		return entry{}, fmt.Errorf("is both an address and a range; write %q or %q", prefix.Addr(), prefix.Masked())
	}
	return entry{prefix: prefix}, nil
}
