package wasm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// Load's bounds. A sandbox that has more memory gives it that.
const (
	compileTime   = 5 * time.Minute
	compileMemory = 2 << 30
)

// Load compiles a command's module into the cache, within bounds of its own, so
// that Exec need not do so within the call's. If ctx ends first, compiling goes
// on until Close. What is wrong with the command is left for Exec to report.
func (s *box) Load(ctx context.Context, cmd sandbox.Command) error {
	if len(cmd.Args) == 0 {
		return nil
	}
	c := &call{box: s, Command: cmd}
	c.changer.View = s.files
	fd, v, err := c.openModule(c.startDir())
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), c.name())
	defer file.Close()
	if s.compiled(s.recall(v)) {
		return nil
	}
	module, err := s.snapshot(file, v)
	if err != nil {
		return nil
	}
	if s.compiled(module.hash) {
		return module.Close()
	}
	select {
	case s.compiling <- struct{}{}:
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), module.Close())
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-s.compiling }()
		defer module.Close()
		done <- s.compile(cmd.Args[0], module)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *box) compiled(hash link.Hash) bool {
	s.mu.Lock()
	warm := s.idle != nil && s.idle.loaded[hash]
	s.mu.Unlock()
	return warm || s.cache.Has(hash)
}

// compile uses a sandbox of its own, which has no files.
func (s *box) compile(name string, module snapshot) (err error) {
	if s.alive.Err() != nil {
		return sandbox.ErrGone
	} else if s.compiled(module.hash) {
		return nil
	}
	spec := s.spec
	spec.Limits.Memory = max(spec.Limits.Memory, compileMemory)
	compiler := newBox(spec, s.program, s.identity)
	defer func() { err = errors.Join(err, compiler.Close()) }()
	if err := compiler.limit(); err != nil {
		return err
	}
	c := &call{box: compiler, Command: sandbox.Command{Args: []string{name}}}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(s.alive, compileTime)
	defer cancel()
	compiler.enrol(c)
	defer compiler.dismissCall(c)
	go c.supervise()

	_, err = c.loadInto(nil, module, nil)
	_, complained := errors.AsType[*complaint](err)
	if w := c.worker.Load(); w != nil && err != nil && !complained {
		err = c.lost(w, err)
	}
	switch c.drop(false); {
	case err == nil || complained:
		return nil
	case s.alive.Err() != nil:
		return sandbox.ErrGone
	case c.ctx.Err() != nil:
		return fmt.Errorf("compiling %s took more than %v", c.name(), compileTime)
	case errors.Is(err, signalled(unix.SIGKILL)) && compiler.Watch().Memory > 0:
		return fmt.Errorf("compiling %s took more than %d MiB of memory; --memory can give it more", c.name(), spec.Limits.Memory>>20)
	}
	return fmt.Errorf("compile %s: %w", c.name(), err)
}

// supervise does for a compiler what Exec and its caller do for a module.
func (c *call) supervise() {
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			c.Watch()
		case <-c.ctx.Done():
			if w := c.worker.Load(); w != nil {
				w.kill()
			}
			return
		}
	}
}
