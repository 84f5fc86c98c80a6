package wasm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

const (
	// maxChanges bounds the paths that wait to be refreshed.
	maxChanges  = 50_000
	refreshTime = time.Minute
)

// changes holds the paths that a module has changed, and the folders above them.
type changes struct {
	mu    sync.Mutex
	paths map[string]bool
}

func (c *changes) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.paths == nil {
		c.paths = map[string]bool{}
	}
	for ; name != "/" && !c.paths[name]; name = path.Dir(name) {
		c.paths[name] = true
	}
}

func (c *changes) many() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.paths) >= maxChanges
}

// take returns each folder before what it holds.
func (c *changes) take() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.paths)
	return slices.Sorted(maps.Keys(c.paths))
}

// refresh tells a sandbox that caches files what has changed, even after a timeout.
func (c *call) refresh() error {
	beside, ok := c.spec.Beside.(refresher)
	if !ok {
		return nil
	}
	paths := c.changed.take()
	if len(paths) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), refreshTime)
	defer cancel()
	if err := beside.Refresh(ctx, paths); err != nil && !errors.Is(err, sandbox.ErrGone) {
		return fmt.Errorf("the module ran, but the session's VM may not see its changes yet: %w", err)
	}
	return nil
}
