package main

import (
	"os"
	"strings"
	"testing"
)

func TestPolicyCommands(t *testing.T) {
	u := newUser(t)
	u.ok("cordon policy init; cordon policy deny 'Bash(touch *)' --reason 'Leave no marks.'")
	u.fails("cordon run -- touch x", 126, "Leave no marks.")
	u.ok("cordon policy rm 'Bash(touch *)'; cordon run -- touch x")
	u.ok("cordon audit export | grep 'remove deny Bash(touch'")

	u.fails("cordon policy rm 'Read(.env)'", 125, "is unchanged")
	u.fails("cordon policy check <(echo 'version: 1'; echo 'teir: microvm')", 1, `:2:1: "teir"`)
	u.ok(`cordon policy explain --policy <(cordon policy init --print careful) --json 'Bash(reboot)' | grep '^{"action":"ask"'`)
}

func TestPolicyManualsExampleLoads(t *testing.T) {
	u := newUser(t)
	manual, err := os.ReadFile(bin + "/../docs/policy.md")
	u.must(err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	u.write(map[string]string{"p.yaml": example})
	u.ok("cordon policy check p.yaml | grep '3 tests passed'")
}
