package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
)

// A Command is a Bash call from a program or a person, who may want more than a
// model does: arguments that no shell reads, input, and output as it comes.
type Command struct {
	ID string
	// Args holds a program and its arguments. Without them, Script runs in bash.
	// Where the session's tier is wasm, the program is a module.
	Args   []string
	Script string
	// HostModule is then the module's absolute path on the host, if it is not in the workspace.
	HostModule string
	// Login runs the Script in a login shell. With none and a Terminal, that shell
	// is interactive, and to the policy the call is then a Terminal.
	Login bool
	// Dir, if set, is the folder to run in, which must exist. The session's stays as it is.
	Dir string
	// Env holds KEY=VALUE pairs for this command alone.
	Env []string
	// AsRoot needs a session that is Furnished.
	AsRoot bool
	// Started, if set, is given the process's id in the sandbox, before any output.
	Started func(pid int)
	// Signals are each sent to all of the command's processes.
	Signals <-chan syscall.Signal
	// Stdin is at its end if nil. Run does not wait for a read that blocks.
	Stdin io.Reader
	// Stdout, if set, receives all the output as it comes, and none is stored as
	// an artifact. Stderr then does likewise or, if nil, goes to Stdout in order.
	Stdout, Stderr io.Writer
	// Terminal runs the command on one. All output then counts as Stdout.
	Terminal *sandbox.Terminal
	// Changes asks for the workspace's changes in the result.
	Changes bool
	// DryRun asks only for the decision.
	DryRun bool
	// Timeout, if set, shortens the session's.
	Timeout time.Duration
	// NoTimeout lets it run as long as the session, as a terminal does.
	NoTimeout bool
	// Last says that the session ends with this call. Processes that it leaves
	// behind are then stopped before its artifacts are collected.
	Last bool

	module *sandbox.Module
}

// Tool is what the command is to the policy, outside the wasm tier.
func (c Command) Tool() string {
	if c.Login && c.Terminal != nil && c.Script == "" && len(c.Args) == 0 {
		return "Terminal"
	}
	return "Bash"
}

// Run runs a command. Whatever goes wrong is in the result.
func (s *Session) Run(ctx context.Context, c Command) Result { return s.pipeline(ctx, commandTask(c)) }

func (r *run) bash(ctx context.Context, in tool.Bash) {
	if in.Unsandboxed {
		r.note("dangerouslyDisableSandbox has no effect: every call runs in the sandbox.")
	}
	if len(in.Domains) > 0 {
		r.note("allowed_domains has no effect: only the policy allows hosts.")
	}
	if in.Background {
		r.startJob(in)
		return
	}
	r.command(ctx, Command{Script: in.Command}, in.Timeout)
}

func (r *run) runCode(ctx context.Context, in tool.RunCode) {
	if r.placement.tier == sandbox.Wasm {
		r.interpret(ctx, in)
		return
	}
	if err := in.Check(); err != nil {
		r.fail(err)
		return
	}
	r.command(ctx, Command{Args: []string{"sh", "-c", in.Script()}, Stdin: strings.NewReader(in.Code)}, in.Timeout)
}

var errTimeout = errors.New("timed out")

// withTimeout bounds a call by the session's limit, or by a shorter one of its own.
func (r *run) withTimeout(ctx context.Context, asked time.Duration) (context.Context, context.CancelFunc) {
	if asked > 0 && asked < r.limits.Timeout {
		r.limits.Timeout, r.ownTimeout = asked, true
	}
	return context.WithTimeoutCause(ctx, r.limits.Timeout, errTimeout)
}

// command runs c. After a Script, the next call starts where this one ends.
func (r *run) command(ctx context.Context, c Command, timeout time.Duration) {
	// Otherwise a large module could never get past a short timeout.
	if loader, ok := r.placement.box.(sandbox.Loader); ok {
		if err := loader.Load(ctx, sandbox.Command{Place: sandbox.Place{Dir: r.dir}, Args: c.Args, Module: c.module}); err != nil {
			r.fail(err)
			return
		}
	}
	if c.NoTimeout {
		r.limits.Timeout = math.MaxInt64
	}
	ctx, cancel := r.withTimeout(ctx, cmp.Or(timeout, c.Timeout))
	defer cancel()
	out := r.newCapture(c.Stdout == nil)
	if exit := r.launch(ctx, c, out); len(c.Args) == 0 && c.Dir == "" {
		r.session.moveTo(exit.Dir)
	}
	r.bound(out)
}

// moveTo makes dir, unless it is empty, where the next call starts.
func (s *Session) moveTo(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cwd = cmp.Or(dir, s.cwd)
}

// launch runs c until it or ctx ends. The caller must end ctx in time.
func (r *run) launch(ctx context.Context, c Command, out *capture) (exit sandbox.Exit) {
	ctx, gate := r.session.floodGate(ctx)
	stdout, stderr := r.task.live.beside(out)
	cmd := sandbox.Command{
		Args: c.Args, Script: c.Script, Stdin: c.Stdin, Terminal: c.Terminal, Module: c.module, Env: slices.Clip(c.Env),
		Login: c.Login && (c.Script != "" || c.Terminal != nil), AsRoot: c.AsRoot, Exact: c.Dir != "", Started: c.Started, Signals: c.Signals,
		Stdout: gate(stdout), Stderr: gate(stderr),
	}
	var lost atomic.Pointer[error]
	if c.Stdout != nil {
		cmd.Stdout, cmd.Stderr = gate(passOn(out.stdout, c.Stdout, &lost)), nil
	}
	if c.Stderr != nil {
		cmd.Stderr = gate(passOn(out.stderr, c.Stderr, &lost))
	}

	call := r.joinNetwork()
	stoppedAll := r.guarded(func(at sandbox.Place) int {
		var err error
		cmd.Place = at
		exit, err = r.exec(ctx, call, cmd)
		r.ended(exit, err, context.Cause(ctx))
		return exit.Left
	})
	if err := lost.Load(); err != nil {
		r.fail(fmt.Errorf("output was lost: %w", *err))
	}
	if exit.Left > 0 && !stoppedAll {
		r.leftBehind(exit, c.Last)
	}
	r.reportNetwork(call)
	return exit
}

// ended sets the status from how a command ended. cause is its context's.
func (r *run) ended(exit sandbox.Exit, err, cause error) {
	r.result.Usage.CPUMS, r.result.Usage.PeakMemoryBytes = exit.CPU.Milliseconds(), exit.PeakMemory
	switch {
	case exit.Stopped:
		r.stopped(cause)
		return
	case err != nil:
		r.fail(err)
		return
	}
	if r.result.ExitCode = &exit.Status; exit.Status != 0 {
		r.result.Status = Failed
	}
	if exit.Status == 128+int(syscall.SIGXFSZ) {
		r.note("A file grew past the disk limit of %s (--disk).", size(r.limits.Disk))
	} else if exit.Signal != 0 && !slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGPIPE, syscall.SIGKILL}, exit.Signal) {
		r.note("The command was ended by %s.", unix.SignalName(exit.Signal))
	}
}

func (r *run) stopped(cause error) {
	switch {
	case errors.Is(cause, errTimeout) && r.ownTimeout:
		r.result.Status = Timeout
		r.note("Timed out after %v, as the call asked; its processes were stopped.", r.limits.Timeout)
	case errors.Is(cause, errTimeout):
		r.result.Status = Timeout
		r.note("Timed out after %v, the session's limit (--timeout); the call's processes were stopped.", r.limits.Timeout)
	case errors.Is(cause, errStalled):
		r.result.Status = Timeout
		r.note("Timed out, as no byte moved for %v, the session's limit (--timeout).", r.limits.Timeout)
	case errors.Is(cause, errFlood):
		r.result.Status = Failed
		r.note("The command was stopped after printing more than %s of output.", size(r.session.sup.maxPrinted))
	default:
		r.result.Status = Cancelled
		r.note("The call was cancelled, and its processes were stopped.")
	}
}

func (r *run) leftBehind(exit sandbox.Exit, last bool) {
	names := listProcesses(exit.Left, exit.Names)
	if !last {
		r.note("Still running in the background until the session ends, with further output discarded: %s.", names)
		return
	}
	if err := r.placement.box.Close(); err != nil {
		r.fail(err)
	}
	r.note("Still running in the background when the command ended, and so stopped: %s.", names)
}
