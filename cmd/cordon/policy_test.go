package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
)

// policy writes the user's own.
func (u *user) policy(text string) {
	u.write(map[string]string{"../.config/cordon/policy.yaml": "version: 1\n" + text})
}

func TestADeniedFileIsHiddenFromEveryTool(t *testing.T) {
	u := newUser(t)
	u.policy("rules: [{deny: Read(.env)}]")
	u.write(map[string]string{".env": "DUMMY=1", "sub/.env": "DUMMY=2", "open": "DUMMY=open"})
	results := u.calls("--apply",
		`{"name":"Read","input":{"file_path":".env"}}`,
		`{"name":"Grep","input":{"pattern":"DUMMY","output_mode":"content"}}`,
		bash("cat .env"),
		bash("grep -r DUMMY . "+u.project),
		bash("x=.en; ln -s ${x}v link; cat link; cat .e*; python3 -c 'print(open(\".e\" \"nv\").read())'; rm link"),
		bash("ln -s sub/.e\"$(echo nv)\" link; mv sub moved"),
		`{"name":"Read","input":{"file_path":"link"}}`)
	u.expect(results[0], supervisor.Denied, "Read(.env)")
	u.expect(results[1], supervisor.OK, "DUMMY=open")
	u.expect(results[3], supervisor.OK, "DUMMY=open")
	for _, r := range results {
		if strings.Contains(r.Content, "DUMMY=1") || strings.Contains(r.Content, "DUMMY=2") {
			t.Errorf("a call returned %q", r.Content)
		}
	}
	u.prints("cat .env sub/.env", "DUMMY=1DUMMY=2")
}

func TestRulesDecideRealCalls(t *testing.T) {
	u := newUser(t)
	u.policy(`default: ask
rules:
  - allow: Bash(cd *)
  - allow: Bash(./test *)
  - allow: Bash(tail *)
  - deny: Bash(git push *)
    reason: Pushes go through review.
`)
	u.write(map[string]string{"p/test": "#!/bin/sh\necho passed"})
	const line = "cd p && CGO_ENABLED=0 ./test all 2>&1 | tail -5"
	u.prints("cordon run -c '"+line+"'", "passed\n")
	r, status := u.result("--write-through -c '" + line + "; make deploy'")
	if u.expect(r, supervisor.NeedsApproval, "make deploy"); status != 126 || r.Stdout != nil || strings.Contains(r.Content, "tail") {
		t.Errorf("got %+v", r)
	}
	u.fails("cordon run -- git -C . push", 126, "Pushes go through review.")
	u.fails("cordon run --dry-run -- env A=1 git push", 126, "dry run")
	u.prints("cordon run --dry-run p/../p/test || echo $?; cordon run --dry-run -- tail /etc/hostname", "126\n")
	u.prints("cordon run --policy <(echo 'version: 1') -- sh -c 'echo another'", "another\n")
}

func TestAGrantIsOnlyForItsCall(t *testing.T) {
	u := newUser(t)
	u.policy(`rules: [{allow: Bash(./fetch.sh), egress: [api.test]}]`)
	u.write(map[string]string{"fetch.sh": "#!/bin/sh\necho ran"})
	r := u.calls("", bash("./fetch.sh"), bash("./fetch.sh; curl http://api.test/"))
	if u.expect(r[0], supervisor.OK, "ran"); !slices.Equal(r[0].Decision.Grants, []string{"api.test"}) || r[1].Decision.Grants != nil {
		t.Errorf("got %+v and %+v", r[0].Decision, r[1].Decision)
	}
	u.prints(`cordon audit export | grep -c 'grants.\{3,5\}api.test'`, "1\n")
}

func TestABadPolicyRunsNothing(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{"../empty.yaml": "", "../bad.yaml": "version: 1\nlimits: {memroy: 1G}"})
	for flags, says := range map[string]string{
		"--policy ../missing.yaml": "missing.yaml", "--policy ../empty.yaml": "empty", "--policy ../bad.yaml": "bad.yaml:2:10",
		"--policy ''": "names no file", "--scope ../bad.yaml": "memory",
	} {
		u.fails("cordon run --write-through "+flags+" touch ran", 125, says)
	}
	u.policy("default: perhaps")
	u.fails("cordon run --write-through touch ran", 125, "policy.yaml:2")
	u.prints("ls", "")
}

func TestLayersOfPolicy(t *testing.T) {
	u := newUser(t)
	u.policy("limits: {memory: 256m, pids: 100}")
	u.write(map[string]string{
		"../etc/cordon/policy.yaml": "version: 1\nlimits: {memory: 512 MB}\nrules: [{deny: Bash(rm *)}]",
		"../scope.yaml":             "version: 1\nmode: plan",
	})
	r, _ := u.result("--memory 1G true")
	if limits := r.Decision.Limits; limits.Memory != 1<<30 || limits.Pids != 100 {
		t.Errorf("got %+v", limits)
	}
	u.fails("cordon run --plan touch f", 1, "Read-only file system")
	u.fails("cordon run --scope ../scope.yaml touch f", 1, "Read-only file system")
	const ceiling = "mount --bind ~/etc /etc; "
	u.fails(mayMount(ceiling+"cordon run --memory 1G --empty -- rm f"), 126, "memory is 512MiB, not 1GiB")
}

func TestARuleMovesARunToAVM(t *testing.T) {
	u := newVMUser(t)
	u.policy("rules: [{allow: Bash(./install), tier: microvm}, {deny: Read(.env)}]")
	u.write(map[string]string{"install": "#!/bin/sh\ngrep -r DUMMY= . --exclude=install", ".env": "DUMMY=1", "open": "DUMMY=open"})
	if r, _ := u.result("--emulate ./install"); r.Tier != "microvm" || r.Stdout.Text != "./open:DUMMY=open\n" {
		t.Errorf("got %+v", r)
	}
	if r, _ := u.result("--emulate true"); r.Tier != "namespace" {
		t.Errorf("got %+v", r)
	}
}
