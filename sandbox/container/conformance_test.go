package container

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/container/containerdtest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	address := containerdtest.Address(t)
	onRunc := func(t *testing.T) sandbox.Backend { return newBackend(t, address, "runc") }
	onRunsc := func(t *testing.T) sandbox.Backend { return unannounced{newBackend(t, address, "runsc").(*backend)} }
	t.Run("runc", func(t *testing.T) { sandboxtest.Run(t, onRunc) })
	if os.Geteuid() == 0 { // Others are refused.
		t.Run("runsc", func(t *testing.T) { sandboxtest.Run(t, onRunsc, notOnGVisor...) })
	}
}

// unannounced leaves out gvisorNote, since the suite expects notes only of an image.
type unannounced struct{ *backend }

func (u unannounced) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	started, err := u.backend.Start(ctx, spec)
	if err == nil {
		info := &started.(*box).shared.(*gvisorBox).info
		info.Notes = slices.DeleteFunc(info.Notes, func(note string) bool { return note == gvisorNote })
	}
	return started, err
}

// Outside CI each call of Binaries runs make.
var binaries = sync.OnceValues(sandboxtest.Binaries)

func newBackend(t *testing.T, address, runtime string) sandbox.Backend {
	bin, err := binaries()
	if err != nil {
		t.Fatal(err)
	}
	return New(Options{Guest: filepath.Join(bin, "cordon-guest"), Address: address, Runtime: runtime})
}
