package oci

import (
	"strings"
	"testing"
)

func TestCanonical(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("ab", 32)
	for _, c := range []struct{ ref, canonical, familiar string }{
		{"python:3.13", "docker.io/library/python:3.13", "python:3.13"},
		{"alpine", "docker.io/library/alpine:latest", "alpine:latest"},
		{"index.docker.io/r", "docker.io/library/r:latest", "r:latest"},
		{"team/a__b--c.d:V_1", "docker.io/team/a__b--c.d:V_1", "team/a__b--c.d:V_1"},
		{"python:3" + digest, "docker.io/library/python" + digest, "python" + digest},
		{"localhost:5000", "docker.io/library/localhost:5000", "localhost:5000"},
		{"docker.io/a.test/app", "docker.io/a.test/app:latest", "docker.io/a.test/app:latest"},
		{"docker.io/library/a/b", "docker.io/library/a/b:latest", "library/a/b:latest"},
		{"localhost/app", "localhost/app:latest", "localhost/app:latest"},
		{"Registry.Test:5000/a/b", "registry.test:5000/a/b:latest", "registry.test:5000/a/b:latest"},
		{"[::1]:5000/app:1", "[::1]:5000/app:1", "[::1]:5000/app:1"},
	} {
		if got, err := Canonical(c.ref); got != c.canonical || Familiar(got) != c.familiar || IsReference(c.ref) == (c.ref == "alpine") {
			t.Errorf("%+v: got %q, %q, %v", c, got, Familiar(got), err)
		}
	}
	for want, refs := range map[string][]string{
		"its name must":   {"", "Python", "a//b", "a/", "/a", "a..b", "a b", "a.test/../b", "a___b", "é", digest},
		"its tag must":    {"a:", "a:-1", "a:b?c", "a:" + strings.Repeat("1", 129)},
		"its digest must": {"a@", "a@sha256:ab", "a" + strings.ToUpper(digest), "a@md5:" + strings.Repeat("a", 64)},
		"its registry":    {"../a", "./a", "a.test:0/b", "a.test:65536/b", "a.test:/b", "-a.test/b", "a.test#/b", "[1.2.3.4]/b"},
		"the scheme":      {"https://a.test/b", "docker://a"},
		"more than 255":   {strings.Repeat("a", 250)},
	} {
		for _, ref := range refs {
			if got, err := Canonical(ref); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %q, %v, want %q", ref, got, err, want)
			}
		}
	}
}
