package netpolicy

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// A pattern is a set of requests. An empty method or path stands for all.
type pattern struct {
	method, path string
	// glob is path, decoded, with only * left special.
	glob string
}

const methods = " GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT QUERY PURGE " +
	"PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH "

// CanonicalRequest checks a pattern of an HTTPRule and returns its one spelling.
// It is a method, a path or both, such as "GET /repos/*/issues/**". In a path, *
// stands for any text within a segment, and ** for any number of segments. GET
// covers HEAD.
func CanonicalRequest(text string) (string, error) {
	p, err := parsePattern(text)
	return p.String(), err
}

func (p pattern) String() string { return strings.TrimSpace(p.method + " " + p.path) }

func parsePattern(text string) (pattern, error) {
	var p pattern
	switch words := strings.Fields(text); {
	case len(text) > maxEntry:
		return p, fmt.Errorf("%.40q… is too long for a request", text)
	case len(words) == 0:
		return p, errors.New(`the request is empty; write a method, a path or both, such as "GET /repos/**"`)
	case len(words) > 2 || strings.Contains(words[0], ",") && words[0][0] != '/':
		return p, fmt.Errorf(`%q is more than a method and a path; write each request as an entry of its own, such as "GET /repos/**"`, text)
	case len(words) == 2:
		p.method, p.path = strings.ToUpper(words[0]), words[1]
	case strings.Contains(words[0], "/"):
		p.path = words[0]
	default:
		p.method = strings.ToUpper(words[0])
	}
	if p.method == "*" {
		p.method, p.path = "", cmp.Or(p.path, "/**")
	}
	if p.method != "" && !strings.Contains(methods, " "+p.method+" ") {
		return pattern{}, fmt.Errorf("%q has no known method; write one of%sor a path that begins with /", text, methods)
	}
	if p.path == "" {
		return p, nil
	}
	if fault, mended := checkPath(p.path); fault != "" {
		p.path = mended
		return pattern{}, fmt.Errorf("%q %s; write %q", text, fault, p)
	}
	decoded, err := url.PathUnescape(p.path)
	if err != nil || strings.Count(decoded, "*") != strings.Count(p.path, "*") || strings.ContainsFunc(decoded, unicode.IsControl) || hasDotSegment(decoded) {
		return pattern{}, fmt.Errorf("%q has a dot segment, a control character or a bad escape; write the path as the server reads it, and %% as %%25", text)
	}
	p.path = path.Clean(p.path)
	p.glob = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(path.Clean(decoded))
	return p, nil
}

// checkPath finds the mistakes with which a pattern would silently match less than was meant.
func checkPath(s string) (fault, mended string) {
	if _, rest, ok := strings.Cut(s, "://"); ok && s[0] != '/' {
		_, s = cutPath(rest)
		return "is a URL, and the rule names the host already", cmp.Or(s, "/**")
	}
	if s[0] != '/' {
		return "has a path that does not begin with /", "/" + s
	}
	if i := strings.IndexAny(s, "?#"); i >= 0 {
		return "has a query, and rules see only the path", s[:i]
	}
	segments := strings.Split(s, "/")
	for i, segment := range segments {
		switch {
		case strings.ContainsAny(segment, "{}"):
			fault, segments[i] = "has braces, and only * and ** stand for other text", "*"
		case segment != "**" && strings.Contains(segment, "**"):
			fault, segments[i] = "has ** inside a segment", strings.ReplaceAll(segment, "**", "*")
			if strings.HasSuffix(segment, "**") {
				segments[i] += "/**"
			}
		}
	}
	return fault, strings.Join(segments, "/")
}

func hasDotSegment(p string) bool {
	return slices.ContainsFunc(strings.Split(p, "/"), func(s string) bool { return s == "." || s == ".." })
}

func (p pattern) holdsMethod(method string) bool {
	return p.method == "" || p.method == method || p.method == "GET" && method == "HEAD"
}

func (p pattern) holdsPath(path string) bool {
	return p.path == "" || p.glob == "/**" || doublestar.MatchUnvalidated(p.glob, path)
}
