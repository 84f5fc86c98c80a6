// Package namespace is the default tier: Cordon's own runner, made of Linux
// namespaces, seccomp and cgroups. It needs no root, daemon or download.
package namespace

import (
	"context"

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

func (backend) Prepare(ctx context.Context, spec sandbox.Spec) error {
	_, err := runner.WithImage(ctx, spec, sandbox.Namespace)
	return err
}

func (b backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	found, err := runner.WithImage(ctx, spec, sandbox.Namespace)
	if err != nil {
		return nil, err
	}
	box, err := b.runner.Start(ctx, found)
	if err != nil {
		return nil, err
	}
	return box, nil
}
