package microvm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	sandboxtest.Run(t, func(t *testing.T) sandbox.Backend { return New(options(t)) })
}

// options choose emulated QEMU, unless $CORDON_TEST_VMM names a VMM to run on KVM.
func options(t *testing.T) Options {
	bin, err := sandboxtest.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	vmm := VMM(os.Getenv("CORDON_TEST_VMM"))
	return Options{Guest: filepath.Join(bin, "cordon-guest"), VMM: vmm, Emulate: vmm == ""}
}
