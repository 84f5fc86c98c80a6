// Package namespace is the default tier: Cordon's own runner, made of Linux
// namespaces, seccomp and cgroups. It needs no root, daemon or download.
package namespace

import (
	"context"
	"fmt"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
)

// Options configure the back end.
type Options struct {
	// Guest is the path of cordon-guest. By default it is $CORDON_GUEST, or lies
	// beside this program, or is on PATH.
	Guest string
}

type backend struct{ runner *runner.Runner }

// New returns the back end. Whether the host can run it shows at Start.
func New(o Options) sandbox.Backend { return backend{runner.New(o.Guest)} }

func (backend) Tier() sandbox.Tier     { return sandbox.Namespace }
func (backend) Sweep(dir string) error { return runner.Sweep(dir) }

func (b backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if spec.Image != "" && spec.Image != images.HostName {
		return nil, fmt.Errorf("unknown image %q: the %s tier has only %q, and images that were built need --tier %s",
			spec.Image, sandbox.Namespace, images.HostName, sandbox.MicroVM)
	}
	box, err := b.runner.Start(ctx, runner.Spec{Spec: spec, Compose: images.Host})
	if err != nil {
		return nil, err
	}
	return box, nil
}
