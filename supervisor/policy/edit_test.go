package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestEditorKeepsLayout(t *testing.T) {
	deny := func(r Rule) func(*Editor) error {
		r.Action = Deny
		return func(e *Editor) error { return e.AddRules(r) }
	}
	host := func(e *Editor) error { return e.AddHosts(Allow, "*.N.test") }
	rmHost := func(e *Editor) error { _, err := e.RemoveHost(Allow, "X.test"); return err }
	rmRule := func(e *Editor) error { _, err := e.RemoveRule(Deny, "Bash(x:*)"); return err }
	x := deny(Rule{Match: "Bash(x *)"})
	// In each text, «these» are added and ‹these› are removed.
	for _, c := range []struct {
		edit func(*Editor) error
		text string
	}{
		{x, "version: 1 # v«\nrules:\n  - deny: Bash(x *)»\n\n# end\n"},
		{x, "version: 1\nrules: # none«\n  - deny: Bash(x *)»\n# - ask: Read\ntier: microvm\n"},
		{x, "version: 1\nrules:‹ []› # none«\n  - deny: Bash(x *)»\n"},
		{x, "version: 1\nrules:\n- ask: Read # é\n  # tier: microvm«\n- deny: Bash(x *)»\n\n# Tests.\ntests:\n"},
		{x, "version: 1\nrules:\n    - ask: Read\n      reason: >\n        one\n\n        # two«\n    - deny: Bash(x *)»\n"},
		{x, "version: 1\nrules: [ask: Read«, {deny: \"Bash(x *)\"}»]\n"},
		{x, `{"version":1«, "rules": [{"deny": "Bash(x *)"}]»}`},
		{x, "{\n\t\"version\": 1,\n\t\"rules\": [\n\t\t{\n\t\t\t\"ask\": \"Read\"\n\t\t}«,\n\t\t{\"deny\": \"Bash(x *)\"}»\n\t]\n}\n"},
		{x, "version: 1\nrules:\n  - deny: Bash(x:*)\n"},
		{deny(Rule{Match: "Bash(echo 'a: #b')", Reason: "no"}), "version: 1«\nrules:\n  - deny: \"Bash(echo 'a: #b')\"\n    reason: \"no\"»"},
		{deny(Rule{Match: "Read", Reason: "New."}), "version: 1\nrules:\n  - deny: Read\n    reason:   ‹'It''s\n      old.'›«New.» # why\n"},
		{deny(Rule{Match: "Read", Tier: "microvm", Egress: []string{"a.test", "b.test"}}), "version: 1\nrules:\n  - {deny: Read, egress: [a.test«, b.test»]«, tier: microvm»}\n"},
		{host, "version: 1«\negress:\n  allow: [\"*.n.test\"]»\n"},
		{host, "version: 1\negress: {«allow: [\"*.n.test\"]»}\n"},
		{host, "version: 1\negress:\n  allow: [«\"*.n.test\"»] # c\n"},
		{host, "version: 1\negress:\n  allow:\n    - a.test«\n    - \"*.n.test\"»\n  deny: []\n"},
		{host, "version: 1\negress:\n  allow: [\n    a.test«,» # a ]«\n    \"*.n.test\"»\n  ]\n"},
		{host, "version: 1\negress:\n  allow: [\n    a.test, # a«\n    \"*.n.test\",»\n  ]\n"},
		{rmHost, "version: 1\negress: {allow: [‹x.test, ›a.test‹, x.test.›]}\n"},
		{rmHost, "version: 1\negress: {allow: [‹x.test›]}\n"},
		{rmHost, "version: 1\negress:\n  allow: [\n    a.test‹,› # a‹\n    x.test # x›\n  ]\n"},
		{rmRule, "version: 1\nrules:\n  # Above.‹\n  - deny: Bash(x *) # beside\n    reason: a\n      b›\n  # Next.\n  - ask: Bash(x *)\n"},
		{rmRule, "version: 1\nrules:‹\n  -\n    deny: Bash(x *)›"},
		{rmRule, "{\"version\": 1, \"rules\": [‹\n  {\"deny\": \"Bash(x *)\"},›\n  {\"ask\": \"Read\"}\n]}"},
	} {
		without := func(open, shut string) string {
			text := c.text
			for strings.Contains(text, open) {
				head, rest, _ := strings.Cut(text, open)
				_, tail, _ := strings.Cut(rest, shut)
				text = head + tail
			}
			return strings.NewReplacer("«", "", "»", "", "‹", "", "›", "").Replace(text)
		}
		for _, form := range []func(string) string{
			func(s string) string { return s },
			func(s string) string { return "\ufeff" + s },
			func(s string) string { return inUTF16(strings.ReplaceAll("#\n"+s, "\n", "\r\n"), false) },
		} {
			before, want := form(without("«", "»")), form(without("‹", "›"))
			e, err := NewEditor("p.yaml", []byte(before))
			if err != nil {
				t.Fatalf("%q: %v", before, err)
			}
			for range 2 { // The second time changes nothing.
				if err := c.edit(e); err != nil || string(e.Bytes()) != want {
					t.Fatalf("got %v and\n%s\nwant\n%s", err, e.Bytes(), want)
				}
			}
		}
	}
}

func denyRule(match string) func(*Editor) error {
	return func(e *Editor) error { return e.AddRules(Rule{Action: Deny, Match: match}) }
}

func TestEditFileKeepsLinkModeAndOwner(t *testing.T) {
	path := writtenFile(t, "version: 1\n")
	link, owner := t.TempDir()+"/link", os.Getuid()
	if owner == 0 && os.Chown(path, 1, 1) == nil {
		owner = 1
	}
	if err := errors.Join(os.Symlink(path, link), os.Chmod(path, 0o660)); err != nil {
		t.Fatal(err)
	}
	first, err := EditFile(link, denyRule("Read"))
	if err != nil || !first.Changed || first.OldHash == "" || first.OldHash == first.NewHash {
		t.Fatalf("%+v, %v", first, err)
	}
	info, _ := os.Stat(path)
	if p, _ := Load(path); len(p.Rules) != 1 || info.Mode() != 0o660 || int(info.Sys().(*syscall.Stat_t).Uid) != owner {
		t.Errorf("the link's target is %+v with %+v", info, p.Rules)
	}
	again, err := EditFile(link, denyRule("Read"))
	if now, _ := os.Stat(path); err != nil || again.Changed || !os.SameFile(info, now) {
		t.Errorf("a repeated edit rewrote the file: %v", err)
	}
}

func TestEditFileHeedsTests(t *testing.T) {
	const text = "version: 1\ntests: [{call: Bash(a), expect: deny}, {call: Bash(b), expect: allow}]\n"
	path := writtenFile(t, text)
	_, err := EditFile(path, denyRule("Bash"))
	if got, _ := os.ReadFile(path); string(got) != text || !strings.Contains(fmt.Sprint(err), "expected allow, and got deny") {
		t.Errorf("an edit that breaks a test gives %v and %s", err, got)
	}
	if rev, err := EditFile(path, denyRule("Bash(a)")); err != nil || rev.OldHash != "" {
		t.Errorf("an edit that mends a test gives %+v, %v", rev, err)
	}
	if _, err := SaveFile(path, []byte("version: 1\n"), false); !errors.Is(err, fs.ErrExist) {
		t.Errorf("saving over a file gives %v", err)
	}
	if _, err := EditFile(path+".typo", denyRule("Bash")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("editing a missing file gives %v", err)
	}
}

func TestEditFileLosesNoConcurrentEdit(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			if _, err := EditFile("", denyRule(fmt.Sprintf("Bash(c%d)", i))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	p, err := Load(UserFile())
	if files, _ := os.ReadDir(filepath.Dir(UserFile())); len(p.Rules) != 12 || len(files) != 1 {
		t.Errorf("%d rules, %v, %v", len(p.Rules), files, err)
	}
}
