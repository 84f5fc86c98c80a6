package container

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/container/containerdtest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	address := containerdtest.Address(t)
	on := func(runtime string) func(*testing.T) sandbox.Backend {
		return func(t *testing.T) sandbox.Backend { return newBackend(t, address, runtime) }
	}
	t.Run("runc", func(t *testing.T) { sandboxtest.Run(t, on("runc")) })
	if os.Geteuid() == 0 { // Others are refused.
		t.Run("runsc", func(t *testing.T) { sandboxtest.Run(t, on("runsc"), notOnGVisor...) })
	}
}

func newBackend(t *testing.T, address, runtime string) sandbox.Backend {
	bin, err := sandboxtest.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	return New(Options{Guest: filepath.Join(bin, "cordon-guest"), Address: address, Runtime: runtime})
}
