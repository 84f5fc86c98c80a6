package hookcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/supervisor/policy"
)

// managedDir holds the settings that an admin imposes on Claude Code.
const managedDir = "/etc/claude-code"

// claudeDir holds the user's settings.
func claudeDir() string {
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join("/", os.Getenv("HOME"), ".claude"))
}

func (p *project) settingsFiles() []string {
	project := cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), p.top)
	files := []string{
		managedDir + "/managed-settings.json", claudeDir() + "/settings.json",
		project + "/.claude/settings.json", project + "/.claude/settings.local.json",
	}
	more, _ := filepath.Glob(managedDir + "/managed-settings.d/*.json") // The pattern is good.
	return append(files, more...)
}

// claudeDecides applies Claude Code's own deny and ask rules for Bash. It would
// match them only against the rewritten command, and so never.
func (p *project) claudeDecides(call policy.Call) (policy.Decision, error) {
	d := policy.Decision{Action: policy.Allow}
	for _, file := range p.settingsFiles() {
		rules, err := bashRules(file)
		if err != nil {
			return d, fmt.Errorf("read the rules in %s: %w", file, err)
		}
		c, err := policy.NewClassifier(policy.Policy{Default: policy.Allow, Rules: rules, File: file})
		if err != nil {
			return d, err
		}
		theirs := c.Decide(call)
		theirs.Reason += " The rule is Claude Code's, in " + file + "."
		d = stricter(d, theirs)
	}
	return d, nil
}

// maxFile bounds a file of settings or a secret. A project's may be a link to a device.
const maxFile = 4 << 20

func readSmall(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(data) > maxFile {
		return nil, fmt.Errorf("the file is over %d MiB, the most that is read", maxFile>>20)
	}
	return data, err
}

func bashRules(file string) (rules []policy.Rule, err error) {
	data, err := readSmall(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); err != nil || len(data) == 0 {
		return nil, err
	}
	var settings struct{ Permissions struct{ Deny, Ask []string } }
	if err := json.Unmarshal(data, &settings); err != nil {
		return nil, err
	}
	add := func(action policy.Action, matches []string) {
		for _, match := range matches {
			rule := policy.Rule{Action: action, Match: match}
			// One that holds a pipe, say, matches no single command.
			if _, err := policy.NewClassifier(policy.Policy{Rules: []policy.Rule{rule}}); err == nil && strings.HasPrefix(match, "Bash(") {
				rules = append(rules, rule)
			}
		}
	}
	add(policy.Deny, settings.Permissions.Deny)
	add(policy.Ask, settings.Permissions.Ask)
	return rules, nil
}
