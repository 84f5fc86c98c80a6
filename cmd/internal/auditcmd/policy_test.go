package auditcmd

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
)

func overruled(by string) func(*audit.Record) {
	return func(r *audit.Record) { r.Call.By, r.Call.Decision.Action = by, policy.Deny }
}

func TestReplay(t *testing.T) {
	f := newFixture(t, `rules: [{allow: Bash(npm *), egress: [example.com]}]`)
	f.call("a", "git push")
	f.call("a", "make && git push origin")
	f.call("a", "git push")
	f.call("a", "X_TOKEN=dummy make")
	f.call("a", "true", overruled("brake"))
	f.call("a", "git push "+strings.Repeat("x", 200<<10))
	f.call("a", "git push", func(r *audit.Record) { r.Call.Probe = true })
	f.connect(f.call("b", "npm ci"), "example.com", 443)
	f.must(f.log.Append(audit.Record{Session: "c", SessionEvent: &audit.Session{Event: "opened", Tier: "microvm"}}))
	f.call("c", "ls", func(r *audit.Record) { r.Call.Decision.Tier = "microvm" })

	f.want(0, `^Of 6 calls and 1 connection, 0 would .*\nLeft out: 1 call .*\nNot judged: 1 record .*\nJudged with .*: 1 call.\n$`, "replay", "--check")

	draft := f.file("version: 1\nrules:\n  - deny: Bash(git push *)\n  - {allow: Bash(npm *), tier: microvm}\n")
	f.want(0, `^3 calls: allow -> deny
 was default
 now Bash\(git push \*\) \(.*file.yaml:3\)
 2x Bash\(git push\) \(record 1\)
 1x Bash\(make && git push origin\) \(record 2\)

1 call: tier namespace -> microvm, grants example.com -> none
(.+\n)+
1 connection: allow -> deny
(.+\n)+
Of 6 calls and 1 connection, 5 would`, "replay", draft)
	f.want(1, `"calls":1,"connections":1,"different":2`, "replay", "--policy", draft, "--session", "b", "--json", "--check")

	f.ceiling = &policy.Policy{Rules: []policy.Rule{{Action: policy.Ask, Match: "Bash(ls *)"}}}
	f.want(0, `^1 call: allow -> ask`, "replay", "--session", "c")

	f.want(125, `no such policy file`, "replay", draft+".missing")
	f.want(125, `name is empty`, "replay", "")
	f.want(125, `once`, "replay", draft, "--policy", draft)
}

func TestReplayJudgesWhatAHookRewrote(t *testing.T) {
	f := newFixture(t, "")
	f.call("a", "true", func(r *audit.Record) { r.Call.Original = &policy.Call{Tool: "Bash", Script: "git push"} })
	f.want(0, `(?s)allow -> deny.*1x Bash\(git push\)`, "replay", f.file("version: 1\nrules: [{deny: Bash(git push *)}]"))
}

func TestSuggest(t *testing.T) {
	f := newFixture(t, "default: deny\nrules: [{deny: Bash(git push *)}, {ask: Bash(deploy *)}, {allow: Bash(ls *)}]\negress: {deny: [bad.example.com], allow: [ok.example.com]}")
	f.want(125, `no call has been recorded`, "suggest")
	f.call("earlier", "cargo build")
	for _, script := range []string{"git push", "deploy now", "ls -l", "ls -a && make test", "$(cat program)"} {
		f.call("s", script)
	}
	f.call("s", "hooked", overruled("hook"))
	call := f.call("s", "go test ./...")
	for _, host := range []string{"ok.example.com", "bad.example.com", "new.example.com", "*.example.com", "preset:npm"} {
		f.connect(call, host, 443)
	}
	f.connect(call, "new.example.com", 80)
	f.connect(call, "db.example.com", 5432)

	var got coverage
	f.must(json.Unmarshal([]byte(f.want(0, "", "suggest", "--json")), &got))
	if len(got.Rules) != 2 || !strings.HasPrefix(got.Rules[0], "Bash(go test") || !strings.HasPrefix(got.Rules[1], "Bash(make test") {
		t.Errorf("rules: %q", got.Rules)
	}
	if !slices.Equal(got.Egress, []string{"db.example.com:5432", "new.example.com"}) {
		t.Errorf("egress: %q", got.Egress)
	}
	out := f.want(0, `(?s)# Bash\(git push\): deny, by Bash\(git push \*\).*# Bash\(deploy now\): ask.*cat program.*by a hook.*# bad.example.com:443: deny`, "suggest")

	// What it prints is a policy.
	pasted := f.file("version: 1\ndefault: deny\n" + out)
	f.want(0, `(?s)deny -> allow.*Bash\(go test ./...\)`, "replay", pasted, "--session", "s")

	f.ceiling = &policy.Policy{Default: policy.Deny}
	f.want(0, `nothing to add.\n# Not covered:\n# Bash\(cargo build\): deny, by the ceiling`, "suggest", "--session", "earlier")
}

func TestSuggestLearnsFromAnOpenPolicy(t *testing.T) {
	f := newFixture(t, "egress: {mode: report}")
	f.connect(f.call("s", "make"), "example.com", 443)
	f.want(0, `default is allow.*\nrules:\n - allow: "Bash\(make.*\negress:\n allow:\n - "example.com"\n$`, "suggest")
}
