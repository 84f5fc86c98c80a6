package firecracker

import (
	"strings"
	"testing"
)

func TestItsOwnFilterIsLeftOn(t *testing.T) {
	f := newFake(t)
	f.mustStart(config(t))
	if args := strings.Join(f.program.Args, " "); !strings.Contains(args, "--api-sock /") || strings.Contains(args, "seccomp") {
		t.Errorf("its arguments are %s", args)
	}
}

func TestNoTwoJailsHaveOneID(t *testing.T) {
	first, err := jailID(100)
	must(t, err)
	second, err := jailID(101)
	if must(t, err); first == second || first < firstJailID {
		t.Errorf("the ids are %d and %d", first, second)
	}
}
