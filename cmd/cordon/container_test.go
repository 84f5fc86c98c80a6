package main

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/container/containerdtest"
	"github.com/cordon-run/cordon/supervisor"
)

const inContainer = "--tier container "

func newContainerUser(t *testing.T, needs ...string) *user {
	t.Helper()
	address := containerdtest.Address(t)
	u := newUser(t, needs...)
	u.env = append(u.env, "CONTAINERD_ADDRESS="+address)
	return u
}

func TestARuleMovesASessionIntoAContainer(t *testing.T) {
	u := newContainerUser(t)
	u.policy("rules: [{allow: Bash(./install), tier: container}]")
	u.write(map[string]string{"install": "#!/bin/sh\ncat before /tmp/before > after"})
	r := u.calls("--apply", bash("echo kept | tee before /tmp/before"), bash("./install"), bash("cat after"))
	u.expect(r[1], supervisor.OK, "moved from namespace to container")
	if r[0].Tier != "namespace" || r[2].Tier != "container" {
		t.Errorf("got %+v", r)
	}
	u.prints("cat after", "kept\nkept\n")
	if report := u.ok("cordon doctor --tier container"); !strings.Contains(report, "container           ran a command") {
		t.Error(report)
	}
}

func TestAMissingContainerdIsNamed(t *testing.T) {
	u := newUser(t)
	u.fails("CONTAINERD_ADDRESS=$PWD/none.sock cordon run "+inContainer+"-- touch ran", 125, "none.sock")
	u.prints("ls . "+u.state+"/sessions | grep -c '^[^:]\\+$' || true", "0\n")
}

func TestAContainerHasCordonsOwnResourceLimits(t *testing.T) {
	u := newContainerUser(t)
	u.prints("ulimit -S -s 4096; ulimit -t 1000; cordon run "+inContainer+"-c 'ulimit -s; ulimit -H -t'", "4096\n1000\n")
}

func TestWhatRunscLacksIsTold(t *testing.T) {
	u := newContainerUser(t)
	const onRunsc = inContainer + "--runtime runsc "
	if os.Geteuid() != 0 {
		u.fails("cordon run "+onRunsc+"-- true", 125, "only as root")
		return
	}
	if said := u.ok("cordon run " + onRunsc + "-- true 2>&1"); !strings.Contains(said, "no network") || !strings.Contains(said, "tamper") {
		t.Error(said)
	}
	u.prints("cordon doctor "+onRunsc+"| grep -o 'Fix: .*'", strings.Repeat("Fix: use --runtime runc, or --tier microvm\n", 2))
}

func TestARuntimeWithoutItsTierIsTold(t *testing.T) {
	if r := newUser(t).pipe(bash("true"), "cordon call --runtime runsc"); r.status != 0 || !strings.Contains(r.stderr, "only with --tier container") {
		t.Errorf("got %+v", r)
	}
}

func TestEitherProgramRunsAContainer(t *testing.T) {
	for _, program := range []string{"container", "full"} {
		newContainerUser(t).prints(`mkdir ~/alone; cp "$CORDON" "$CORDON"-{guest,`+program+`} ~/alone; CORDON=~/alone/cordon; cordon run --json `+
			inContainer+`-- true | grep -o '"tier": *"[a-z]*"' | sort -u`, `"tier":"container"`+"\n")
	}
}
