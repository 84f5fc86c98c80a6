package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
	"github.com/cordon-run/cordon/vfs"
)

// WarmMemory is what a waiting agent and its namespaces hold, with room to spare.
const WarmMemory = 4 << 20

// A Warm is a Box that waits for its session. If the forecast had layers, it is
// complete, and fits only the same ones. Otherwise its agent has mounted the
// image and waits for the rest, or for another plan altogether.
type Warm struct {
	*Forecast
	box     *Box
	connect atomic.Pointer[func(sandbox.Connection)]
}

// Warm implements the method of sandbox.Warmer.
func (r *Runner) Warm(ctx context.Context, spec Spec) (*Warm, error) {
	return r.WarmBy(ctx, launchChild, spec)
}

// WarmBy is Warm with another way to start the agent.
func (r *Runner) WarmBy(ctx context.Context, launcher Launcher, spec Spec) (_ *Warm, err error) {
	w := new(Warm)
	if spec.Env = nil; spec.Connect != nil {
		spec.Connect = func(c sandbox.Connection) {
			if connect := w.connect.Load(); connect != nil {
				(*connect)(c)
			} else {
				c.Conn.Close()
			}
		}
	}
	if w.box, err = r.start(ctx, launcher, spec, len(spec.Layers) == 0); err != nil {
		return nil, err
	}
	w.Forecast = r.Forecast(w.box, spec)
	return w, nil
}

// Fresh implements the method of sandbox.Warm.
func (w *Warm) Fresh() bool {
	// No event is asked for, so any is the agent's end.
	ended := []unix.PollFd{{Fd: int32(w.box.agent.rights)}}
	_, _ = unix.Poll(ended, 0) // If it cannot tell, the claim will.
	return ended[0].Revents == 0 && w.Forecast.Fresh()
}

// Fits implements the method of sandbox.Warm. Only the embedded sandbox.Spec is looked at.
func (w *Warm) Fits(spec Spec) bool {
	if w.box.ahead == nil {
		return w.Matches(spec.Spec)
	}
	return w.alike(spec.Spec) && w.box.group.CanChange(oci.Resources(spec.Limits))
}

// Claim implements the method of sandbox.Warm. A Spec without Compose has the forecast's image.
func (w *Warm) Claim(ctx context.Context, spec Spec) (*Box, error) {
	s := w.box
	if s.ahead == nil {
		w.connect.Store(&spec.Connect)
		s.AddEnv(spec.Env)
		s.frame.Env = client.MergeEnv(s.frame.Env, spec.Env)
		return s, nil
	}
	if spec.Compose == nil {
		asked := spec.Spec
		spec = w.spec
		spec.Spec = asked
	}
	err := s.relimit(spec.Limits)
	if err == nil {
		err = s.boot(ctx, spec, false)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// checkMounts is for an ordinary user's agent that has waited. It opens layers by
// their paths, among the mounts that the host had when it started.
func (s *Box) checkMounts(layers []vfs.Layer) error {
	if s.ahead == nil || s.id.root {
		return nil
	}
	now, err := vfs.ReadHostMounts()
	if err != nil {
		return err
	}
	for _, l := range layers {
		if now.DifferAround(s.mounts, l.Source) {
			return fmt.Errorf("the mounts around %s have changed since the sandbox was started", l.Source)
		}
	}
	return nil
}

// Close implements the method of sandbox.Warm.
func (w *Warm) Close() error { return w.box.Close() }

// alike compares what no claim can change.
func (f *Forecast) alike(spec sandbox.Spec) bool {
	return spec.Image == f.spec.Image && spec.Furnished == f.spec.Furnished && spec.Images == f.spec.Images && (spec.Connect == nil) == (f.spec.Connect == nil)
}

// Matches reports whether a Spec would give the same sandbox, but for its Env and callbacks.
func (f *Forecast) Matches(spec sandbox.Spec) bool {
	was := f.spec
	if !f.alike(spec) || spec.Dir != was.Dir || spec.Cache != was.Cache || spec.Limits != was.Limits ||
		!slices.Equal(spec.Files, was.Files) || !slices.EqualFunc(spec.Layers, was.Layers, sameLayer) {
		return false
	}
	if slices.Equal(spec.Hidden, was.Hidden) {
		return true
	}
	// Most of what a policy hides, the image does not show anyway.
	was.Hidden = spec.Hidden
	return f.composes(was)
}
