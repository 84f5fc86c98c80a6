package kernelconfig

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEachSettingIsWellFormedAndMadeOnce(t *testing.T) {
	form, seen := regexp.MustCompile(`^(CONFIG_[A-Z0-9_]+)=(y|n|[0-9]+|"[^"]*")$`), map[string]bool{}
	for _, setting := range Minimal() {
		match := form.FindStringSubmatch(setting)
		if match == nil || seen[match[1]] {
			t.Fatalf("%s is malformed, a module, or set twice", setting)
		}
		seen[match[1]] = true
	}
}

func TestUnmet(t *testing.T) {
	// As the kernel writes it.
	whole := regexp.MustCompile(`(?m)^(\w+)=n$`).ReplaceAllString(minimal, "# $1 is not set")
	for _, c := range []struct {
		old, new string
		want     []string
	}{
		{"", "", nil},
		{"CONFIG_SLS=y\n", "", nil},
		{"CONFIG_MITIGATION_SLS=y\n", "", nil},
		{"CONFIG_SLS=y\nCONFIG_MITIGATION_SLS=y\n", "", []string{"CONFIG_SLS=y", "CONFIG_MITIGATION_SLS=y"}},
		{"CONFIG_FORTIFY_SOURCE=y", "# CONFIG_FORTIFY_SOURCE is not set", []string{"CONFIG_FORTIFY_SOURCE=y"}},
		{"CONFIG_FUSE_FS=y", "CONFIG_FUSE_FS=m", []string{"CONFIG_FUSE_FS=y"}},
	} {
		if got := Unmet(strings.Replace(whole, c.old, c.new, 1)); !slices.Equal(got, c.want) {
			t.Errorf("with %q for %q: got %q, want %q", c.new, c.old, got, c.want)
		}
	}
}
