package runner

import (
	"context"
	"fmt"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
)

// WithImage finds the image that a Spec names, for a tier on the host's kernel.
func WithImage(_ context.Context, spec sandbox.Spec, tier sandbox.Tier) (Spec, error) {
	if spec.Image != "" && spec.Image != images.HostName {
		return Spec{}, fmt.Errorf("unknown image %q: the %s tier has only %q, and images that were built need --tier %s",
			spec.Image, tier, images.HostName, sandbox.MicroVM)
	}
	return Spec{Spec: spec, Compose: images.Host}, nil
}
