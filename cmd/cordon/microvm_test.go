package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
)

const inVM = "--tier microvm --emulate "

func newVMUser(t *testing.T, needs ...string) *user {
	t.Helper()
	u := newUser(t, append(needs, "qemu-system-x86_64", "mmdebstrap")...)
	u.env = append(u.env, "CORDON_IMAGES="+sandboxtest.Images())
	return u
}

func TestAVMBehavesAsTheDefaultTier(t *testing.T) {
	u := newVMUser(t, "make")
	u.write(map[string]string{
		"Makefile": "test:\n\t@sed -i s/a/b/ f; rm g; mkdir out; python3 -c 'print(6 * 7)' | tee out/answer; git status --short; exit 3\n",
		"f":        "a\n", "g": "",
	})
	u.ok("git init -q; git add .; git commit -qm first")
	if plain, vm := u.sh("cordon run --diff -- make test"), u.sh("cordon run "+inVM+"--diff -- make test"); vm.status != 2 ||
		vm.stdout != plain.stdout || !strings.HasSuffix(vm.stderr, plain.stderr) || !strings.Contains(vm.stdout, "+42") {
		t.Errorf("the VM gave %+v, and the default tier %+v", vm, plain)
	}
	r, _ := u.result(inVM + "--apply --out ../saved -c 'make test; cat /proc/sys/kernel/random/boot_id'")
	if r.Tier != "microvm" || len(r.Changes) != 3 || len(r.Artifacts) != 1 || strings.Contains(r.Content, u.ok("cat /proc/sys/kernel/random/boot_id")) {
		t.Errorf("got %+v", r)
	}
	u.prints("cat f ../saved/out/answer; ls", "b\n42\nMakefile\nf\nout\n")
}

func TestLimitsInAVM(t *testing.T) {
	u := newVMUser(t)
	r := u.calls(inVM+"--memory 96MiB --disk 8MiB --pids 30",
		bash("head -c 300M /dev/zero | tail"),
		bash("for i in {1..30}; do dd if=/dev/zero of=$i bs=1M count=1 status=none; sleep 0.05; done; sleep 300"),
		bash("rm *"),
		`{"name":"Bash","input":{"command":"sleep 300","timeout":1000}}`,
		bash("no-such-program"),
		bash("echo well > f; cat f"))
	u.expect(r[0], supervisor.OutOfMemory)
	u.expect(r[1], supervisor.Failed, "disk limit")
	u.expect(r[2], supervisor.OK)
	u.expect(r[3], supervisor.Timeout)
	u.expect(r[4], supervisor.Failed, `the image "base"`, "--image host")
	u.expect(r[5], supervisor.OK, "well")
}

func TestTheHostsProgramsInAVM(t *testing.T) {
	u := newVMUser(t)
	u.write(map[string]string{"../.pyenv/bin/tool": "#!/bin/sh\necho tool", "../.cache/pip/f": "cached\n", "../.netrc": "DUMMY"})
	u.prints(`PATH=~/.pyenv/bin:$PATH cordon run `+inVM+`--image host -c 'tool; cat ~/.cache/pip/f; echo new > ~/.cache/pip/f; whoami >&2
		! cat ~/.netrc && ! cat /etc/shadow && ! touch /usr/f'; cat ~/.cache/pip/f`, "tool\ncached\ncached\n")
}

func TestANamedCacheInAVM(t *testing.T) {
	u := newVMUser(t)
	u.prints(`cordon run `+inVM+`--cache c -c 'echo warm > ~/.cache/f'; cordon run `+inVM+`--cache c -c 'cat ~/.cache/f'`, "warm\n")
}

func inTier(tier, call string) string { return `{"tier":"` + tier + `",` + call[1:] }

func TestASessionMovesUpWithItsFiles(t *testing.T) {
	u := newVMUser(t)
	u.write(map[string]string{"gone": "", "sub/f": "host\n"})
	r := u.calls("--emulate --apply",
		bash("rm gone; cd sub; echo one | tee -a f /tmp/t ~/h; sleep 31415 &"),
		`{"name":"Bash","input":{"command":"sleep 300","run_in_background":true}}`,
		inTier("no-such", bash("touch ran")),
		inTier("microvm", bash("echo two >> f; ls ..; cat f /tmp/t ~/h")),
		`{"name":"JobOutput","input":{"job":"job-1","wait":60000}}`,
		inTier("namespace", bash("true")))
	u.expect(r[2], supervisor.Error, `no tier "no-such"`)
	u.expect(r[3], supervisor.OK, "sub\nhost\none\ntwo\none\none\n", "moved from namespace to microvm", "sleep 31415")
	u.expect(r[4], supervisor.Cancelled, "moved from namespace to microvm, which stopped")
	u.expect(r[5], supervisor.OK, "never moves to a weaker")
	if r[0].Tier != "namespace" || r[3].Tier != "microvm" || r[5].Tier != "microvm" {
		t.Errorf("got %+v", r)
	}
	u.prints("find * -type f; cat sub/f", "sub/f\nhost\none\ntwo\n")
}

func TestAMoveThatCannotBeMadeRunsNothingAndStopsNothing(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "CORDON_QEMU=/no/qemu")
	r := u.calls("--emulate", bash("sleep 300 & echo $! > pid"), inTier("microvm", bash("touch ran")), bash("kill $(cat pid) && ls"))
	u.expect(r[1], supervisor.Error, "could not move", "/no/qemu")
	if u.expect(r[2], supervisor.OK); r[2].Content != "pid\n" || r[2].Tier != "namespace" {
		t.Errorf("got %+v", r[2])
	}
}

func TestNoVMIsNoReasonToRunElsewhere(t *testing.T) {
	u := newUser(t)
	const run = " cordon run --write-through --tier microvm "
	cause := "there is no KVM"
	if cpus, _ := os.ReadFile("/proc/cpuinfo"); regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus) {
		cause = "cannot run the tier"
	}
	u.fails("CORDON_FIRECRACKER=/no/firecracker"+run+"touch ran", 125, cause)
	u.fails("CORDON_QEMU=/no/qemu"+run+"--emulate touch ran", 125, "no VMM was found")
	u.fails(run+"--emulate --vmm firecracker touch ran", 125, "only QEMU can emulate")
	u.fails(run+"--vmm bochs touch ran", 125, `no VMM "bochs"`)
	u.fails(`mkdir ~/alone; cp "$CORDON" "$CORDON-guest" ~/alone; CORDON=~/alone/cordon; cordon doctor;`+run+"touch ran", 125, "cordon-full must be installed")
	u.prints("ls", "")
}

func TestAKilledCordonLeavesNoVM(t *testing.T) {
	u := newVMUser(t)
	// Each of the session's processes has its folder among its mounts.
	running := func() bool { return u.sh("grep -lsF "+u.state+"/sessions /proc/[0-9]*/mountinfo").stdout != "" }
	cmd := u.command(`exec "$CORDON" run ` + inVM + `--write-through -c 'touch started; sleep 300'`)
	u.must(cmd.Start())
	u.ok("until [ -e started ]; do sleep 0.1; done")
	if !running() {
		t.Error("no process of the session was found")
	}
	u.must(cmd.Process.Kill())
	_ = cmd.Wait()
	u.eventually("its processes have gone", func() bool { return !running() })
	u.eventually("its folder has gone", func() bool { return u.ok("cordon run --empty true; ls "+u.state+"/sessions") == "" })
}
