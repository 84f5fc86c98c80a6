package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/view"
	"github.com/cordon-run/cordon/vfs"
)

const (
	// flushGrace is how long a stopped module's output waits for its reader.
	flushGrace = time.Second
	// maxArgs bounds a module's arguments and environment together.
	maxArgs = 16 << 20
)

// A call is one Exec.
type call struct {
	*box
	sandbox.Command
	ctx    context.Context
	cancel context.CancelCauseFunc
	// worker is the one that it has taken, if any.
	worker  atomic.Pointer[worker]
	changer view.Changer
	changed changes
	input   input
	exit    sandbox.Exit
	// writing says that it is in a write of its output.
	writing atomic.Bool
}

// signalled is the cause of a call that ends as a process would by a signal.
type signalled syscall.Signal

func (s signalled) Error() string { return syscall.Signal(s).String() }

// A complaint is why a module did not run or did not finish. Its text follows the module's name.
type complaint struct {
	status int
	text   string
}

func (c *complaint) Error() string { return c.text }

func (s *box) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	switch {
	case len(cmd.Args) == 0:
		return sandbox.Exit{}, errors.New("the wasm tier has no shell: give it a module and its arguments")
	case cmd.Terminal != nil:
		return sandbox.Exit{}, errors.New("the wasm tier has no terminals")
	case ctx.Err() != nil:
		return sandbox.Exit{Stopped: true}, nil
	}
	c := &call{box: s, Command: cmd, input: input{from: cmd.Stdin}}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.cancel(nil)
	if c.Stdout == nil {
		c.Stdout = io.Discard
	}
	if c.Stderr == nil {
		c.Stderr = c.Stdout
	}
	if !s.enrol(c) {
		return sandbox.Exit{}, sandbox.ErrGone
	}
	defer s.dismissCall(c)

	// The call has a goroutine of its own, as a write of its output may never return.
	done := make(chan error, 1)
	go func() { done <- c.run() }()
	select {
	case err := <-done:
		return c.exit, err
	case <-c.ctx.Done():
	}
	if w := c.worker.Load(); w != nil {
		w.kill()
	}
	for {
		select {
		case err := <-done:
			return c.exit, err
		case <-time.After(flushGrace):
			if c.writing.Load() {
				var exit sandbox.Exit
				err := errors.Join(c.interrupted(&exit), c.refresh())
				return exit, err
			}
		}
	}
}

func (s *box) enrol(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.running = append(s.running, c)
	}
	return !s.closed
}

func (s *box) dismissCall(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = slices.DeleteFunc(s.running, func(other *call) bool { return other == c })
}

func (c *call) name() string { return client.Printable(c.Args[0]) }

// run sets c.exit.
func (c *call) run() error {
	err := c.runModule()
	failure, complained := errors.AsType[*complaint](err)
	if w := c.worker.Load(); w != nil && err != nil && !complained {
		err = c.lost(w, err)
	}
	c.drop(err == nil || complained)
	switch {
	case err != nil && c.ctx.Err() != nil:
		err = c.interrupted(&c.exit)
	case complained:
		c.exit.Status, err = failure.status, nil
		text := c.name() + " "
		for line := range strings.SplitSeq(failure.text, "\n") {
			text += client.Printable(line) + "\n"
		}
		_ = c.print(&link.Output{Stderr: true, Data: []byte("cordon: " + text)}) // The status says enough.
	case errors.Is(err, signalled(unix.SIGKILL)):
		c.exit.Status, c.exit.Signal, err = 128+int(unix.SIGKILL), unix.SIGKILL, nil
	}
	return errors.Join(err, c.refresh())
}

// lost accounts for a worker that did not finish its work.
func (c *call) lost(w *worker, err error) error {
	words := w.lastWords()
	c.exit.CPU += max(time.Duration(w.usage.Utime.Nano()+w.usage.Stime.Nano())-w.cpu, 0)
	c.exit.PeakMemory = w.usage.Maxrss << 10
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET):
		return err
	case w.status.Signaled() && w.status.Signal() == unix.SIGKILL:
		return signalled(unix.SIGKILL)
	}
	return fmt.Errorf("the worker that had %s failed: %w", c.name(), words)
}

// interrupted describes a call whose context has ended.
func (c *call) interrupted(exit *sandbox.Exit) error {
	cause := context.Cause(c.ctx)
	if errors.Is(cause, sandbox.ErrGone) {
		return sandbox.ErrGone
	}
	sig, ok := errors.AsType[signalled](cause)
	exit.Signal, exit.Stopped = cmp.Or(syscall.Signal(sig), unix.SIGKILL), !ok
	exit.Status = 128 + int(exit.Signal)
	return nil
}

// drop gives up the call's worker, if it has one.
func (c *call) drop(sound bool) {
	if w := c.worker.Swap(nil); w != nil {
		// If the context has ended, Exec may be about to kill it.
		c.release(w, sound && c.ctx.Err() == nil && !w.dying())
	}
}

func (c *call) runModule() error {
	files, roots := c.files, c.roots
	if c.Module != nil && len(c.Module.Folders) > 0 {
		layers, err := folderLayers(c.Module.Folders, c.spec.Hidden)
		if err == nil {
			files, err = files.With(layers)
		}
		if err != nil {
			return &complaint{notRunnable, "lacks one of its folders: " + err.Error()}
		}
		defer files.Release()
		roots = files.Roots()
	}
	c.changer = view.Changer{View: files, MaxFileSize: cmp.Or(c.MaxFileSize, c.spec.Limits.FileSize)}
	if _, ok := c.spec.Beside.(refresher); ok {
		c.changer.Changed = c.changed.add
	}
	dir := c.startDir()
	run := &link.Run{
		Args: c.Args, Env: client.MergeEnv(c.env, append([]string{"PWD=" + dir}, c.Env...)), Dir: dir, Roots: roots, MaxFileSize: c.MaxFileSize,
	}
	if err := checkArgs(run); err != nil {
		return err
	}
	w, err := c.load(dir, &run.Hash)
	if err != nil {
		return err
	}
	if err := w.conn.Send(run); err != nil {
		return err
	}
	c.exit.Dir = dir
	return c.serve(w)
}

// startDir returns the call's folder, or the nearest above it that is there.
func (c *call) startDir() string {
	dir := path.Join("/", cmp.Or(c.Dir, vfs.Root))
	for ; dir != "/"; dir = path.Dir(dir) {
		if info, _ := c.changer.Stat(dir, true); info.Type() == unix.S_IFDIR {
			break
		}
	}
	return dir
}

func checkArgs(run *link.Run) error {
	size := 0
	for _, text := range slices.Concat(run.Args, run.Env) {
		if size += len(text) + 1; size > maxArgs {
			return &complaint{notRunnable, "was given more than 16 MiB of arguments and environment; pass the data as its input"}
		} else if strings.Contains(text, "\x00") {
			return &complaint{notRunnable, "was given an argument or a variable with a NUL byte in it; pass the data as its input"}
		}
	}
	return nil
}

// finished takes note of a worker's Done.
func (c *call) finished(w *worker, done *link.Done) error {
	c.exit.CPU, w.cpu = c.exit.CPU+max(done.CPU-w.cpu, 0), done.CPU
	c.exit.Status, c.exit.Signal, c.exit.PeakMemory = done.Status&0xff, done.Signal&0x3f, done.PeakMemory
	if done.OutOfMemory {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outOfMemory++
	}
	if done.Complaint != "" {
		return &complaint{c.exit.Status, done.Complaint}
	}
	return nil
}
