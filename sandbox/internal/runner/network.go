package runner

import (
	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/plan"
)

func planNetwork(boot *wire.Boot, spec sandbox.Spec) { plan.Network(boot, spec.Connect != nil) }
