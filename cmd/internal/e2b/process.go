package e2b

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
)

// maxStreamed bounds what one stream carries of a process's output, all of which the SDKs keep in memory.
const maxStreamed = 64 << 20

// A process is a command that outlives the request which started it. Output
// that comes while no one listens is dropped.
type process struct {
	processInfo
	// started is closed once PID is set, and done once one of end and err is.
	started, done chan struct{}
	end           *endEvent
	err           error

	signals chan syscall.Signal
	// resized is nil without a terminal, and input if there is none to give.
	resized chan sandbox.Size
	input   chan []byte
	unread  []byte
	// inputOver is closed by endInput.
	inputOver chan struct{}
	endInput  func()

	mu        sync.Mutex
	listeners map[*listener]bool
}

type listener struct {
	output chan dataEvent
	gone   chan struct{}
}

func newProcess(in *startRequest) *process {
	p := &process{
		processInfo: processInfo{Config: in.Process, Tag: in.Tag}, started: make(chan struct{}), done: make(chan struct{}),
		signals: make(chan syscall.Signal), inputOver: make(chan struct{}), listeners: map[*listener]bool{},
	}
	p.endInput = sync.OnceFunc(func() { close(p.inputOver) })
	if in.PTY != nil {
		p.resized = make(chan sandbox.Size)
	}
	if in.PTY != nil || in.Stdin == nil || *in.Stdin {
		p.input = make(chan []byte)
	}
	return p
}

// attach makes the process the command's other end.
func (p *process) attach(c *supervisor.Command, size sandbox.Size) {
	if c.Signals = p.signals; p.input != nil {
		c.Stdin = p
	}
	if p.resized != nil {
		c.Terminal = &sandbox.Terminal{Size: size, Resized: p.resized}
		c.Stdout = output{p, func(data []byte) dataEvent { return dataEvent{PTY: data} }}
		return
	}
	c.Stdout = output{p, func(data []byte) dataEvent { return dataEvent{Stdout: data} }}
	c.Stderr = output{p, func(data []byte) dataEvent { return dataEvent{Stderr: data} }}
}

func (p *process) Read(into []byte) (int, error) {
	if len(p.unread) == 0 {
		select {
		case p.unread = <-p.input:
		case <-p.inputOver:
			return 0, io.EOF
		}
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

type output struct {
	*process
	event func([]byte) dataEvent
}

func (o output) Write(data []byte) (int, error) {
	select {
	case <-o.started:
		o.publish(o.event(bytes.Clone(data)))
	default: // It says why the program did not start, as the result does.
	}
	return len(data), nil
}

// publish goes at the pace of the slowest listener.
func (p *process) publish(e dataEvent) {
	p.mu.Lock()
	all := slices.Collect(maps.Keys(p.listeners))
	p.mu.Unlock()
	for _, l := range all {
		select {
		case l.output <- e:
		case <-l.gone:
		}
	}
}

// listen must be followed by follow.
func (p *process) listen() *listener {
	l := &listener{make(chan dataEvent), make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners[l] = true
	return l
}

// follow streams the process's events until its end, or the request's.
func (p *process) follow(ctx context.Context, l *listener, out outlet[processResponse]) (err error) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.listeners, l)
		close(l.gone)
	}()
	send := func(e processEvent) error { return out.Send(&processResponse{e}) }
	select {
	case <-p.started:
	case <-p.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if p.PID == 0 {
		return p.err
	}
	err = send(processEvent{Start: &startEvent{p.PID}})
	for streamed := 0; err == nil; {
		select {
		case e := <-l.output:
			if streamed += len(e.Stdout) + len(e.Stderr) + len(e.PTY); streamed > maxStreamed {
				return errorf(connect.CodeFailedPrecondition, "the process has printed more than %d MiB, the most that one stream carries. "+
					"It runs on: connect to it again, or have it write to a file", maxStreamed>>20)
			}
			err = send(processEvent{Data: &e})
		case <-out.pulse:
			err = send(processEvent{Keepalive: &nothing{}})
		case <-p.done:
			if p.end == nil {
				return p.err
			}
			return send(processEvent{End: p.end})
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return err
}

// finish takes the outcome of the process's call.
func (p *process) finish(result supervisor.Result, err error) {
	defer close(p.done)
	defer p.endInput()
	switch status := result.Status; {
	case err != nil:
		p.err = err
	case p.PID == 0 && result.Tier != "" && (status == supervisor.Error || status == supervisor.Failed):
		p.err = errorf(connect.CodeInvalidArgument, "%s", result.Content) // Its folder or its program is missing.
	case p.PID == 0 || status != supervisor.OK && status != supervisor.Failed && status != supervisor.OutOfMemory:
		result.Content = strings.Join(result.Notes, " ")
		p.err = failure(result, 0)
	default:
		p.exit(result)
	}
}

// exit tells of a limit or a blocked connection where a program looks for why a command failed.
func (p *process) exit(result supervisor.Result) {
	p.end = &endEvent{ExitCode: 128 + int(syscall.SIGKILL), Exited: result.ExitCode != nil}
	if p.end.Exited {
		p.end.ExitCode = *result.ExitCode
	}
	if p.end.Status = fmt.Sprintf("exit status %d", p.end.ExitCode); p.end.ExitCode == 0 {
		return
	}
	p.end.Error = p.end.Status
	for _, note := range result.Notes {
		if p.resized == nil {
			p.publish(dataEvent{Stderr: []byte("[cordon: " + note + "]\n")})
		}
	}
}

// give hands a value to a process that still runs.
func give[T any](ctx context.Context, p *process, to chan<- T, value T, closed <-chan struct{}) error {
	select {
	case to <- value:
		return nil
	case <-closed:
	case <-p.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case <-p.done:
		return errorf(connect.CodeNotFound, "the process %d has ended", p.PID)
	default:
		return errorf(connect.CodeFailedPrecondition, "the input of the process %d has been closed", p.PID)
	}
}
