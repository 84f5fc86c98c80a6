package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

const (
	// termGrace is the time between SIGTERM and SIGKILL, to remove lock files in.
	termGrace = time.Second
	// killGrace is how long a killed command may take before its sandbox is ended.
	killGrace = 10 * time.Second
	// flushGrace is how long a stopped command's output waits for its reader.
	flushGrace = time.Second
)

// A process is the host's side of one stream.
type process struct {
	stream  uint32
	stdin   *wire.Outbox
	outputs [3]*wire.Inbox // by channel
	// started is closed at the Exit.
	started chan int
	exited  chan *wire.Exit
}

// Exec implements the method of sandbox.Sandbox.
func (c *Client) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	cmd, err := c.withArgs(cmd)
	if err != nil {
		return sandbox.Exit{}, err
	}
	if cmd.AsRoot {
		cmd.Args = append([]string{wire.SudoPath, "--"}, cmd.Args...)
	}
	return c.run(ctx, cmd, false)
}

// Expect implements sandbox.Expecter.
func (c *Client) Expect() {
	if !c.Busy() {
		c.sendInTime(0, &wire.Expect{})
	}
}

// ExecAttached runs cmd.Args on the descriptor that the agent was last sent.
func (c *Client) ExecAttached(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	return c.run(ctx, cmd, true)
}

// Processes implements the method of sandbox.Sandbox.
func (c *Client) Processes(ctx context.Context) (count int, names []string, err error) {
	exit, err := c.census(ctx, false)
	return exit.Left, exit.Names, err
}

// Measure implements sandbox.Meter.
func (c *Client) Measure(ctx context.Context) (cpu time.Duration, memory int64, err error) {
	exit, err := c.census(ctx, true)
	return exit.CPU, exit.PeakMemory, err
}

func (c *Client) census(ctx context.Context, measure bool) (sandbox.Exit, error) {
	p, err := c.open(&wire.Exec{Census: true, Measure: measure})
	if err != nil {
		return sandbox.Exit{}, err
	}
	return c.wait(ctx, p, nil, nil)
}

// run runs cmd or, if it has no arguments, the file worker.
func (c *Client) run(ctx context.Context, cmd sandbox.Command, attach bool) (sandbox.Exit, error) {
	if ctx.Err() != nil {
		return sandbox.Exit{Stopped: true}, nil
	}
	request := &wire.Exec{
		Args: cmd.Args, Env: MergeEnv(c.env, append([]string{"PWD=" + cmd.Dir}, cmd.Env...)), Dir: cmd.Dir,
		Files: cmd.Args == nil, Stdin: cmd.Stdin != nil, Attach: attach, Merge: cmd.Stderr == nil, Owner: cmd.Owner,
		Announce: cmd.Started != nil, Exact: cmd.Exact,
	}
	if size := uint64(cmd.MaxFileSize); size > 0 {
		request.Rlimits = []wire.Rlimit{{Resource: unix.RLIMIT_FSIZE, Soft: size, Hard: size}}
	}
	var resized <-chan sandbox.Size
	if t := cmd.Terminal; t != nil {
		request.Terminal, resized = wire.Resize{Rows: max(t.Size.Rows, 1), Cols: t.Size.Cols}, t.Resized
	}
	p, err := c.open(request)
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer p.stdin.Close()
	if cmd.Stdin != nil {
		go func() {
			_, _ = io.Copy(p.stdin, cmd.Stdin) // Either way, the input has ended.
			c.send(p.stream, &wire.Close{Channel: wire.Stdin})
		}()
	}
	if cmd.Started != nil {
		select {
		case pid, runs := <-p.started:
			if runs {
				cmd.Started(pid)
			}
		case <-c.gone:
		case <-ctx.Done():
		}
	}
	flushed, abandon := c.deliver(p, [3]io.Writer{wire.Stdout: cmd.Stdout, wire.Stderr: cmd.Stderr})
	defer abandon()
	exit, err := c.wait(ctx, p, resized, cmd.Signals)
	p.closeOutputs()
	select {
	case <-flushed:
	case <-ctx.Done():
		select {
		case <-flushed:
		case <-time.After(flushGrace):
			exit.Stopped = true
		}
	}
	return exit, err
}

func (c *Client) open(request *wire.Exec) (*process, error) {
	c.opening.Lock()
	defer c.opening.Unlock()
	c.mu.Lock()
	c.last++
	p := &process{stream: c.last, stdin: wire.NewOutbox(c.conn, c.last, wire.Stdin), started: make(chan int, 1), exited: make(chan *wire.Exit, 1)}
	p.outputs[wire.Stdout] = wire.NewInbox(c.conn, p.stream, wire.Stdout)
	if !request.Merge {
		p.outputs[wire.Stderr] = wire.NewInbox(c.conn, p.stream, wire.Stderr)
	}
	c.processes[p.stream] = p
	c.mu.Unlock()

	defer c.deadline().Stop()
	err := c.conn.Send(p.stream, request)
	if err == nil {
		return p, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.processes, p.stream)
	c.last--
	if errors.Is(err, wire.ErrTooLarge) {
		return nil, fmt.Errorf("the arguments and environment: %w", err)
	}
	return nil, fmt.Errorf("%w: %w", sandbox.ErrGone, err)
}

// deliver copies the outputs to their writers. After abandon, no new write starts.
func (c *Client) deliver(p *process, writers [3]io.Writer) (flushed <-chan struct{}, abandon func()) {
	var copying sync.WaitGroup
	var abandoned atomic.Bool
	for channel, inbox := range p.outputs {
		if inbox != nil {
			copying.Go(func() {
				if inbox.Drain(gate{writers[channel], &abandoned}) != nil {
					c.send(p.stream, &wire.Close{Channel: wire.Channel(channel)})
				}
			})
		}
	}
	done := make(chan struct{})
	go func() {
		copying.Wait()
		close(done)
	}()
	return done, func() { abandoned.Store(true) }
}

type gate struct {
	w      io.Writer
	closed *atomic.Bool
}

func (g gate) Write(p []byte) (int, error) {
	if g.w == nil || g.closed.Load() {
		return len(p), nil
	}
	return g.w.Write(p)
}

func (p *process) closeOutputs() {
	for _, inbox := range p.outputs {
		if inbox != nil {
			inbox.Close()
		}
	}
}

func (c *Client) wait(ctx context.Context, p *process, resized <-chan sandbox.Size, signals <-chan unix.Signal) (sandbox.Exit, error) {
	for {
		select {
		case m := <-p.exited:
			return translate(m)
		case <-c.gone:
			return sandbox.Exit{}, c.cause
		case size, open := <-resized:
			if !open {
				resized = nil
				continue
			}
			c.sendInTime(p.stream, &wire.Resize{Rows: size.Rows, Cols: size.Cols})
		case sig := <-signals:
			// Unlike a signal, Kill cannot be outrun by forking.
			if sig == unix.SIGKILL {
				c.sendInTime(p.stream, &wire.Kill{})
			} else {
				c.sendInTime(p.stream, &wire.Signal{Signal: sig})
			}
		case <-ctx.Done():
			exit, err := c.stop(p)
			exit.Stopped, exit.Left, exit.Names = true, 0, nil
			return exit, err
		}
	}
}

// stop ends a command's processes, by firmer means at each step.
func (c *Client) stop(p *process) (sandbox.Exit, error) {
	defer c.deadline().Stop()
	c.send(p.stream, &wire.Signal{Signal: unix.SIGTERM})
	kill, unblock := time.After(termGrace), time.After(termGrace+flushGrace)
	for {
		select {
		case m := <-p.exited:
			if m.Left > 0 {
				c.send(p.stream, &wire.Kill{})
			}
			return translate(m)
		case <-c.gone:
			return sandbox.Exit{}, c.cause
		case <-kill:
			c.send(p.stream, &wire.Kill{})
		case <-unblock:
			// Exit follows the output, which a reader that has stalled holds up.
			c.send(p.stream, &wire.Close{Channel: wire.Stdout})
			c.send(p.stream, &wire.Close{Channel: wire.Stderr})
		}
	}
}

func translate(m *wire.Exit) (sandbox.Exit, error) {
	if m.Failure != "" {
		return sandbox.Exit{}, fmt.Errorf("start a process in the sandbox: %s", Printable(m.Failure))
	}
	exit := sandbox.Exit{Status: m.Status & 0xff, Signal: m.Signal, CPU: m.CPU, PeakMemory: m.PeakMemory, Left: m.Left}
	if strings.HasPrefix(m.Dir, "/") && len(m.Dir) < unix.PathMax {
		exit.Dir = m.Dir
	}
	for _, name := range m.Names[:min(len(m.Names), 5)] {
		exit.Names = append(exit.Names, Printable(name))
	}
	return exit, nil
}

// MergeEnv returns base with the KEY=VALUE pairs of over added or put in place.
func MergeEnv(base, over []string) []string {
	env := slices.Clone(base)
	for _, pair := range over {
		key, _, _ := strings.Cut(pair, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, key+"=") })
		env = append(env, pair)
	}
	return env
}
