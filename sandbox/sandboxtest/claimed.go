package sandboxtest

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// A Forecast says how much of its Spec a sandbox is told ahead.
type Forecast int

const (
	// Image is the folder, the image and the limits, as for a new session.
	Image Forecast = iota
	// Elsewhere is the image alone, as for a session that has its own folder.
	Elsewhere
	// Everything includes the layers, as for an empty session.
	Everything
	// InTurn is each of them in turn.
	InTurn
)

// Claimed returns a back end that starts each sandbox ahead, and then claims it.
// One that does not fit fails the test.
func Claimed(t testing.TB, backend sandbox.Backend, told Forecast) sandbox.Backend {
	return &claimed{Backend: backend, t: t, told: told}
}

type claimed struct {
	sandbox.Backend
	t      testing.TB
	told   Forecast
	starts atomic.Int32
}

func (c *claimed) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	forecast := sandbox.Spec{Dir: spec.Dir, Image: spec.Image, Furnished: spec.Furnished, Images: spec.Images, Fetch: spec.Fetch, Limits: spec.Limits}
	told := c.told
	if told == InTurn {
		told = Forecast(c.starts.Add(1)) % InTurn
	}
	switch told {
	case Everything:
		forecast, forecast.Env, forecast.Layers = spec, nil, slices.Clone(spec.Layers)
	case Elsewhere:
		dir, err := os.MkdirTemp("", "cordon-warm-")
		if err != nil {
			return nil, err
		}
		c.t.Cleanup(func() { _ = vfs.RemoveAll(dir) }) // It is only litter.
		forecast.Dir = dir
		forecast.Limits.Memory /= 2
		forecast.Limits.Pids *= 2
	}
	if spec.Connect != nil {
		forecast.Connect = func(sandbox.Connection) { c.t.Error("the forecast's Connect was called") }
	}
	w, err := c.Backend.(sandbox.Warmer).Warm(ctx, forecast)
	if err != nil {
		return nil, err
	}
	if !w.Fits(spec) {
		return nil, errors.Join(errors.New("the sandbox that was started ahead does not fit"), w.Close())
	}
	return w.Claim(ctx, spec)
}
