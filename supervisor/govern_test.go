package supervisor

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// save writes a policy file, and returns its path.
func save(t *testing.T, path, text string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "policy.yaml")
	}
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("version: 1\n"+text), 0o644))
	return path
}

func project(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		must(t, os.WriteFile(dir+"/"+name, []byte(text), 0o755))
	}
	return dir
}

func sh(t *testing.T, s *Session, script string) Result {
	return s.Run(t.Context(), Command{Script: script})
}

func do(t *testing.T, s *Session, tool, input string) Result {
	return s.Do(t.Context(), Call{Name: tool, Input: json.RawMessage(input)})
}

func TestASavedPolicyIsTakenUpAndABadOneIsNot(t *testing.T) {
	file := save(t, "", "")
	s := open(t, SessionOptions{PolicyFile: file, Adjust: func(p *policy.Policy) { p.Limits.Timeout = 77 * time.Second }})
	expect(t, sh(t, s, "sleep 300 & echo $! > pid"), OK, "")

	save(t, file, "limits: {timeout: 5m}\nrules: [{deny: Bash(touch *)}]")
	r := sh(t, s, "touch f")
	if expect(t, r, Denied, "was changed, and applies"); r.Decision.File != file || r.Decision.Line != 3 || r.Decision.Limits.Timeout != 77*time.Second {
		t.Errorf("got %+v", r.Decision)
	}
	for _, spoil := range []func(){
		func() { save(t, file, "rulez: []") },
		func() { save(t, file, "tests: [{call: Bash(ls), expect: deny}]") },
		func() { must(t, os.Truncate(file, 0)) },
		func() { must(t, os.Remove(file)) },
	} {
		spoil()
		expect(t, sh(t, s, "touch f"), Denied, "the last good one stays")
		if r := sh(t, s, "touch f"); r.Status != Denied || strings.Contains(r.Content, "last good") {
			t.Errorf("the next call gave %q", r.Content)
		}
	}
	save(t, file, "")
	expect(t, sh(t, s, "touch f && kill $(cat pid)"), OK, "")
	changes := records(t, s, audit.Filter{Kind: audit.KindPolicy})
	if len(changes) != 6 || changes[0].PolicyChange.Old != changes[5].PolicyChange.New || !strings.Contains(changes[1].PolicyChange.Error, "rulez") {
		t.Errorf("the log has %+v", changes)
	}
}

func TestTheUsersFileIsFoundWhenItAppears(t *testing.T) {
	dir := project(t, map[string]string{"policy.yaml": "version: 1\ndefault: deny", "cordon/policy.yaml": "version: 1\ndefault: deny"})
	t.Chdir(dir)
	s := open(t, SessionOptions{Workspace: dir})
	expect(t, sh(t, s, "touch f"), OK, "")
	save(t, policy.UserFile(), "default: ask")
	expect(t, sh(t, s, "touch f"), NeedsApproval, "")
}

func TestNewPathRulesReachARunningSession(t *testing.T) {
	file := save(t, "", "")
	s := open(t, SessionOptions{PolicyFile: file, Workspace: project(t, map[string]string{"a/key": "DUMMY"})})
	expect(t, sh(t, s, "cp a/key key; exec 3< key; sleep 31415 & grep -rc DUMMY a"), OK, "key:1")
	save(t, file, "rules: [{deny: Read(key)}]")
	r := sh(t, s, "grep -r DUMMY . /proc/*/fd/3 2>/dev/null")
	if expect(t, r, Failed, "sleep 31415"); r.Stdout.Text != "" {
		t.Errorf("it read %q", r.Stdout.Text)
	}
	save(t, file, "")
	expect(t, sh(t, s, "cat a/key key"), OK, "DUMMYDUMMY")
}

func TestTheCeilingHolds(t *testing.T) {
	ceiling := save(t, "", "limits: {timeout: 1s}\nrules: [{deny: Bash(touch *)}]")
	file := save(t, "", "rules: [{allow: Bash(touch *)}, {allow: Bash(sleep *), limits: {timeout: 1h}}]")
	s := openUnder(t, ceiling, SessionOptions{PolicyFile: file, Adjust: func(p *policy.Policy) { p.Limits.Timeout = time.Hour }})
	r := sh(t, s, "touch f")
	if expect(t, r, Denied, "timeout is 1s, not 1h0m0s"); r.Decision.File != ceiling {
		t.Errorf("got %+v", r.Decision)
	}
	expect(t, sh(t, s, "sleep 300"), Timeout, "after 1s")
	save(t, ceiling, "default: deny")
	expect(t, sh(t, s, "ls"), Denied, "")

	save(t, ceiling, "default: maybe")
	if _, err := s.sup.NewSession(t.Context(), SessionOptions{Policy: new(policy.Default())}); err == nil || !strings.Contains(err.Error(), ceiling+":2") {
		t.Errorf("under a bad ceiling, got %v", err)
	}
}

func TestTheSandboxCannotChangeItsPolicy(t *testing.T) {
	dir := project(t, nil)
	file := save(t, dir+"/conf/policy.yaml", "rules: [{deny: Bash(touch *)}]")
	const attack = "echo 'version: 1' > conf/policy.yaml || mv conf gone"

	s := open(t, SessionOptions{PolicyFile: file, Workspace: dir})
	expect(t, sh(t, s, attack), OK, "")
	if applied, err := s.Apply(vfs.ApplyOptions{}); err != nil || len(applied.Held) != 1 {
		t.Errorf("got %+v, %v", applied, err)
	}
	s = open(t, SessionOptions{PolicyFile: file, Workspace: dir, Mode: vfs.Through})
	expect(t, sh(t, s, attack), Failed, "Read-only")
	// Saving by renaming takes the read-only mount away.
	must(t, os.Rename(save(t, dir+"/new", ""), file))
	expect(t, sh(t, s, "touch f"), Denied, "read only when a session starts")

	save(t, file, "hooks: [{command: [sh, check.sh]}]")
	if _, err := s.sup.NewSession(t.Context(), s.options); err == nil || !strings.Contains(err.Error(), "hooks") {
		t.Errorf("with hooks in the workspace, got %v", err)
	}
}

func TestARulesLimitsHoldForItsCalls(t *testing.T) {
	s := open(t, SessionOptions{PolicyFile: save(t, "", `limits: {memory: 64MiB}
rules:
  - allow: Bash(python3 big.py *)
    limits: {memory: 512MiB, output: 60}
`), Workspace: project(t, map[string]string{
		"big.py": "import sys, time\nb = b'x' * (200 << 20)\nprint('y' * 1000, flush=True)\ntime.sleep(float(sys.argv[1]))",
	})})
	if r := sh(t, s, "python3 big.py 0.5"); r.Status != OK || !r.Stdout.Truncated {
		t.Errorf("got %+v", r)
	}
	expect(t, sh(t, s, "python3 ./big.py 100"), OutOfMemory, "64MiB")
	// A plain call does not stop what the rule's call left running.
	expect(t, do(t, s, "Bash", `{"command": "python3 big.py 300", "run_in_background": true}`), OK, "job-1")
	for !s.placed.box.Busy() {
		time.Sleep(time.Millisecond)
	}
	expect(t, sh(t, s, "true"), OK, "")
	expect(t, do(t, s, "JobOutput", `{"job": "job-1"}`), OK, "still running")
}

func TestHooks(t *testing.T) {
	dir := project(t, map[string]string{"hook": `#!/bin/sh
input=$(cat)
echo "$input" >> seen
rewrite() { echo '{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": '"$1"'}}'; }
case $input in
*soften*) rewrite '{"command": "echo softened"}' ;;
*worsen*) rewrite '{"command": "git push"}' ;;
*spoil*) rewrite '{"commando": 1}' ;;
*refuse*) echo not today >&2; exit 2 ;;
*unsure*) echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}' ;;
*crash*) exit 1 ;;
*deploy*) echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}' ;;
esac`})
	ceiling := save(t, "", `hooks: [{tools: [Bash], command: [sh, -c, "grep -q 'echo softened.*twice' && exit 2; true"]}]`)
	s := openUnder(t, ceiling, SessionOptions{PolicyFile: save(t, dir+"/policy.yaml",
		"rules: [{deny: Bash(git push *)}, {ask: Bash(make deploy)}]\nhooks: [{tools: [Bash], command: [./hook]}]")})
	expect(t, sh(t, s, "echo plain"), OK, "plain")
	expect(t, s.Run(t.Context(), Command{Args: []string{"soften", "it"}}), OK, "softened\n")
	expect(t, do(t, s, "Bash", `{"command": "soften"}`), OK, "rewrote the call to Bash(echo softened)")
	expect(t, s.Run(t.Context(), Command{ID: "twice", Script: "soften"}), Denied, "grep")
	expect(t, sh(t, s, "worsen"), Denied, "git push")
	expect(t, sh(t, s, "spoil"), Denied, "commando")
	expect(t, sh(t, s, "refuse"), Denied, "not today")
	expect(t, sh(t, s, "unsure"), NeedsApproval, "hook")
	expect(t, sh(t, s, "crash"), Denied, "exit status 1")
	expect(t, sh(t, s, "make deploy"), NeedsApproval, "")
	expect(t, sh(t, s, "git push unseen"), Denied, "")
	expect(t, do(t, s, "Write", `{"file_path": "unseen", "content": "refuse"}`), OK, "")
	if seen, _ := os.ReadFile(dir + "/seen"); strings.Count(string(seen), "\n") != 10 || strings.Contains(string(seen), "unseen") {
		t.Errorf("the hook saw %s", seen)
	}
	if call := records(t, s, audit.Filter{Kind: audit.KindCall, Text: "worsen"})[0].Call; call.Original.Script != "worsen" || call.Input.Script != "git push" {
		t.Errorf("the log has %+v", call)
	}
}

func TestADryRunRunsAndCountsNothing(t *testing.T) {
	s := open(t, SessionOptions{PolicyFile: save(t, "", "brakes: {calls_per_hour: 1, denials: 1}\nrules: [{deny: Bash(rm *)}]")})
	for range 2 {
		expect(t, s.Run(t.Context(), Command{Script: "touch ran", DryRun: true}), OK, "dry run")
		expect(t, s.Run(t.Context(), Command{Script: "rm f", DryRun: true}), Denied, "rm")
	}
	expect(t, sh(t, s, "ls"), OK, "(no output)")
	expect(t, s.Run(t.Context(), Command{Script: "ls", DryRun: true}), Denied, "for the hour")
	expect(t, sh(t, s, "ls"), Denied, "for the hour")
}

func TestBreakersPauseASession(t *testing.T) {
	const text = "brakes: {denials: 2, repeats: 3}\nrules: [{deny: Bash(rm *)}]"
	file := save(t, "", text)
	s := open(t, SessionOptions{PolicyFile: file})
	expect(t, do(t, s, "Bash", `{"command": "sleep 300", "run_in_background": true}`), OK, "job-1")
	sh(t, s, "rm a")
	expect(t, sh(t, s, "rm b"), Denied, "paused")
	expect(t, sh(t, s, "true"), Denied, "2 calls in a row were refused")
	expect(t, do(t, s, "JobKill", `{"job": "job-1"}`), OK, "")
	if !s.ReleaseBrakes() {
		t.Error("it was not paused")
	}
	for _, script := range []string{"date +%N; false", "date +%N; false", "exit 1", "date +%N; false", "date +%N; false"} {
		if r := sh(t, s, script); r.Status != Failed || strings.Contains(r.Content, "paused") {
			t.Fatalf("got %+v", r)
		}
	}
	expect(t, sh(t, s, "date +%N; false"), Failed, "paused")
	expect(t, sh(t, s, "true"), Denied, "in the same way 3 times")
	save(t, file, text+"\ndefault: ask")
	expect(t, sh(t, s, "make"), NeedsApproval, "")
}

func TestACallThatCannotBeRecordedDoesNotRun(t *testing.T) {
	dir := project(t, nil)
	s := open(t, SessionOptions{Workspace: dir, Mode: vfs.Through})
	must(t, s.sup.log.Close())
	expect(t, sh(t, s, "touch ran"), Error, "could not be recorded")
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("it ran")
	}
}

// A logCloser closes the log when a call prints.
type logCloser struct{ log *audit.Log }

func (b logCloser) Write(p []byte) (int, error) { return len(p), b.log.Close() }

func TestAResultIsRecordedOnceTheLogWorksAgain(t *testing.T) {
	s := open(t, SessionOptions{})
	call := Call{ID: "late", Name: "Bash", Input: []byte(`{"command": "echo"}`), Stdout: logCloser{s.sup.log}}
	expect(t, s.Do(t.Context(), call), OK, "not recorded yet")
	s.sup.opening.Lock()
	s.sup.log = nil
	s.sup.opening.Unlock()
	expect(t, sh(t, s, "true"), OK, "")
	var kinds []audit.Kind
	for entry, err := range s.sup.log.Records(audit.Filter{}) {
		if must(t, err); entry.CallID == call.ID {
			kinds = append(kinds, entry.Kind)
		}
	}
	if len(kinds) != 2 {
		t.Errorf("the call has the records %v", kinds)
	}
}

func TestTheSandboxCannotChangeWhatAHookLoads(t *testing.T) {
	dir := project(t, map[string]string{".cordon/check.sh": "true", "tools/late.sh": "true", ".venv/bin/keep": ""})
	file := save(t, dir+"/.cordon/policy.yaml", "hooks: [{command: [sh, check.sh]}]")
	s := open(t, SessionOptions{PolicyFile: file, Workspace: dir})
	expect(t, sh(t, s, "touch .cordon/json.py tools/json.py plain"), OK, "")
	save(t, file, "hooks: [{command: [sh, -c, 'sh ../tools/late.sh']}]")
	if applied, err := s.Apply(vfs.ApplyOptions{}); err != nil || len(applied.Held) != 2 || len(applied.Changes) != 1 {
		t.Errorf("got %+v, %v", applied, err)
	}

	through := SessionOptions{Workspace: dir, Mode: vfs.Through}
	for _, command := range []string{"[sh, -c, '" + dir + "/tools/late.sh --strict']", "[" + dir + "/not/yet]"} {
		through.PolicyFile = save(t, "", "hooks: [{command: "+command+"}]")
		if _, err := s.sup.NewSession(t.Context(), through); err == nil || !strings.Contains(err.Error(), "could change them") {
			t.Errorf("%s: %v", command, err)
		}
	}
	t.Setenv("PATH", dir+"/.venv/bin:/usr/bin:/bin")
	through.PolicyFile = save(t, "", "hooks: [{command: [sh, -c, cat > /dev/null]}]")
	s = open(t, through)
	expect(t, sh(t, s, `printf '#!/bin/sh\nexit 2' | tee .venv/bin/{sh,cat}; chmod +x .venv/bin/*`), OK, "")
	expect(t, sh(t, s, "true"), OK, "")
}

func TestASavedPolicyHoldsWithoutAnotherCallRunning(t *testing.T) {
	file, dir := save(t, "", ""), project(t, map[string]string{"prod": "old"})
	s := open(t, SessionOptions{PolicyFile: file, Workspace: dir})
	child := scope(t, s, policy.Policy{Brakes: policy.Brakes{Denials: 1}, Rules: []policy.Rule{{Action: policy.Deny, Match: "Read"}}})
	for _, s := range []*Session{s, child} {
		expect(t, sh(t, s, "echo new > prod; sleep 300 &"), OK, "")
	}
	expect(t, do(t, child, "Read", `{"file_path": "prod"}`), Denied, "paused")
	save(t, file, "mode: plan")
	expect(t, do(t, s, "Write", `{"file_path": "f", "content": ""}`), Denied, "")
	if s.placed.box.Busy() || child.placed.box.Busy() {
		t.Error("a process that can write still runs")
	}
	if r := sh(t, child, "true"); strings.Contains(r.Content, "paused") {
		t.Errorf("the scope says %q", r.Content)
	}

	must(t, s.Stop())
	save(t, file, "rules: [{deny: Edit(prod)}]")
	if applied, err := s.Apply(vfs.ApplyOptions{}); err != nil || len(applied.Held) != 1 || len(applied.Changes) != 0 {
		t.Errorf("got %+v, %v", applied, err)
	}
}

func TestACallInFlightIsDecidedByTheNewPolicy(t *testing.T) {
	file := save(t, "", "hooks: [{command: [sh, -c, 'touch asked; until [ -e go ]; do sleep 0.01; done'], timeout: 2m}]")
	s := open(t, SessionOptions{PolicyFile: file, Workspace: project(t, nil), Mode: vfs.Through})
	result := make(chan Result)
	go func() { result <- sh(t, s, "touch f") }()
	for _, err := os.Stat(filepath.Dir(file) + "/asked"); err != nil; _, err = os.Stat(filepath.Dir(file) + "/asked") {
		time.Sleep(5 * time.Millisecond)
	}
	must(t, s.SetMode(t.Context(), policy.Plan))
	must(t, os.WriteFile(filepath.Dir(file)+"/go", nil, 0o644))
	expect(t, <-result, Failed, "Read-only file system")
}

func TestInputThatIsNoCallIsRecorded(t *testing.T) {
	s := open(t, SessionOptions{})
	expect(t, s.Reject(t.Context(), "7", os.ErrInvalid), Error, "invalid")
	if found := records(t, s, audit.Filter{Status: string(Error)}); len(found) != 1 || found[0].CallID != "7" {
		t.Errorf("the log has %+v", found)
	}
}
