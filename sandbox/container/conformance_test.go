package container

import (
	"path/filepath"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/container/containerdtest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	sandboxtest.Run(t, func(t *testing.T) sandbox.Backend { return newBackend(t, containerdtest.Address(t), "") })
}

func newBackend(t *testing.T, address, runtime string) sandbox.Backend {
	bin, err := sandboxtest.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	return New(Options{Guest: filepath.Join(bin, "cordon-guest"), Address: address, Runtime: runtime})
}
