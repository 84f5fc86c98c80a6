package qemu

import (
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

func TestAMachineHasAFilterNoNetworkAndNoDiskToWrite(t *testing.T) {
	for _, emulate := range []bool{false, true} {
		args := strings.Join(driver{Options{Emulate: emulate}}.arguments(vmm.Config{Root: "/r"}), " ")
		for text, want := range map[string]int{"-sandbox on,": 1, "spawn=deny": 1, "-nodefaults": 1, "-nic none": 1, "-netdev": 0, "-drive": 1, "readonly=on": 1, "abstract": 0} {
			if strings.Count(args, text) != want {
				t.Errorf("want %d of %q in %s", want, text, args)
			}
		}
	}
}
