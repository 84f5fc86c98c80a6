package microvm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
)

// A warm machine has been restored, reseeded and given its limits. Its file
// server's sandbox waits for layers, and its agent for the rest of the plan.
type warm struct {
	*launch
	*opening
	server *runner.Warm
}

func (b *backend) WarmMemory(spec sandbox.Spec) int64 {
	// The monitor and the pages that a kernel touches, some of them for each page that it has.
	return 192*mib + int64(shapeFor(spec.Limits, b.Emulate).memoryMiB)*mib/64
}

func (b *backend) Warm(ctx context.Context, spec sandbox.Spec) (_ sandbox.Warm, err error) {
	if b.ColdBoot {
		return nil, fmt.Errorf("each machine is to be booted when it is needed: %w", errors.ErrUnsupported)
	}
	spec.Layers = nil
	l, err := b.newLaunch(ctx, spec)
	if err != nil {
		return nil, err
	}
	w := &warm{launch: l}
	if err := l.withSnapshot(ctx, w.start); err != nil {
		l.image.Release()
		return nil, err
	}
	return w, nil
}

func (w *warm) start(ctx context.Context, snapshot *vm.Derived) (err error) {
	w.opening, w.server = &opening{box: newBox(), done: w.ground}, nil
	defer func() {
		if err != nil {
			err = errors.Join(err, w.Close())
		}
	}()
	err = w.connect(ctx, w.opening, snapshot, func() error {
		found, err := w.findImage(ctx)
		if err != nil {
			return err
		}
		spec := serverSpec(found)
		spec.Compose = func(images.HostOptions) (*images.Image, error) { return &images.Image{Release: func() {}}, nil }
		w.server, err = w.runner.Warm(ctx, spec)
		return err
	})
	if err != nil {
		return err
	}
	if err := w.wake(ctx, w.opening, after(w.ground, w.typical)); err != nil {
		return err
	}
	if w.ground != nil {
		w.done = unserved(w.typical)
		if err := client.BootAhead(ctx, w.agent, after(w.ground, w.done)); err != nil {
			return w.failedToBuild(ctx, err)
		}
	}
	w.hold(w.opening, snapshot)
	return nil
}

func (w *warm) Fresh() bool {
	select {
	case <-w.machine.Ended():
		return false
	case <-w.machine.console.flooded:
		return false
	default:
		return w.server.Fresh() && w.image.Current()
	}
}

func (w *warm) Fits(spec sandbox.Spec) bool {
	was := w.spec
	return spec.Image == was.Image && spec.Furnished == was.Furnished && spec.Images == was.Images && spec.Limits == was.Limits && (spec.Connect == nil) == (was.Connect == nil) &&
		// The monitor is running, and can be shown no less than it has been.
		!slices.ContainsFunc(hiddenFromMonitor(spec), func(path string) bool { return !slices.Contains(w.config.Hidden, path) && images.InSystem(path) })
}

func (w *warm) Claim(ctx context.Context, spec sandbox.Spec) (_ sandbox.Sandbox, err error) {
	w.spec = spec
	if w.files, err = w.startFileServer(ctx, w.server.Claim); err == nil {
		w.files.serve(w.takeFiles(), spec)
		err = w.build(ctx, w.opening)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	go w.watchdog(w.pulse)
	return w.box, nil
}

func (w *warm) Close() (err error) {
	if w.server != nil {
		err = w.server.Close()
	}
	return errors.Join(err, w.abandon())
}
