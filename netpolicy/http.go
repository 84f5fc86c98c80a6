package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxPath bounds the work of matching.
const maxPath = 16 << 10

type httpRule struct {
	host        string
	allow, deny []pattern
}

func (r HTTPRule) compile() (httpRule, error) {
	_, err := expand(r.Host)
	errs := []error{err}
	if len(r.Allow)+len(r.Deny) == 0 {
		errs = append(errs, fmt.Errorf("the HTTP rule for %.300q has no requests; give it an allow or a deny list", r.Host))
	}
	parse := func(texts []string) (patterns []pattern) {
		for _, text := range texts {
			p, err := parsePattern(text)
			patterns, errs = append(patterns, p), append(errs, err)
		}
		return patterns
	}
	rule := httpRule{r.Host, parse(r.Allow), parse(r.Deny)}
	for i := range rule.deny { // Many servers ignore case.
		rule.deny[i].glob = strings.ToLower(rule.deny[i].glob)
	}
	return rule, errors.Join(errs...)
}

func (l *layer) compileHTTP(rules []HTTPRule) error {
	var hosts []string
	for _, r := range rules {
		rule, err := r.compile()
		if err != nil {
			return err
		}
		l.http, hosts = append(l.http, rule), append(hosts, r.Host)
	}
	_, err := l.httpHosts.addAll(hosts, true)
	return err
}

// HasHTTPRules reports whether a layer bounds the requests to a host and port.
func (t *Table) HasHTTPRules(host string, port int) bool {
	to, err := target(host, port)
	return err == nil && len(t.httpRules(to)) > 0
}

// HTTPHosts returns the domains and ranges that hosts with HTTP rules lie in, in no order.
func (t *Table) HTTPHosts() (domains []string, ranges []netip.Prefix) {
	for _, l := range t.layers {
		d, r := (&Set{l.httpHosts}).Hosts()
		domains, ranges = append(domains, d...), append(ranges, r...)
	}
	return domains, ranges
}

func (t *Table) httpRules(to entry) (rules []*httpRule) {
	for _, l := range t.layers {
		for _, it := range l.httpHosts.ofHost(to) {
			if it.holdsPorts(to) {
				rules = append(rules, &l.http[it.index])
			}
		}
	}
	return rules
}

// Request judges a request, by its path as it was sent and without the query.
// It must pass every rule for the host, in every layer.
func (t *Table) Request(host string, port int, method, rawPath string) Verdict {
	to, err := target(host, port)
	if err != nil {
		return Verdict{Deny, defaultRule, err.Error() + "."}
	}
	for _, rule := range t.httpRules(to) {
		if name, says := rule.refuses(method, rawPath); says != "" {
			return Verdict{Deny, name, fmt.Sprintf("%.20s %.200s on %s %s", method, rawPath, to, says)}
		}
	}
	return Verdict{Action: Allow, Rule: defaultRule}
}

// refuses returns the rule's name and the end of a sentence, or nothing if the request passes.
func (r *httpRule) refuses(method, rawPath string) (name, says string) {
	if len(rawPath) > maxPath {
		return r.host, fmt.Sprintf("has a path of more than %d bytes, which HTTP rules do not judge.", maxPath)
	}
	// Servers differ in what they make of a path. No reading may be denied, and
	// the plain and the most lenient one must both be allowed.
	plain := unescape(rawPath)
	lenient, settled := loosen(plain)
	hasPath := func(p pattern) bool { return p.path != "" }
	if (!settled || hasDotSegment(plain) || hasDotSegment(lenient)) && (slices.ContainsFunc(r.allow, hasPath) || slices.ContainsFunc(r.deny, hasPath)) {
		return r.host, "has a dot segment, a control character or nested escapes, which servers read in different ways. Send the plain path."
	}
	whole := unescape(strings.ReplaceAll(strings.ToLower(rawPath), "%2f", "%252f"))
	readings := []string{plain, lenient, whole, dropParameters(whole)}
	for i := range readings {
		readings[i] = path.Clean("/" + readings[i])
	}
	for _, p := range r.deny {
		if p.holdsMethod(strings.ToUpper(method)) && slices.ContainsFunc(readings, func(s string) bool { return p.holdsPath(strings.ToLower(s)) }) {
			return p.String(), fmt.Sprintf("is denied by %q in the egress.http rule for %q.", p, r.host)
		}
	}
	for _, reading := range readings[:2] {
		if len(r.allow) > 0 && !slices.ContainsFunc(r.allow, func(p pattern) bool { return p.holdsMethod(method) && p.holdsPath(reading) }) {
			return r.host, fmt.Sprintf("is not among the requests allowed. To allow it, add %.250q to allow in the egress.http rule for %q.",
				method+" "+strings.ReplaceAll(reading, " ", "%20"), r.host)
		}
	}
	return "", ""
}

// loosen reads a path as the most lenient servers do: decoded again and again,
// with backslashes for slashes and without parameters.
func loosen(p string) (loose string, settled bool) {
	p = unescape(unescape(p))
	settled = p == unescape(p) && !strings.ContainsFunc(p, func(r rune) bool { return r < ' ' })
	return dropParameters(strings.ReplaceAll(p, `\`, "/")), settled
}

func dropParameters(p string) string {
	segments := strings.Split(p, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// unescape decodes what it can and keeps the rest.
func unescape(s string) string {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		out = append(out, c)
	}
	return string(out)
}
