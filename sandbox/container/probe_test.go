package container

import (
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/container/containerdtest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"testing"
)

func TestProbe(t *testing.T) {
	sandboxtest.Run(t, func(t *testing.T) sandbox.Backend { return newBackend(t, containerdtest.Address(t), "runsc") })
}
