package policycmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor/policy"
)

// An admin has a home folder of their own, and a ceiling that is not the machine's.
type admin struct {
	*testing.T
	ceiling   *policy.Policy
	changes   []Change
	recordErr error
}

func newAdmin(t *testing.T) *admin {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Chdir(home)
	return &admin{T: t}
}

func (a *admin) write(name, text string) {
	a.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		a.Fatal(err)
	}
}

func (a *admin) read(name string) string {
	a.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		a.Fatal(err)
	}
	return string(data)
}

func (a *admin) setCeiling(text string) {
	a.Helper()
	a.write("ceiling.yaml", text)
	p, err := policy.LoadCeiling("ceiling.yaml")
	if err != nil {
		a.Fatal(err)
	}
	a.ceiling = &p
}

// run returns standard output, and the rest with any error.
func (a *admin) run(args ...string) (stdout, stderr string, status int) {
	var out, rest bytes.Buffer
	cmd := commands{
		record: func(c Change) error { a.changes = append(a.changes, c); return a.recordErr },
		find: func(named string) (policy.Policy, *policy.Policy, error) {
			p, _, err := policy.Find(named)
			return p, a.ceiling, err
		},
		exit: func(s int) { status = s },
	}.root()
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&rest)
	if cmd.Execute() != nil {
		status = 125
	}
	return out.String(), rest.String(), status
}

// expect takes the arguments separated by "|".
func (a *admin) expect(line string, status int, says ...string) string {
	a.Helper()
	stdout, stderr, got := a.run(strings.Split(line, "|")...)
	if got != status {
		a.Fatalf("%s exits %d, want %d:\n%s%s", line, got, status, stdout, stderr)
	}
	for _, want := range says {
		if !strings.Contains(stdout+stderr, want) {
			a.Errorf("%s does not say %q:\n%s%s", line, want, stdout, stderr)
		}
	}
	return stdout
}

func (a *admin) decides(file string, want map[string]policy.Action) {
	a.Helper()
	for call, action := range want {
		var d policy.Decision
		if err := json.Unmarshal([]byte(a.expect("explain|--json|--policy|"+file+"|"+call, 0)), &d); err != nil || d.Action != action {
			a.Errorf("%s gives %+v, %v; want %s", call, d, err, action)
		}
	}
}

func TestInit(t *testing.T) {
	a := newAdmin(t)
	a.expect("check", 0, "no policy file")
	for _, name := range []string{"open", "careful", "locked-down"} {
		a.expect("init|--force|"+name, 0, policy.UserFile())
		if out := a.expect("check", 0, "tests passed, 0 warnings"); strings.Contains(out, " 0 tests") {
			t.Error(out)
		}
	}
	a.expect("init", 125, "--force")
	a.expect("init|mine.yaml", 125, "--policy")
	if a.read(policy.UserFile()) != a.expect("init|--print|locked-down", 0) {
		t.Error("the file was replaced")
	}
	if c := a.changes; len(c) != 3 || c[0].OldHash != "" || c[1].OldHash != c[0].NewHash || c[1].Summary != "init careful" {
		t.Errorf("%+v", c)
	}
}

func TestCheck(t *testing.T) {
	a := newAdmin(t)
	a.write("bad.yaml", "version: 1\nteir: microvm\nlimits: {memory: lots}\n")
	a.expect("check|bad.yaml", 1, "bad.yaml:2:1: ", "bad.yaml:3:18: ")
	a.expect("check|--json|bad.yaml", 1, `"ok":false`, `"line":3,"column":18`)
	a.expect("check|none.yaml", 1, "no such policy")
	a.expect("check|", 125, "name is empty")

	a.write("p.yaml", `version: 1
limits: {memory: 8GiB}
rules:
  - deny: Bash(git *)
  - allow: Bash(git status)
  - allow: Bash(curl *)
egress: {allow: [a.test, b.test], deny: [a.test]}
secrets: {T: {from_env: T, hosts: [b.test, d.test]}}
tests: [{call: Bash(curl x), expect: allow}]
`)
	a.expect("check|p.yaml", 0, "p.yaml:5: warning: Bash(git status)", "p.yaml:7: warning: a.test", "T: nothing allows d.test", "3 warnings")
	a.setCeiling("version: 1\nlimits: {memory: 1GiB}\nrules: [deny: Bash(curl *)]\negress: {allow: [c.test]}\n")
	a.expect("check|p.yaml", 0, "memory: the ceiling makes it 1GiB, not 8GiB", "p.yaml:6: warning: Bash(curl *)", "b.test: the ceiling", "p.yaml:9: warning: tests")
}

func TestExplain(t *testing.T) {
	a := newAdmin(t)
	a.expect("explain|Bash(ls)", 0, "allow\n", "built-in", "memory 2GiB")
	a.write("p.yaml", "version: 1\nrules:\n  - deny: Bash(git push *)\n    reason: \"No \\e[2J.\"\n  - ask: Read(~/notes)\negress:\n  allow: [\"*.a.test\", b.test]\n")
	a.expect("explain|--policy|p.yaml|Bash(make && git -C . push)", 0, "deny\n", "p.yaml:3", "No ?[2J.", "part    git -C . push")
	a.expect("explain|--policy|p.yaml|https://X.a.test/path", 0, "allow\n", "p.yaml:7")
	a.expect("explain|--policy|p.yaml|a.test", 0, "deny\n", `add "a.test"`)
	a.expect("explain|git push", 125, "Bash(git push)")
	a.expect("explain|--policy||Bash(ls)", 125, "name is empty")
	a.setCeiling("version: 1\nrules: [ask: Bash(make *)]\negress: {allow: [b.test]}\n")
	a.decides("p.yaml", map[string]policy.Action{"Bash(make)": policy.Ask, "Bash(ls)": policy.Allow, "Read(notes)": policy.Ask, "x.a.test": policy.Deny, "b.test": policy.Allow})
}

func TestEdit(t *testing.T) {
	a := newAdmin(t)
	a.expect("rm|Bash(ls)", 0, "does not have")
	if _, err := os.Stat(policy.UserFile()); err == nil {
		t.Error("rm made a file")
	}
	a.expect("deny|Bash(git push *)|--reason|Review first.", 0, "Saved")
	a.expect("deny|Bash(git push:*)", 0, "already has")
	a.expect("allow|Bash(git push origin)", 0, "warning: Bash(git push origin)")
	a.expect("allow|Bash(npm ci)|--tier|microvm|--egress|preset:npm", 0)
	a.expect("allow|HTTPS://API.test/|*.b.test", 0, "the host api.test:443")
	a.expect("rm|Bash(git push origin)|*.B.test", 0, "allow Bash(git push origin), allow *.b.test")
	a.expect("rm|--action|allow|Bash(git push *)", 0, "does not have")

	a.expect("allow|ls", 125, "Bash(ls)")
	a.expect("allow|*", 125, "every host")
	a.expect("allow|c.test|Bash(", 125, "parenthesis")
	a.expect("allow|c.test|--reason|x", 125, "only a rule")
	a.expect("allow|Bash(ls)|--tier|wasm", 125, "needs Linux")
	const want = `version: 1
rules:
  - deny: Bash(git push *)
    reason: Review first.
  - allow: Bash(npm ci)
    tier: microvm
    egress: ["preset:npm"]
egress:
  allow: ["api.test:443"]
`
	if got := a.read(policy.UserFile()); !strings.HasSuffix(got, want) || len(a.changes) != 5 {
		t.Errorf("%d changes gave\n%s", len(a.changes), got)
	}
	a.setCeiling("version: 1\ndefault: ask\n")
	a.expect("allow|Bash(make *)", 0, "warning: Bash(make *)", "ceiling")
	a.recordErr = errors.New("disk full")
	a.expect("deny|Read(.env)", 125, "was changed", "disk full")
}

func TestImportClaudeCode(t *testing.T) {
	a := newAdmin(t)
	a.write("s.json", "\ufeff"+`{"env": {"KEY": "dummy-value"}, "permissions": {
		"allow": ["Bash(npm run test:*)", "WebFetch(domain:docs.test)", "Write(out/**)", "mcp__db", "Bash(curl *)"],
		"ask": ["Bash(git push *)"],
		"deny": ["Bash(curl:*)", "Read(./.env)", "Write(go.sum)", "WebFetch(domain:bad.test)", "Read(../other/**)", "Bash(run_in_background:true)", "Bash(timeout:*)"]},
		"sandbox": {"filesystem": {"denyRead": ["/keys"]}},
		"hooks": {"PreToolUse": [{}]}}`)
	out := a.expect("import|s.json", 0, "NOT carried over", "deny Read(../other/**)", "run_in_background", "hooks.PreToolUse", "mcp__db", "env: no equivalent")
	if strings.Contains(out, "dummy-value") || !strings.Contains(out, "#   deny Read(../other/**)") {
		t.Error(out)
	}
	a.write("p.yaml", out)
	a.decides("p.yaml", map[string]policy.Action{
		"Bash(npm run test -- x)": policy.Allow, "Bash(curl x)": policy.Deny, "Bash(make)": policy.Ask, "Bash(timeout 1 x)": policy.Deny,
		"Read(.env)": policy.Deny, "Read(go.mod)": policy.Allow, "Edit(go.sum)": policy.Deny, "Edit(out/x)": policy.Ask,
		"Read(/keys/a)": policy.Deny, "Read(keys/a)": policy.Deny, "docs.test": policy.Allow, "bad.test": policy.Deny,
	})

	a.write("mine.yaml", "version: 1 # mine\n")
	a.expect("import|s.json|--policy|mine.yaml", 125, "3 restrictions would be lost")
	a.expect("import|s.json|--policy|mine.yaml|--force", 0, "Merged", "keeps its default, allow")
	a.expect("import|s.json|--policy|mine.yaml|--force", 0, "already has")
	a.decides("mine.yaml", map[string]policy.Action{"Bash(curl x)": policy.Deny})

	a.write(".claude/settings.json", `{"permissions": {"defaultMode": "dontAsk", "allow": ["WebFetch(domain:a.test)", "Edit(/x)"], "deny": ["WebFetch"]}}`)
	a.write("p.yaml", a.expect("import|.claude/settings.json", 0))
	a.decides("p.yaml", map[string]policy.Action{"a.test": policy.Deny, "Edit(x)": policy.Deny, "Edit(~/.claude/x)": policy.Allow})
}

func TestImportSandboxRuntime(t *testing.T) {
	a := newAdmin(t)
	a.write("s.json", `{"network": {"allowedDomains": ["*.a.test", "git.test:22"], "deniedDomains": ["up.a.test", "*:22"], "allowLocalBinding": true},
		"filesystem": {"denyRead": ["~/.ssh", "/srv/keys"], "allowWrite": ["."], "denyWrite": [".env"]}}`)
	a.write("p.yaml", a.expect("import|s.json", 0, `"*:22"`, "network.allowLocalBinding", "80 and 443"))
	a.decides("p.yaml", map[string]policy.Action{
		"Bash(make)": policy.Allow, "x.a.test": policy.Allow, "up.a.test": policy.Deny, "git.test:22": policy.Deny,
		"Read(~/.ssh/id)": policy.Deny, "Read(/srv/keys/a)": policy.Deny, "Edit(.env)": policy.Deny, "Edit(sub/.env)": policy.Allow,
	})
	for text, says := range map[string]string{
		"{\n  \"permissions\": {},\n}":         "s.json:3:1: ",
		`{"permissions": {"deny": "Bash"}}`:    "permissions.deny must be a list",
		`{"network": {"deniedDomains": [22]}}`: "list of strings",
		`{"name": "package"}`:                  "neither",
		`[]`:                                   "one JSON object",
	} {
		a.write("s.json", text)
		a.expect("import|s.json", 125, says)
	}
}
