package oci

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

const (
	hub = "docker.io"

	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz" + digits
	alnum  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + lower
)

// IsReference reports whether name has a tag, a digest or a slash. Only such
// names are pulled unasked, so that a mistyped word reaches no registry.
func IsReference(name string) bool { return strings.ContainsAny(name, ":@/") }

// Canonical spells a reference in full: "python" is "docker.io/library/python:latest".
// A digest says all, so a tag beside one is dropped.
func Canonical(ref string) (string, error) {
	name, digest, pinned := strings.Cut(ref, "@")
	tag := "latest"
	if i := strings.LastIndexAny(name, ":/"); i >= 0 && name[i] == ':' {
		name, tag = name[:i], name[i+1:]
	}
	registry, repository, ok := strings.Cut(name, "/")
	if !ok || !strings.ContainsAny(registry, ".:") && registry != "localhost" {
		registry, repository = hub, name
	}
	if registry = strings.ToLower(registry); registry == "index.docker.io" || registry == "registry-1.docker.io" {
		registry = hub
	}
	if registry == hub && !strings.Contains(repository, "/") {
		repository = "library/" + repository
	}
	var problem string
	switch {
	case strings.Contains(ref, "://"):
		problem = "leave out the scheme, as in registry.example/app:1.0"
	case len(registry)+len(repository) > 254:
		problem = "its name has more than 255 characters"
	case !validRegistry(registry):
		problem = "its registry must be a host, or a host and a port"
	case !validRepository(repository):
		problem = `its name must be lower-case letters and digits, with ".", "_", "-" or "/" between them`
	case len(tag) > 128 || !madeOf(tag, alnum+"_.-") || tag[0] == '.' || tag[0] == '-':
		problem = `its tag must be 1 to 128 letters, digits, "_", "." and "-", and start with neither of the last two`
	case pinned && !validDigest(digest):
		problem = `its digest must be "sha256:" and 64 lower-case hexadecimal digits`
	case pinned:
		return registry + "/" + repository + "@" + digest, nil
	default:
		return registry + "/" + repository + ":" + tag, nil
	}
	return "", fmt.Errorf("%.300q cannot name an image: %s", ref, problem)
}

// Familiar spells a canonical reference as people do. It keeps the tag.
func Familiar(canonical string) string {
	for _, prefix := range []string{hub + "/library/", hub + "/"} {
		short := strings.TrimPrefix(canonical, prefix)
		if full, _ := Canonical(short); short != canonical && full == canonical {
			return short
		}
	}
	return canonical
}

// repositoryOf drops a canonical reference's tag or digest.
func repositoryOf(canonical string) string {
	if repository, _, pinned := strings.Cut(canonical, "@"); pinned {
		return repository
	}
	return canonical[:strings.LastIndex(canonical, ":")]
}

func madeOf(s, set string) bool { return s != "" && strings.Trim(s, set) == "" }

func validDigest(digest string) bool {
	hex, ok := strings.CutPrefix(digest, "sha256:")
	return ok && len(hex) == 64 && madeOf(hex, digits+"abcdef")
}

func validRegistry(host string) bool {
	if i := strings.LastIndexAny(host, ":]"); i >= 0 && host[i] == ':' {
		if port, err := strconv.ParseUint(host[i+1:], 10, 16); err != nil || port == 0 {
			return false
		}
		host = host[:i]
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		addr, err := netip.ParseAddr(host[1 : len(host)-1])
		return err == nil && addr.Is6() && addr.Zone() == ""
	}
	for label := range strings.SplitSeq(host, ".") {
		if !madeOf(label, lower+"-") || strings.Trim(label, "-") != label {
			return false
		}
	}
	return true
}

func validRepository(repository string) bool {
	for part := range strings.SplitSeq(repository, "/") {
		if part == "" || strings.Trim(part, "._-") != part {
			return false
		}
		for between := range strings.FieldsFuncSeq(part, func(r rune) bool { return strings.ContainsRune(lower, r) }) {
			if between != "." && between != "_" && between != "__" && !madeOf(between, "-") {
				return false
			}
		}
	}
	return true
}
