package policy

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
)

// ruleList reads rules such as "deny Bash(git push *)", and numbers their lines.
func ruleList(texts ...string) []Rule {
	var rules []Rule
	for i, text := range texts {
		action, match, _ := strings.Cut(text, " ")
		rules = append(rules, Rule{Action: Action(action), Match: match, Line: i + 1})
	}
	return rules
}

type fataler interface{ Fatal(...any) }

// compiled puts each policy within those before it.
func compiled(t fataler, policies ...Policy) *Classifier {
	var outer *Classifier
	for _, p := range policies {
		c, err := NewClassifier(p)
		if err != nil {
			t.Fatal(err)
		}
		outer = c.Within(outer)
	}
	return outer
}

func bashCall(script string) Call { return Call{Tool: "Bash", Script: script} }

func parsedCall(t fataler, text string) Call {
	call, err := ParseCall(text)
	if err != nil {
		t.Fatal(err)
	}
	call.Roots, call.Home = []string{"/home/u/project"}, "/home/u"
	return call
}

func expectCalls(t *testing.T, c *Classifier, want map[string]Action) {
	t.Helper()
	for text, action := range want {
		if d := c.Decide(parsedCall(t, text)); d.Action != action {
			t.Errorf("%s: want %s, got %+v", text, action, d)
		}
	}
}

func TestAskNamesOnlyWhatIsNotAllowed(t *testing.T) {
	c := compiled(t, Policy{Default: Ask, Rules: ruleList("allow Bash(cd *)", "allow Bash(go test *)", "allow Bash(tail *)")})
	script := "cd p && CGO_ENABLED=0 go test ./... 2>&1 | tail -5"
	if d := c.Decide(bashCall(script)); d.Action != Allow {
		t.Errorf("got %+v", d)
	}
	d := c.Decide(bashCall(script + "; make deploy"))
	want := []Part{{"make deploy", len(script) + 2, len(script) + 13}}
	if d.Action != Ask || d.Rule != "default" || !slices.Equal(d.Parts, want) || !strings.Contains(d.Reason, "`make deploy`") || strings.Count(d.Reason, "`") != 2 {
		t.Errorf("got %+v", d)
	}
}

func TestDecisionAsJSON(t *testing.T) {
	c := compiled(t, Policy{File: "/p.yaml", Default: Allow, Limits: Limits{Timeout: time.Minute, Memory: 2 << 30, Disk: 1<<20 + 1},
		Rules: []Rule{{Action: Deny, Match: "Bash(git push *)", Reason: "Pushes go through review", Line: 7}}})
	d := c.Decide(bashCall("ls; sudo git push"))
	data, err := json.Marshal(d)
	want := `{"action":"deny","rule":"Bash(git push *)","reason":"The rule Bash(git push *) denies ` + "`sudo git push`" +
		`. Pushes go through review. Do without it, or ask the user to change the policy.","tier":"namespace","file":"/p.yaml","line":7,` +
		`"limits":{"timeout":"1m0s","memory":"2GiB","disk":"1048577"},"parts":[{"text":"sudo git push","start":4,"end":17}]}`
	if string(data) != want || err != nil {
		t.Errorf("got %s, %v", data, err)
	}
	var back Decision
	if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back, d) {
		t.Errorf("read back %+v, %v", back, err)
	}
}

func TestGrantsNeedTheWholeCall(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Rules: []Rule{
		{Action: Allow, Match: "Bash(./fetch.sh *)", Egress: []string{"api.test"}},
		{Action: Allow, Match: "Bash(./both.sh)", Egress: []string{"api.test", "other.test"}},
	}})
	for _, script := range lines(`
		./fetch.sh
		set -euo pipefail; cd /workspace && timeout 9 ./fetch.sh a 2>&1 | tee log | tail -3 || true
		sh -c './fetch.sh >out'
		./both.sh; ./fetch.sh`) {
		if d := c.Decide(bashCall(script)); d.Action != Allow || !slices.Equal(d.Grants, []string{"api.test"}) {
			t.Errorf("%s: %+v", script, d)
		}
	}
	for _, script := range lines(`
		curl http://api.test/
		true
		./fetch.sh; curl http://api.test/
		./fetch.sh $(curl http://api.test/)
		./fetch.sh | ./tail
		./fetch.sh | sort --compress-program=curl
		./fetch.sh; $X
		./fetch.sh; echo >/dev/tcp/api.test/80
		./fetch.sh; echo >$X
		BASH_ENV=x ./fetch.sh
		export X=1; ./fetch.sh
		printf -v PATH .; ./fetch.sh
		cd /tmp && ./fetch.sh
		/tmp/fetch.sh`) {
		if d := c.Decide(bashCall(script)); d.Action != Allow || d.Grants != nil {
			t.Errorf("%s: %+v", script, d)
		}
	}
}

func TestTierImageAndLimitsFollowTheCommand(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Limits: Limits{Timeout: time.Minute, Pids: 9}, Rules: []Rule{
		{Action: Allow, Match: "Bash(npm install *)", Tier: sandbox.MicroVM, Image: "node", Limits: Limits{Timeout: time.Hour}},
		{Action: Allow, Match: "Bash(pip *)", Image: "python"},
	}})
	for script, want := range map[string]Decision{
		"ls":                 {Tier: sandbox.Namespace, Limits: Limits{Timeout: time.Minute, Pids: 9}},
		"ls && npm install":  {Tier: sandbox.MicroVM, Image: "node", Limits: Limits{Timeout: time.Hour, Pids: 9}},
		"X=1 ./npm -g i foo": {Tier: sandbox.MicroVM, Image: "node", Limits: Limits{Timeout: time.Minute, Pids: 9}},
		"npm $X":             {Tier: sandbox.MicroVM, Limits: Limits{Timeout: time.Minute, Pids: 9}},
	} {
		if d := c.Decide(bashCall(script)); d.Action != Allow || d.Tier != want.Tier || d.Image != want.Image || d.Limits != want.Limits {
			t.Errorf("%s: %+v", script, d)
		}
	}
	if d := c.Decide(bashCall("npm install; pip list")); d.Action != Deny || !strings.Contains(d.Reason, "separate calls") {
		t.Errorf("two images: %+v", d)
	}
}

func TestToolsAndPaths(t *testing.T) {
	expectCalls(t, compiled(t, Policy{Default: Ask, Rules: ruleList("allow Read", "deny Read(.env)", "deny Read(secrets/**)", "deny Read(/top)", "deny Read(~/project/key)",
		"deny Read(//etc/shadow)", "allow Edit(src/**)", "ask Edit(*.{lock,sum})", "allow RunCode(py)", "deny Bash(git push *)", "deny JobKill")}), map[string]Action{
		"Read(a.go)": Allow, "Read(.env)": Deny, "Read(a/b/.env)": Deny, "Read(.env/x)": Deny, "Read(.envrc)": Allow, "Read(\x01/.env)": Deny, "Read(/home/u/project/x/../.env)": Deny,
		"Read(a/secrets/b)": Deny, "Grep(secrets)": Deny, "Glob": Allow, "Read(top)": Deny, "Read(a/top)": Allow, "Read(key)": Deny, "Read(../etc/shadow)": Deny,
		"Write(src/a/b.go)": Allow, "Edit(lib/src/b.go)": Ask, "Edit(src/go.sum)": Ask, "Write(src/.env)": Deny, "Edit(src/../a)": Ask,
		"RunCode(python)": Allow, "RunCode(go)": Ask, "JobOutput": Allow, "ReadOutput": Allow, "JobKill": Deny,
	})
	expectCalls(t, compiled(t, Policy{Default: Allow, Mode: Plan}), map[string]Action{"Write(a)": Deny, "Edit(a)": Deny, "Read(a)": Allow, "Bash(echo >a)": Allow})
	expectCalls(t, compiled(t, Policy{Default: Allow, Only: []string{"a/b/**"}}), map[string]Action{
		"Read(a/b/c)": Allow, "Read(a/c)": Deny, "Grep": Allow, "Glob(a)": Allow, "Glob(z)": Deny, "Read(/usr/include/a.h)": Allow})
	expectCalls(t, compiled(t, Policy{Default: "yes"}), map[string]Action{"Bash(ls)": Deny, "Read(a)": Deny})
}

func TestShellCallsInOtherForms(t *testing.T) {
	c := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(git push *)")})
	for want, calls := range map[Action][]Call{
		Deny: {{Tool: "Bash", Args: []string{"git", "push"}}, {Tool: "Bash", Args: []string{"sh", "-c", "echo 'a'; git push"}},
			{Tool: "RunCode", Language: "bash", Script: "git push"}, {Tool: "RunCode", Language: "sh", Script: "echo &>/dev/null git push"}},
		Allow: {{Tool: "Bash", Args: []string{"echo", "$(git push)", ";", "git", "push"}}, {Tool: "Bash", Args: []string{"if"}},
			{Tool: "RunCode", Language: "python", Script: "git push"}},
	} {
		for _, call := range calls {
			if d := c.Decide(call); d.Action != want {
				t.Errorf("%+v: %+v", call, d)
			}
		}
	}
}

func TestScriptsPastTheBounds(t *testing.T) {
	strict := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(git push *)")})
	lax := compiled(t, Policy{Default: Allow, Rules: ruleList("deny Read(.env)")})
	for name, script := range map[string]string{
		"long":          "echo " + strings.Repeat("a", 1<<20),
		"many":          strings.Repeat("a;", 50_000),
		"chained":       strings.Repeat("a&&", 50_000) + "a",
		"subshells":     strings.Repeat("( ", 100_000),
		"substitutions": strings.Repeat("echo $(", 40) + strings.Repeat(")", 40),
		"arithmetic":    "echo $((" + strings.Repeat("(", 200_000),
		"wrappers":      strings.Repeat("nice ", 40_000) + "a",
		"evals":         strings.Repeat("eval ", 40_000) + "a",
		"variables":     strings.Repeat("a=1 ", 50_000) + "sh -c '" + strings.Repeat("a;", 1900) + "'",
		"braces":        "git " + strings.Repeat("{a,b}", 30),
		"doubling":      "a=" + strings.Repeat("x", 100_000) + "; git " + strings.Repeat("$a", 50_000),
	} {
		if d := strict.Decide(bashCall(script)); d.Action != Ask || len(d.Reason) > 1000 {
			t.Errorf("%s: %s, %.1000s", name, d.Action, d.Reason)
		}
		if d := lax.Decide(bashCall(script)); d.Action != Allow {
			t.Errorf("%s without Bash rules: %s", name, d.Action)
		}
	}
}

func TestFaultyRulesNameTheFix(t *testing.T) {
	for _, c := range []struct {
		match, fix string
		offset     int
	}{
		{"bash(ls)", "write Bash(ls)", 0}, {"Bash ls", "write Bash(ls)", 0}, {"git push", "Bash(git push)", 0}, {"Bash(ls", "closing parenthesis", 7},
		{"Bash()", "Bash alone", 5}, {"Bash(a && b)", "one rule for each", 7}, {"Bash(echo 'a)", "never closed", 10}, {"Bash(a > b)", "Edit(", 7},
		{"Write(a)", "Edit(a)", 0}, {"Grep(a)", "Read(a)", 0}, {"WebFetch(domain:a.b)", "egress", 0}, {"Task", "the tools are", 0},
		{"Read(a[b)", "bracket", 6}, {"Read(../a)", "//path", 5}, {"Read(!a)", "negated", 5}, {"RunCode(a b)", "RunCode(python)", 8}, {"JobKill(1)", "alone", 8},
	} {
		_, err := NewClassifier(Policy{Rules: ruleList("allow Read", "deny "+c.match)})
		var fault *RuleError
		if !errors.As(err, &fault) || fault.Index != 1 || fault.Line != 2 || fault.Offset != c.offset || !strings.Contains(fault.Message, c.fix) {
			t.Errorf("%s: %#v", c.match, err)
		}
	}
}

func TestLayers(t *testing.T) {
	ceiling := Policy{File: "/etc/p", Images: []string{"a", "b"}, Limits: Limits{Timeout: time.Hour, Pids: 5}, Brakes: Brakes{Denials: 3},
		Rules: ruleList("ask Bash(rm *)", "deny Read(.env)")}
	inner := Policy{Default: Allow, Images: []string{"b", "c"}, Limits: Limits{Timeout: time.Minute, Pids: 9}, Brakes: Brakes{Denials: 9, Repeats: 4, Pause: time.Second},
		Only: []string{"src/**", "/home"}, Rules: append(ruleList("allow Bash(rm *)", "deny Edit(~/project/a)", "deny Edit(//opt/b)"),
			Rule{Action: Allow, Match: "Bash(slow)", Limits: Limits{Timeout: 9 * time.Hour}}, Rule{Action: Allow, Match: "Bash(odd)", Image: "c"})}
	c := compiled(t, ceiling, inner)
	expectCalls(t, c, map[string]Action{"Bash(ls)": Allow, "Bash(rm z)": Ask, "Bash(odd)": Deny, "Read(src/.env)": Deny})
	expectCalls(t, compiled(t, ceiling), map[string]Action{"Bash(ls)": Deny, "Bash(rm z)": Ask, "Bash(rm z; ls)": Deny})
	if d := c.Decide(bashCall("slow")); d.Limits != (Limits{Timeout: time.Hour, Pids: 5}) || d.Image != "b" {
		t.Errorf("got %+v", d)
	}
	if d := c.Decide(bashCall("rm z")); d.File != "/etc/p" || d.Line != 1 {
		t.Errorf("got %+v", d)
	}
	if p := c.Effective(); p.Default != Allow || p.Limits != (Limits{Timeout: time.Minute, Pids: 5}) || p.Brakes != (Brakes{Denials: 3, Repeats: 4}) {
		t.Errorf("got %+v", p)
	}
	want := Paths{Hidden: []string{"**/.env"}, ReadOnly: []string{"a", "/opt/b"}, Only: [][]string{{"src/**", "home"}}}
	if got := c.Paths("/home/u/project", "/home/u"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEgressUnderLayers(t *testing.T) {
	grant := func(entries ...string) []Rule { return []Rule{{Action: Allow, Match: "Bash(get)", Egress: entries}} }
	outer := Policy{Egress: &netpolicy.Policy{Allow: []string{"*.a.test"}, Deny: []string{"bad.a.test"}}, Rules: grant("b.test")}
	inner := Policy{Default: Allow, Rules: grant("x.a.test", "bad.a.test", "b.test", "c.test")}
	scope := Policy{Egress: &netpolicy.Policy{Allow: []string{"x.a.test", "c.test"}}}
	if got := compiled(t, outer, inner).Decide(bashCall("get")).Grants; !slices.Equal(got, []string{"b.test", "x.a.test"}) {
		t.Errorf("got %v", got)
	}
	c := compiled(t, outer, inner, scope)
	if got := c.Decide(bashCall("get")).Grants; !slices.Equal(got, []string{"x.a.test"}) {
		t.Errorf("in a scope, got %v", got)
	}
	for host, want := range map[string]netpolicy.Action{"x.a.test": netpolicy.Allow, "y.a.test": netpolicy.Deny, "c.test": netpolicy.Deny} {
		if v := c.DecideHost(host, 443); v.Action != want {
			t.Errorf("%s: %+v", host, v)
		}
	}
	if c := compiled(t, inner); c.DecideHost("c.test", 443).Action != netpolicy.Deny || c.DecideHost("c.test", 443, "c.test").Action != netpolicy.Allow {
		t.Error("without an egress section, only a grant may allow")
	}
	if v := compiled(t, outer).DecideHost("bad.a.test", 443, "*.a.test"); v.Action != netpolicy.Deny {
		t.Errorf("a grant beat a denial: %+v", v)
	}
}

func TestHashFollowsMeaning(t *testing.T) {
	hash := func(file string, rules ...string) string {
		return compiled(t, Policy{File: file, Rules: ruleList(rules...)}).Hash()
	}
	base := hash("/a", "deny Bash(git push *)", "ask Read(/x)")
	if hash("/b", "ask Read(./x)", "deny Bash(git  push:*)") != base {
		t.Error("order, spelling or place changed the hash")
	}
	if hash("/a", "ask Bash(git push *)", "ask Read(/x)") == base || hash("/a", "deny Bash(git push *)", "ask Read(x)") == base {
		t.Error("a change of meaning kept the hash")
	}
}

func TestLint(t *testing.T) {
	c := compiled(t, Policy{Rules: ruleList("deny Bash(git *)", "allow Bash(git status)", "allow Bash(ls *)", "allow Bash(ls:*)", "allow Bash(ls -l)",
		"deny Read(secrets/**)", "allow Edit(/a/secrets/*.key)", "deny Read(/etc/passwd)", "deny Bash(for *)", "allow Bash(go *)", "deny Bash(go run *)",
		"allow Edit(*.go)", "ask Edit(/*.go)", "allow Bash(gitk)")})
	want := map[int]string{2: "shadowed by the deny rule Bash(git *) on line 1", 4: "duplicate", 5: "redundant", 7: "shadowed", 8: "//etc/passwd", 9: "never match"}
	for _, w := range c.Lint() {
		if want[w.Line] == "" || !strings.Contains(w.Message, want[w.Line]) {
			t.Errorf("unexpected %+v", w)
		}
		delete(want, w.Line)
	}
	if len(want) > 0 {
		t.Errorf("missing %v", want)
	}
}

func TestSuggest(t *testing.T) {
	var calls []Call
	for _, text := range []string{"Bash(cd a && go test ./a)", "Bash(CGO_ENABLED=0 timeout 9 go test ./b >out/log)", "Bash(sh -c 'git -C a status')", "Bash(sh build.sh -x)",
		"Bash(npm run build)", "Bash(python3 -m pytest -q)", "Bash(rm -rf build)", "Bash(FOO=1 make)", `Bash(node -e 'f("a*")')`, "Bash(sudo apt-get update)",
		"Edit(src/a/x.go)", "Write(src/a/b/y.go)", "Read(go.mod)", "Grep", "RunCode(python)", "JobOutput"} {
		calls = append(calls, parsedCall(t, text))
	}
	got := Suggest(append(calls, bashCall("$CMD"), bashCall("git $X")))
	want := []string{"Bash(FOO=1 make)", "Bash(apt-get update *)", "Bash(cd *)", "Bash(git status *)", "Bash(go test *)", `Bash(node -e "f(\"a\*\")" *)`, "Bash(npm run build *)",
		"Bash(python3 -m pytest *)", "Bash(rm -rf build)", "Bash(sh build.sh *)", "Bash(sudo apt-get update)", "Edit(./out/log)", "Edit(./src/a/**)", "Read(./**)", "RunCode(python)"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	var p Policy
	for _, match := range got {
		p.Rules = append(p.Rules, Rule{Action: Allow, Match: match})
	}
	for _, call := range calls {
		if d := compiled(t, p).Decide(call); d.Action != Allow {
			t.Errorf("%s: %s", call, d.Reason)
		}
	}
}
