package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/vfs"
)

func TestRunPassesStreamsAndStatus(t *testing.T) {
	u := newUser(t)
	if r := u.sh(`cordon run -c 'echo out; echo err >&2; exit 3'`); r != (outcome{"out\n", "err\n", 3}) {
		t.Errorf("got %+v", r)
	}
	u.prints(`cordon run echo --json -c 'a  b'`, "--json -c a  b\n")
	u.prints(`echo unread | cordon run -c 'cat; echo done'`, "done\n")
	u.prints(`cordon run -c 'for i in 1 2; do echo o$i; echo e$i >&2; done' 2>&1`, "o1\ne1\no2\ne2\n")
	u.ok(`head -c 9M /dev/urandom > ../data; cordon run -i -- cat < ../data | cmp - ../data`)
	u.prints(`set +eo pipefail; cordon run -- yes | head -1; echo ${PIPESTATUS[0]}`, "y\n141\n")
	u.prints(`A=1 cordon run --env A --env B=x,y=z -c 'echo $A $B $PWD'`, "1 x,y=z /workspace\n")
	u.prints(`cordon run --max-output 100 -- seq 100000 | sed -n '1p;$p'`, "1\n100000\n")
	u.fails(`cordon run -- no-such-program`, 127, "no-such-program: command not found")
	u.fails(`cordon run --timeout 200ms -- sleep 300`, 124, "Timed out after 200ms")
	u.fails(`cordon run echo hi > /dev/full`, 125, "no space left")
	u.fails(`cordon run --max-output 9 echo hi > /dev/full`, 125, "no space left")
	u.prints(`cordon run -t -c 'cat; echo done'`, "done\r\n")
	u.fails(`cordon run -c 'sleep 300 &'`, 0, "and so stopped")
	u.prints(`ls ~/.local/state/cordon/sessions`, "")
}

func TestBadUsage(t *testing.T) {
	u := newUser(t)
	u.ok("touch file")
	for args, says := range map[string]string{
		"":                                 "either a command",
		"-c true true":                     "either a command",
		"--nope true":                      "unknown flag: --nope",
		"--memory lots true":               `"lots" is not a size`,
		"--memory 256 true":                "memory limit is 256 bytes",
		"--timeout 0 true":                 "timeout limit",
		"--pids -1 true":                   "pids limit",
		"--cpus NaN true":                  "cpus limit",
		"--tier cloud true":                `no tier "cloud"`,
		"--image ubuntu true":              `no such image: "ubuntu:latest"`,
		"--cache ../up true":               "cannot name a cache",
		"--env UNSET true":                 "no such variable",
		"--env =x true":                    "is not KEY=VALUE",
		"--workspace missing true":         "missing",
		"--workspace '' true":              "names no folder",
		"--mount missing true":             "missing",
		"--artifact '[' true":              "[",
		"--out file true":                  "not a folder",
		"--empty --apply true":             "cannot go together",
		"--snapshot --write-through true":  "cannot go together",
		"--apply-include .git/config true": "needs --apply",
	} {
		u.fails("cordon run "+args, 125, says)
	}
	u.fails("CORDON_HOME=$PWD/file cordon run true", 125, "set CORDON_HOME")
	u.fails("CORDON_GUEST=/missing cordon run true", 125, "put cordon-guest beside cordon")
	r, status := u.result("--workspace missing true")
	if u.expect(r, supervisor.Error, "missing"); status != 125 || r.ExitCode != nil {
		t.Errorf("got status %d and %+v", status, r)
	}
}

func TestHomeIsAWorkspaceOnlyByName(t *testing.T) {
	u := newUser(t)
	u.fails("cd; cordon run true", 125, "--workspace")
	u.fails("cd /; cordon run true", 125, "--workspace")
	u.prints("cd; cordon run --workspace . -c 'ls; ls -A .local/state ~/.local/state'", "project\n.local/state:\n\n"+u.home+"/.local/state:\n")
}

func TestResult(t *testing.T) {
	u := newUser(t)
	u.ok("echo old > main.go; mkdir out; echo host > out/untouched")
	r, status := u.result(`--out ../saved -c 'echo new > main.go; printf %%PDF-1.4 > out/report.pdf; ln -s /etc/passwd out/link
		head -c 3000000 /dev/zero | tr "\0" x; echo LAST; echo ERR >&2; exit 3'`)
	u.expect(r, supervisor.Failed, "xLAST\nERR\n[exit code 3]", r.Stdout.Artifact)
	if status != 3 || *r.ExitCode != 3 || r.Tier != "namespace" || r.Decision.Action != "allow" || r.Usage.PeakMemoryBytes == 0 {
		t.Errorf("got status %d and %.100v", status, r)
	}
	if out := r.Stdout; out.Bytes != 3000005 || !out.Truncated || len(out.Text)+len(r.Stderr.Text) > 30000 || *r.Stderr != (supervisor.Stream{Text: "ERR\n", Bytes: 4}) {
		t.Errorf("got %d bytes as %d, and %+v", out.Bytes, len(out.Text), r.Stderr)
	}
	u.prints("cordon artifact cat "+r.Stdout.Artifact+" | wc -c", "3000005\n")
	page := u.calls("", `{"name":"ReadOutput","input":{"artifact":"`+r.Stdout.Artifact+`","offset":2999998}}`)[0]
	if page.Content != "xxLAST\n" {
		t.Errorf("the last page is %q", page.Content)
	}

	want := supervisor.Artifact{Path: "out/report.pdf", Size: 8, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("%PDF-1.4"))), MediaType: "application/pdf"}
	if len(r.Artifacts) != 1 {
		t.Fatalf("the artifacts are %+v", r.Artifacts)
	}
	if want.ID = r.Artifacts[0].ID; r.Artifacts[0] != want {
		t.Errorf("the artifact is %+v", r.Artifacts[0])
	}
	if !slices.Equal(r.Changes, []vfs.Change{{Path: "main.go", Kind: vfs.Modified}, {Path: "out/link", Kind: vfs.Added}, {Path: "out/report.pdf", Kind: vfs.Added}}) {
		t.Errorf("the changes are %+v", r.Changes)
	}
	u.prints("cat main.go; cd ../saved; find . ! -type d; cat out/report.pdf", "old\n./out/report.pdf\n%PDF-1.4")
	u.prints(`cordon run --json true | grep -o '"changes":\[\]'`, `"changes":[]`+"\n")
}

func TestArtifactLimits(t *testing.T) {
	u := newUser(t)
	r, _ := u.result(`--artifact '*.dat' -c 'truncate -s 300M a-large.dat; for i in {100..204}; do echo $i > f$i.dat; done; mkdir out; touch out/x'`)
	if u.expect(r, supervisor.OK, `left out of the artifacts: 6, beginning with "a-large.dat"`); len(r.Artifacts) != 100 {
		t.Errorf("got %d artifacts", len(r.Artifacts))
	}
}

func TestResultsStayBounded(t *testing.T) {
	u := newUser(t)
	u.ok(`cordon run --json --diff -c 'echo small > f' | grep -q '"diff":"diff --git.*+small'`)
	r, _ := u.result("--diff -c 'seq 10001 | xargs touch; seq 200000 > 1' | tee ../result")
	if u.expect(r, supervisor.OK, "There are 10001 changes"); len(r.Changes) != 10000 {
		t.Errorf("got %d changes", len(r.Changes))
	}
	u.prints(`grep -c '"diff":' ../result || cordon artifact cat $(grep -oP 'diff_artifact":"\K\w+' ../result) | grep -c '^diff'`, "0\n10001\n")
}

func TestGitFoldersAreNoArtifacts(t *testing.T) {
	u := newUser(t)
	u.prints("cordon run --out ../saved -c 'git init -q out; touch out/f'; ls -A ../saved/out", "f\n")
}

func TestDiffAndApply(t *testing.T) {
	u := newUser(t)
	u.ok("git init -q; mkdir d; echo a > f; echo b > d/g; git add .; git commit -qm first; cp -a . ../copy")
	const edit = `-c 'echo noise; sed -i s/a/b/ f; mv d e; head -c 100 /dev/zero > bin; ln -s f link; chmod +x f'`
	u.ok("cordon run --diff " + edit + " | git -C ../copy apply")
	u.prints("git status --porcelain", "")
	u.ok("cordon run --apply " + edit + "; diff -r --no-dereference -x .git . ../copy; [ -x f -a -O bin -a ! -e d ]")

	const hook = ` -c 'git add -A; git commit -qm inside; echo true > .git/hooks/pre-push'`
	u.fails("cordon run --apply"+hook, 0, `git history: ".git/hooks/pre-push"`)
	u.prints(`git log -1 --format='%s %an %ae'; git status --porcelain; [ ! -e .git/hooks/pre-push ]`, "inside Test User user@example.test\n")
	u.ok("cordon run --apply --apply-include .git/hooks/pre-push" + hook + "; [ -e .git/hooks/pre-push ]")

	u.fails("cordon run --apply --timeout 1s -c 'touch half; sleep 300'", 124, "Nothing was applied")
	u.fails("cordon run --apply --disk 4m -c 'head -c 6M /dev/zero > half'", 1, "Nothing was applied")
	u.fails("cordon run --apply --disk 4m -c 'head -c 3M /dev/zero > half; for i in 1 2 3; do ln half $i; done'", 125, "hard link")
	u.prints("umask 077; cordon run --apply --out . -c 'mkdir out; cp /bin/true out/t; touch private'; stat -c %a out/t private", "700\n600\n")
	u.ok("[ ! -e half ]; cordon run --write-through touch direct; [ -O direct ]")
}

func TestAConflictLosesNothing(t *testing.T) {
	u := newUser(t)
	u.ok("echo a > f")
	r := u.sh(`mkfifo ../in; exec 3<>../in
		cordon run -i --json --apply -c 'echo inside > f; touch h; read' <&3 &
		until compgen -G ~/.local/state/cordon/sessions/*/*/upper/h > /dev/null; do sleep 0.01; done; echo host > f; echo >&3; wait $!`)
	u.expect(u.decode(r)[0], supervisor.Error, "kept as a patch")
	_, id, kept := strings.Cut(r.stderr, "cordon artifact cat ")
	if r.status != 125 || !kept {
		t.Fatalf("got %+v", r)
	}
	u.prints("cat f; ls", "host\nf\n")
	if patch := u.ok("cordon artifact cat " + id); !strings.Contains(patch, "+inside\n") || !strings.Contains(patch, "b/h") {
		t.Errorf("the patch is %q", patch)
	}
}

func TestTerminal(t *testing.T) {
	u := newUser(t)
	cmd := u.command(`before=$(stty -g); cordon run -it -c 'stty size; read -rn1 key; echo " got $key"; exit 7'; echo "status $?"
		[ "$(stty -g)" = "$before" ] && echo restored`)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 33, Cols: 99})
	u.must(err)
	defer terminal.Close()
	size := make([]byte, len("33 99"))
	_, err = io.ReadFull(terminal, size)
	u.must(err)
	_, err = terminal.WriteString("k") // With no newline, it arrives only in raw mode.
	u.must(err)
	rest, _ := io.ReadAll(terminal) // It ends with EIO.
	if screen := string(size) + string(rest); cmd.Wait() != nil || screen != "33 99\r\nk got k\r\nstatus 7\r\nrestored\r\n" {
		t.Errorf("the screen shows %q", screen)
	}
}

func TestSmallCommands(t *testing.T) {
	u := newUser(t)
	for script, want := range map[string]string{
		"cordon version":                       "cordon ",
		"cordon --help":                        "cordon run -- make test",
		"cordon run --help":                    "Examples:",
		"cordon doctor":                        "ran a command in a sandbox",
		"cordon doctor --json":                 `"subject":"namespace memory"`,
		"cordon completion bash":               "__start_cordon",
		"cordon __complete run --tier '' 2>&-": "namespace\n",
	} {
		if got := u.ok(script); !strings.Contains(got, want) {
			t.Errorf("%s printed %q", script, got)
		}
	}
	u.fails("cordon artifact dog", 125, "unknown command")
	u.fails("cordon rn", 125, "Did you mean")
	u.fails("cordon artifact cat ../calls.jsonl", 125, "artifact")
}
