package e2b

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
)

func (f *front) processRoutes() {
	const service = "/process.Process/"
	streaming(f, service+"Start", f.start)
	streaming(f, service+"Connect", func(ctx context.Context, v visit, in *processRequest, out outlet[processResponse]) error {
		p, err := f.find(v, in.Process)
		if err != nil {
			return err
		}
		return p.follow(ctx, p.listen(), out)
	})
	unary(f, service+"List", func(_ context.Context, v visit, _ *nothing) (list listResponse, _ error) {
		for _, p := range f.processes.all(v.id) {
			list.Processes = append(list.Processes, p.processInfo)
		}
		slices.SortFunc(list.Processes, func(a, b processInfo) int { return a.PID - b.PID })
		return list, nil
	})
	for name, act := range map[string]func(*process, context.Context, *processRequest) error{
		"SendInput": (*process).sendInput, "CloseStdin": (*process).closeStdin, "SendSignal": (*process).sendSignal, "Update": (*process).resize,
	} {
		unary(f, service+name, func(ctx context.Context, v visit, in *processRequest) (nothing, error) {
			p, err := f.find(v, in.Process)
			if err != nil {
				return nothing{}, err
			}
			return nothing{}, act(p, ctx, in)
		})
	}
}

func (f *front) find(v visit, by selector) (*process, error) {
	if p := f.processes.get(v.id, by.PID); p != nil {
		return p, nil
	} else if by.Tag == "" {
		return nil, errorf(connect.CodeNotFound, "no process %d was started, or it has ended", by.PID)
	}
	for _, p := range f.processes.all(v.id) {
		if p.Tag == by.Tag {
			return p, nil
		}
	}
	return nil, errorf(connect.CodeNotFound, "no process with the tag %.100q runs", by.Tag)
}

// commandOf unwraps the shell in which the SDKs send everything, so that the policy sees what the caller wrote.
func commandOf(v visit, config processConfig) (c supervisor.Command, err error) {
	c = supervisor.Command{Dir: v.resolve(config.Cwd), AsRoot: v.asRoot}
	isBash, args := path.Clean(config.Cmd) == "/bin/bash", config.Args
	switch {
	case config.Cmd == "":
		return c, errorf(connect.CodeInvalidArgument, "the request names no program")
	case isBash && len(args) == 3 && args[0] == "-l" && args[1] == "-c":
		c.Login, c.Script = true, cmp.Or(args[2], ":")
	case isBash && slices.Equal(args, []string{"-i", "-l"}):
		c.Login = true
	default:
		c.Args = append([]string{config.Cmd}, args...)
	}
	if err := checkVariables(config.Envs); err != nil {
		return c, errorf(connect.CodeInvalidArgument, "%v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Envs)) {
		c.Env = append(c.Env, name+"="+config.Envs[name])
	}
	return c, nil
}

func (f *front) start(request context.Context, v visit, in *startRequest, out outlet[processResponse]) error {
	c, err := commandOf(v, in.Process)
	if err != nil {
		return err
	} else if c.Login && c.Script == "" && in.PTY == nil {
		return errorf(connect.CodeInvalidArgument, "an interactive shell needs a terminal; set pty")
	}
	deadline, limited := request.Deadline()
	if c.NoTimeout = !limited; limited {
		// The SDKs' timeouts are round, and a little of this one has passed.
		c.Timeout = max(time.Until(deadline).Round(100*time.Millisecond), time.Millisecond)
	}
	p := newProcess(in)
	p.attach(&c, in.PTY.size())
	ctx, cancel, outlive := detach(request)
	c.Started = func(pid int) {
		outlive()
		p.PID = pid
		f.processes.add(v.id, pid, p)
		close(p.started)
	}
	l := p.listen()
	go func() {
		defer cancel()
		result, err := f.svc.Command(ctx, v.caller, v.id, c, v.caller.Limits.SDKApprovalWait)
		f.processes.remove(v.id, p.PID, p)
		p.finish(result, err)
	}()
	return p.follow(request, l, out)
}

func (t *terminal) size() sandbox.Size {
	if t == nil {
		return sandbox.Size{}
	}
	return sandbox.Size{Rows: cmp.Or(t.Size.Rows, 24), Cols: cmp.Or(t.Size.Cols, 80)}
}

func (p *process) sendInput(ctx context.Context, in *processRequest) error {
	switch hasTerminal := p.resized != nil; {
	case p.input == nil:
		return errorf(connect.CodeFailedPrecondition, "the process %d was started without stdin; start it with stdin set to true", p.PID)
	case hasTerminal && len(in.Input.Stdin) > 0:
		return errorf(connect.CodeInvalidArgument, "the process %d has a terminal, so its input is for the pty", p.PID)
	case !hasTerminal && len(in.Input.PTY) > 0:
		return errorf(connect.CodeInvalidArgument, "the process %d has no terminal", p.PID)
	case len(in.Input.Stdin)+len(in.Input.PTY) == 0:
		return nil
	}
	return give(ctx, p, p.input, append(in.Input.Stdin, in.Input.PTY...), p.inputOver)
}

func (p *process) closeStdin(context.Context, *processRequest) error {
	if p.resized != nil {
		return errorf(connect.CodeInvalidArgument, "the process %d has a terminal, whose input cannot be closed; send Ctrl-D, the byte 4", p.PID)
	}
	p.endInput()
	return nil
}

// sendSignal returns from a kill only once the process is gone.
func (p *process) sendSignal(ctx context.Context, in *processRequest) error {
	sig := syscall.Signal(in.Signal)
	if sig == 0 {
		return errorf(connect.CodeInvalidArgument, "the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL")
	}
	if err := give(ctx, p, p.signals, sig, nil); err != nil || sig != syscall.SIGKILL {
		return err
	}
	select {
	case <-p.done:
	case <-time.After(time.Second): // Its end waits for those who listen.
	}
	return nil
}

func (p *process) resize(ctx context.Context, in *processRequest) error {
	if in.PTY == nil {
		return nil
	} else if p.resized == nil {
		return errorf(connect.CodeInvalidArgument, "the process %d has no terminal", p.PID)
	}
	return give(ctx, p, p.resized, in.PTY.size(), nil)
}
