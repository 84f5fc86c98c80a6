package namespace

import (
	"path/filepath"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) { sandboxtest.Run(t, newBackend) }

func newBackend(t *testing.T) sandbox.Backend {
	bin, err := sandboxtest.Binaries()
	if err != nil {
		t.Fatal(err)
	}
	return New(Options{Guest: filepath.Join(bin, "cordon-guest")})
}
