// Package kernelconfig holds the configuration of the minimal guest kernel.
package kernelconfig

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed minimal.config
var minimal string

// Minimal returns the configuration's settings, such as CONFIG_SMP=y.
func Minimal() []string { return settings(minimal) }

func settings(config string) (lines []string) {
	for line := range strings.Lines(config) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// Unmet returns what Minimal turns on and a kernel's .config lacks. The kernel's
// own tools drop such a setting without a word.
func Unmet(config string) []string {
	// Linux 6.9 gave the mitigations a common prefix.
	plain := strings.NewReplacer("CONFIG_MITIGATION_", "CONFIG_")
	got := settings(plain.Replace(config))
	return slices.DeleteFunc(Minimal(), func(setting string) bool {
		return strings.HasSuffix(setting, "=n") || slices.Contains(got, plain.Replace(setting))
	})
}
