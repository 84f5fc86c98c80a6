package agent

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/assist"
	"github.com/cordon-run/cordon/guest/internal/spawn"
	"github.com/cordon-run/cordon/guest/wire"
)

const (
	// linger is how long processes that outlive a call's first one get to finish
	// their output, as the far end of "cmd > >(tee log)" needs to.
	linger = 100 * time.Millisecond
	// maxSettle bounds the wait for them to stop multiplying.
	maxSettle = 2 * time.Second
)

// A call is one stream's processes.
type call struct {
	agent  *agent
	stream uint32
	// hold is set if the process is forked ahead. The request is then there only once that is released.
	hold    *spawn.Hold
	request *wire.Exec
	stdio   *stdio
	family  *family
	// forked is closed when the process runs its program or never will.
	forked chan struct{}
}

// run takes what fork returned, and follows the process to its end.
func (c *call) run(child *spawn.Child, err error) wire.Exit {
	if err != nil {
		return c.failed(err)
	}
	listener, err := child.Started()
	if listener >= 0 {
		go assist.Serve(listener)
	}
	if err != nil {
		<-c.family.exited
		c.agent.table.forget(c.family)
		return c.failed(err)
	}
	if c.request.Announce {
		_ = c.agent.conn.Send(c.stream, &wire.Started{PID: child.PID}) // As in Serve.
	}
	c.stdio.pump()
	status := <-c.family.exited
	exit := wire.Exit{Status: status.ExitStatus()}
	if status.Signaled() {
		exit.Status, exit.Signal = 128+int(status.Signal()), status.Signal()
	}
	exit.Dir, _ = unix.Getwd() // Empty if the folder was removed.
	assist.Wait()              // It may have been killed during a rename.
	left := c.settle()
	c.stdio.finish()
	exit.Left, exit.Names = len(left), describe(left)
	exit.CPU, exit.PeakMemory = c.agent.table.forget(c.family)
	return exit
}

func (c *call) fork() (child *spawn.Child, err error) {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return nil, err
	}
	cmd, r := spawn.Command{Hold: c.hold}, new(wire.Exec)
	if c.hold == nil {
		r = c.request
		if cmd, err = program(r); err != nil {
			return nil, err
		}
	}
	tag := uint64(c.stream) + tagBase
	cmd.Rlimits = append(slices.Clip(cmd.Rlimits), wire.Rlimit{Resource: CallTag, Soft: tag, Hard: tag})
	defer c.stdio.closeChildEnds()
	if cmd.Stdio, err = c.stdio.open(r, c.agent.rights); err != nil {
		return nil, fmt.Errorf("set up standard files: %w", err)
	}
	c.family, err = c.agent.table.adopt(c.stream, func() (int, error) {
		if child, err = c.agent.spawner.Fork(cmd); err != nil {
			return 0, err
		}
		return child.PID, nil
	})
	return child, err
}

// program finds what a request is to run, and where.
func program(r *wire.Exec) (spawn.Command, error) {
	cmd := spawn.Command{Args: r.Args, Env: r.Env, Dir: nearestDir(r.Dir), Terminal: r.Terminal.Rows > 0, Rlimits: r.Rlimits}
	if r.Exact && cmd.Dir != r.Dir {
		return cmd, fmt.Errorf("the folder %s does not exist, or cannot be entered", r.Dir)
	}
	if r.Files {
		cmd.Args = []string{wire.AgentPath, FileWorker}
	}
	if len(cmd.Args) == 0 {
		return cmd, errors.New("no program was named")
	}
	if cmd.Path = lookPath(cmd.Args[0], cmd.Dir, r.Env); cmd.Path == "" {
		return cmd, &spawn.ExecError{Errno: unix.ENOENT}
	}
	return cmd, nil
}

// failed reports a program that cannot be run the way a shell does, and any
// other failure as the agent's own.
func (c *call) failed(err error) wire.Exit {
	c.stdio.abandon()
	c.agent.table.skip(c.stream)
	var exec *spawn.ExecError
	if !errors.As(err, &exec) || c.request.Files {
		return wire.Exit{Failure: err.Error()}
	}
	name, status, reason := c.request.Args[0], 126, exec.Error()
	if exec.Errno == unix.ENOENT {
		status = 127
		if c.family == nil {
			reason = "command not found in the sandbox"
		}
	}
	channel := wire.Stderr
	if c.request.Merge || c.request.Terminal.Rows > 0 {
		channel = wire.Stdout
	}
	_, _ = fmt.Fprintf(c.stdio.outputs[channel].box, "cordon: %.200s: %s\n", name, reason)
	return wire.Exit{Status: status}
}

// settle returns the processes that the call leaves behind. While their number
// keeps growing it waits, so that a fork bomb meets its limit in its own call.
func (c *call) settle() []int {
	table := c.agent.table
	if table.empty() {
		return nil
	}
	left := members(c.stream)
	for start := time.Now(); len(left) > 0 && time.Since(start) < maxSettle; {
		select {
		case <-c.stdio.drained:
			time.Sleep(linger / 10)
		case <-time.After(linger):
		}
		before := len(left)
		if left = members(c.stream); len(left) <= before {
			break
		}
	}
	return left
}

// nearestDir returns dir or, if it has been removed, what is left above it.
func nearestDir(dir string) string {
	for len(dir) > 1 && unix.Faccessat(unix.AT_FDCWD, dir+"/.", unix.X_OK, unix.AT_EACCESS) != nil {
		dir = path.Dir(dir)
	}
	return dir
}

// lookPath finds a program as a shell would, on the command's own PATH.
func lookPath(name, dir string, env []string) string {
	if strings.Contains(name, "/") {
		return name
	}
	search := ""
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = value
		}
	}
	for folder := range strings.SplitSeq(search, ":") {
		if !path.IsAbs(folder) {
			folder = dir + "/" + folder
		}
		var st unix.Stat_t
		candidate := folder + "/" + name
		if unix.Stat(candidate, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG && unix.Access(candidate, unix.X_OK) == nil {
			return candidate
		}
	}
	return ""
}
