package policy

import (
	"strings"
	"testing"
)

func TestTerminals(t *testing.T) {
	shell, typed, plain := Call{Tool: "Terminal"}, Call{Tool: "Bash", Script: "top", Terminal: true}, Call{Tool: "Bash", Script: "top"}
	for text, want := range map[string][3]Action{
		"default: allow":                                       {Allow, Allow, Allow},
		"default: deny\nrules: [{allow: Bash}]":                {Deny, Allow, Allow},
		"rules: [{deny: Read(.env)}]":                          {Allow, Allow, Allow},
		"rules: [{ask: Read(.env)}]":                           {Deny, Allow, Allow},
		"rules: [{deny: Bash(git push *)}]":                    {Deny, Allow, Allow},
		"rules: [{allow: Bash(make *), tier: microvm}]":        {Deny, Allow, Allow},
		"hooks: [{tools: [Bash], command: [check]}]":           {Deny, Allow, Allow},
		"rules: [{deny: Bash(git push *)}, {allow: Terminal}]": {Allow, Allow, Allow},
		"rules: [{deny: Bash(git push *)}, {ask: Terminal}]":   {Ask, Ask, Allow},
		"rules: [{deny: Terminal}]":                            {Deny, Deny, Allow},
		"default: deny\nrules: [{ask: Terminal}]":              {Ask, Deny, Deny},
	} {
		p, err := parseOver(Default(), "policy.yaml", []byte("version: 1\n"+text))
		if err != nil {
			t.Fatal(err)
		}
		c, err := NewClassifier(p)
		if err != nil {
			t.Fatal(err)
		}
		if got := [3]Action{c.Decide(shell).Action, c.Decide(typed).Action, c.Decide(plain).Action}; got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestFaultyTemplates(t *testing.T) {
	for text, want := range map[string]string{
		"{Big: {}}":                     "cannot name a template",
		"{a: {tier: wasm}}":             "needs Linux",
		"{a: {limits: {memory: 1KiB}}}": "at least 4MiB",
		"{a: {imag: x}}":                "image",
	} {
		if _, err := parseOver(Default(), "policy.yaml", []byte("version: 1\ntemplates: "+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
