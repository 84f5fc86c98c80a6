// Package cpu tells what the host's processor can do for a virtual machine.
package cpu

import (
	"bufio"
	"os"
	"slices"
	"strings"
	"sync"
)

// facts holds the first processor's part of /proc/cpuinfo.
var facts = sync.OnceValue(func() map[string]string {
	found := map[string]string{}
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return found
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		found[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return found
})

// Virtualises reports Intel's or AMD's hardware virtualisation.
func Virtualises() bool {
	flags := strings.Fields(facts()["flags"])
	return slices.Contains(flags, "vmx") || slices.Contains(flags, "svm")
}

// Model differs between processors that one snapshot would not suit.
func Model() string {
	f := facts()
	return strings.Join([]string{f["model name"], f["model"], f["stepping"], f["microcode"], f["flags"]}, " ")
}
