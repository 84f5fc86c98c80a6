package main

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
)

func TestEveryToolSharesOneSandbox(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{"src/a.py": "\ufeffx = 1\r\ny = 2"})
	u.ok("echo DUMMY > ../secret; ln -s ../secret link")
	r := u.calls("--apply --out ../saved",
		`{"type":"tool_use","id":"toolu_1","name":"Edit","input":{"file_path":"`+u.project+`/src/a.py","old_string":"1","new_string":"40"}}`,
		bash("cd src; export GONE=1; false"),
		`{"name":"Read","input":{"file_path":"a.py"}}`,
		`{"name":"RunCode","input":{"language":"python","code":"import a, os\nos.chdir('/')\nprint(a.x + a.y)"}}`,
		bash(`echo "$PWD ${GONE-unset}"`),
		`{"name":"Write","input":{"file_path":"/workspace/out/n.txt","content":"note"},"changes":true}`,
		`{"name":"Glob","input":{"pattern":"**/*.txt","path":"/workspace"}}`,
		`{"name":"Grep","input":{"pattern":"= 4\\d","output_mode":"content"}}`,
		`{"name":"Read","input":{"file_path":"/workspace/link"}}`,
		`{"name":"Read","input":{"file_path":"`+u.home+`/secret"}}`)
	u.expect(r[0], supervisor.OK)
	u.expect(r[1], supervisor.Failed, "exit code 1")
	u.expect(r[2], supervisor.OK, "x = 40")
	u.expect(r[3], supervisor.OK, "42")
	u.expect(r[4], supervisor.OK, "/workspace/src unset")
	u.expect(r[6], supervisor.OK, "out/n.txt")
	u.expect(r[7], supervisor.OK, "a.py:1:x = 40")
	u.expect(r[8], supervisor.Failed)
	u.expect(r[9], supervisor.Failed)
	if r[0].ID != "toolu_1" || r[0].Changes != nil || len(r[5].Changes) != 2 || len(r[5].Artifacts) != 1 || len(r[6].Artifacts) != 0 {
		t.Errorf("got %+v", r)
	}
	u.prints("cat src/a.py ../saved/out/n.txt", "\ufeffx = 40\r\ny = 2note")
	u.prints(`cordon audit ls --json --kind call | grep -c '"tool":"\(Read\|Edit\)"'`, "4\n")
}

func TestABadLineDoesNotStopTheNext(t *testing.T) {
	u := newUser(t)
	bad := [][2]string{
		{`{"id":"0","name":"Bash",`, "JSON"},
		{`{"id":"1","name":"Shell","input":{}}`, "Shell"},
		{`{"id":"2","name":"Bash","input":{"command":7}}`, "input.command"},
		{`{"id":"3","name":"Edit","input":{"file_path":"f"}}`, "input.old_string"},
		{`{"id":"4","name":"Write","input":{"file_path":"f","content":"` + strings.Repeat("x", 17<<20) + `"}}`, "input.content"},
	}
	var lines []string
	for _, b := range bad {
		lines = append(lines, b[0], bash("echo next"))
	}
	results := u.calls("", lines...)
	for i, b := range bad {
		u.expect(results[2*i], supervisor.Error, b[1])
		u.expect(results[2*i+1], supervisor.OK, "next")
		if id := results[2*i].ID; i > 0 && id != fmt.Sprint(i) {
			t.Errorf("result %d has the id %q", i, id)
		}
	}
}

func TestEachResultComesAsItsCallEnds(t *testing.T) {
	u := newUser(t)
	cmd := u.command("cordon call")
	in, err := cmd.StdinPipe()
	u.must(err)
	out, err := cmd.StdoutPipe()
	u.must(err)
	u.must(cmd.Start())
	fmt.Fprintln(in, bash("echo first"))
	if line, err := bufio.NewReader(out).ReadString('\n'); err != nil || !strings.Contains(line, "first") {
		t.Errorf("got %q, %v", line, err)
	}
	u.must(in.Close())
	u.must(cmd.Wait())
}

func TestProcessesOfACall(t *testing.T) {
	u := newUser(t)
	r := u.calls("",
		bash("sleep 400 & echo hi"),
		`{"name":"Bash","input":{"command":"echo start; setsid sleep 300 & sleep 300","timeout":2000}}`,
		bash("while grep -qas '30[0]' /proc/[0-9]*/cmdline; do sleep 0.01; done; grep -las '40[0]' /proc/[0-9]*/cmdline | wc -l"))
	u.expect(r[0], supervisor.OK, "hi\n", "Still running in the background")
	u.expect(r[1], supervisor.Timeout, "start\n", "Timed out after 2s")
	if r[1].ExitCode != nil || r[2].Content != "1\n" {
		t.Errorf("got %+v", r[1:])
	}
}

func TestBackgroundJobs(t *testing.T) {
	u := newUser(t)
	r := u.calls("",
		`{"name":"Bash","input":{"command":"echo one; mkfifo go; cat go; exit 4","run_in_background":true}}`,
		bash("until [ -p go ]; do sleep 0.01; done"),
		`{"name":"JobOutput","input":{"job":"job-1"}}`,
		bash("echo two > go"),
		`{"name":"JobOutput","input":{"job":"job-1","wait":100000}}`,
		`{"name":"JobOutput","input":{"job":"job-1"}}`,
		`{"name":"Bash","input":{"command":"yes | head -c 100M; touch past; yes","run_in_background":true}}`,
		bash("until [ -e past ]; do sleep 0.01; done"),
		`{"name":"JobKill","input":{"job":"job-2"}}`)
	u.expect(r[2], supervisor.OK, "still running")
	u.expect(r[4], supervisor.Failed, "two", "exit code 4", "has ended")
	if both := r[2].Stdout.Text + r[4].Stdout.Text; r[0].Job != "job-1" || both != "one\ntwo\n" {
		t.Errorf("%s printed %q", r[0].Job, both)
	}
	u.expect(r[5], supervisor.Failed, "no job")
	u.expect(r[8], supervisor.OK, "storing stopped at the cap of 64MiB")
	u.prints("cordon artifact cat "+r[8].Stdout.Artifact+" | wc -c", fmt.Sprintln(64<<20))
}
