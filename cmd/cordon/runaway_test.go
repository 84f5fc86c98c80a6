package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor"
)

// Each test proves its limit with a bounded load before it lets an unbounded one run.

func TestForkBomb(t *testing.T) {
	u := newUser(t)
	r, _ := u.result(`--pids 64 -- sh -c 'i=0; while [ $i -lt 200 ]; do sleep 300 & echo; i=$((i + 1)); done'`)
	if forks := strings.Count(r.Stdout.Text, "\n"); forks == 0 || forks > 72 {
		t.Fatalf("%d forks worked", forks)
	}
	results := u.calls("--pids 64", bash("bomb() { bomb | bomb & }; bomb; while :; do :; done"), bash("echo next"))
	u.expect(results[0], supervisor.Failed, "process limit of 64")
	u.expect(results[1], supervisor.OK, "next")
}

func TestMemoryHog(t *testing.T) {
	u := newUser(t)
	r, status := u.result(`--memory 64MiB -- python3 -c 'import time; b = b"x" * (200 << 20); time.sleep(100)'`)
	if u.expect(r, supervisor.OutOfMemory, "memory limit of 64MiB"); status != 137 || t.Failed() {
		t.Fatalf("the status is %d", status)
	}
	results := u.calls("--memory 64MiB", bash("tail /dev/zero"), bash("echo next"))
	u.expect(results[0], supervisor.OutOfMemory)
	u.expect(results[1], supervisor.OK, "next")
}

func TestDiskFiller(t *testing.T) {
	u := newUser(t)
	for _, fill := range []string{
		"head -c 30M /dev/zero > one",
		"for d in . /tmp /var/tmp ~; do head -c 6M /dev/zero > $d/f; done",
		"for i in {1..8}; do exec {fd}> f; rm f; head -c 5M /dev/zero >&$fd; done; sleep 100",
		"mkdir m; cd m; seq 20000 | xargs touch",
	} {
		r := u.calls("--disk 20MiB", bash("head -c 1M /dev/zero > small"), bash(fill))
		u.expect(r[0], supervisor.OK)
		if u.expect(r[1], supervisor.Failed, "disk limit of 20MiB"); t.Failed() {
			t.Fatal(fill)
		}
	}
	r := u.calls("--disk 20MiB", bash("for ((i = 0; ; i++)); do head -c 512K /dev/zero > f$i; done"),
		bash("echo more > more"), bash("du -sm . | cut -f1; rm f*"), bash("head -c 1M /dev/zero > again"))
	u.expect(r[0], supervisor.Failed, "disk limit of 20MiB")
	u.expect(r[1], supervisor.Failed, "still over its disk limit")
	if used, err := strconv.Atoi(strings.TrimSpace(r[2].Stdout.Text)); err != nil || used < 19 {
		t.Errorf("got %+v", r[2])
	}
	u.expect(r[3], supervisor.OK)
	u.prints("ls", "")
}

func TestEndlessPrinter(t *testing.T) {
	u := newUser(t)
	r, status := u.result("--timeout 2s --max-output 1000 yes")
	if u.expect(r, supervisor.Timeout, "bytes omitted", "The output on stdout had"); status != 124 || len(r.Stdout.Text) > 1000 {
		t.Errorf("got status %d and %d bytes", status, len(r.Stdout.Text))
	}
}

func TestALimitThatCannotBeHeldIsNamed(t *testing.T) {
	u := newUser(t)
	r, _ := u.result("--cpus 0.5 true")
	strict, status := u.result("--cpus 0.5 --require-limits true")
	if held := strings.Contains(u.ok("cordon doctor | grep cpus"), "held by cgroup"); held {
		u.expect(strict, supervisor.OK)
		if len(r.Unenforced) > 0 {
			t.Errorf("unenforced: %q", r.Unenforced)
		}
		return
	}
	if u.expect(strict, supervisor.Denied, "cannot hold cpus"); status != 126 || strings.Join(r.Unenforced, " ") != "cpus" {
		t.Errorf("got status %d and %+v", status, r)
	}
}
