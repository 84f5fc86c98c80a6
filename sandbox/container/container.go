// Package container is the tier in which containerd runs the guest agent. The
// agent then builds and confines the sandbox as it does in the namespace tier.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/defaults"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
	"github.com/cordon-run/cordon/vfs"
)

// Options configure the back end.
type Options struct {
	// Guest is the path of cordon-guest. By default it is $CORDON_GUEST, or lies
	// beside this program, or is on PATH.
	Guest string
	// Address is containerd's socket. By default it is $CONTAINERD_ADDRESS, or
	// else /run/containerd/containerd.sock.
	Address string
	// Runtime is "runc", the default, "runsc", or containerd's full name for one.
	Runtime string
}

type backend struct {
	runner           *runner.Runner
	address, runtime string
}

// New returns the back end, which is a sandbox.Preparer too. Whether the host
// can run it shows at Check and Start.
func New(o Options) sandbox.Backend {
	address := strings.TrimPrefix(cmp.Or(o.Address, os.Getenv("CONTAINERD_ADDRESS"), defaults.DefaultAddress), "unix://")
	// The client would take a relative path for a host's name.
	if whole, err := filepath.Abs(address); err == nil {
		address = whole
	}
	return &backend{runner: runner.New(o.Guest), address: address, runtime: o.Runtime}
}

func (*backend) Tier() sandbox.Tier { return sandbox.Container }

func (b *backend) Check(ctx context.Context) (string, error) {
	runtime, err := findRuntime(b.runtime)
	if err != nil {
		return "", err
	}
	d, err := dial(b.address)
	if err != nil {
		return "", err
	}
	defer d.close()
	version, err := d.version(ctx)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("containerd %s at %s, with the runtime %s", version, b.address, runtime), nil
}

func (b *backend) Prepare(ctx context.Context, spec sandbox.Spec) error {
	if _, err := b.Check(ctx); err != nil {
		return err
	}
	_, err := runner.WithImage(ctx, spec, sandbox.Container)
	return err
}

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	runtime, err := findRuntime(b.runtime)
	if err != nil {
		return nil, err
	}
	found, err := runner.WithImage(ctx, spec, sandbox.Container)
	if err != nil {
		return nil, err
	}
	t := &task{address: b.address, runtime: runtime}
	var running shared
	if runtime == runsc {
		running, err = b.startGVisor(ctx, t, found)
	} else {
		running, err = b.runner.StartBy(ctx, t.launch, found)
	}
	if err != nil {
		return nil, err
	}
	return &box{running, t}, nil
}

// shared is a sandbox with all that the other tiers' have.
type shared interface {
	sandbox.Sandbox
	sandbox.Dialer
	sandbox.Expecter
	sandbox.Meter
	OpenMount(layer int, m vfs.Mount) (int, error)
}

// A box says so when containerd is why a sandbox ended.
type box struct {
	shared
	task *task
}

func (b *box) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	exit, err := b.shared.Exec(ctx, cmd)
	return exit, b.explain(err)
}

func (b *box) File(ctx context.Context, at sandbox.Place, request sandbox.FileRequest) (sandbox.FileReply, error) {
	reply, err := b.shared.File(ctx, at, request)
	return reply, b.explain(err)
}

func (b *box) explain(err error) error {
	if lost := b.task.lost.Load(); lost != nil && errors.Is(err, sandbox.ErrGone) {
		return fmt.Errorf("%w: %w", sandbox.ErrGone, *lost)
	}
	return err
}

func unavailable(cause, fix string) error {
	return fmt.Errorf("%w %q: %s. To fix it, %s", sandbox.ErrUnavailable, sandbox.Container, cause, fix)
}
