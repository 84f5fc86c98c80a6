// Package spawn starts the workload's processes, each one confined between
// fork and exec.
package spawn

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// A Spawner starts processes under one confinement.
type Spawner struct {
	// Unassisted asks for no listener to the filter, for a kernel that has none.
	Unassisted bool

	workload wire.Workload
	tasks    []int // version 1 cgroups' tasks files
	cgroup   int   // a version 2 cgroup's folder, or -1
	// forking is where the kernel puts the id of a child that Fork waits for.
	forking atomic.Int32
}

// New returns a Spawner that keeps the descriptors it is given.
func New(workload wire.Workload, tasks []int, cgroup int) *Spawner {
	return &Spawner{workload: workload, tasks: tasks, cgroup: cgroup}
}

// Cgroup returns a descriptor of the workload's version 2 cgroup, or -1.
func (s *Spawner) Cgroup() int { return s.cgroup }

// A Command is a program to start.
type Command struct {
	Path      string
	Args, Env []string
	Dir       string
	// Stdio holds the standard files, none of which has a number below 4.
	Stdio [3]int
	// Terminal makes standard input the controlling terminal.
	Terminal bool
	Rlimits  []wire.Rlimit
	// Hold, if set, stands in for Path, Args, Env and Dir.
	Hold *Hold
}

// An ExecError says that the child was confined, but the program did not start.
type ExecError struct{ Errno syscall.Errno }

func (e *ExecError) Error() string { return e.Errno.Error() }

// A Child is a process on its way to exec.
type Child struct {
	PID    int
	status int
	steps  []step
}

// Fork starts a child, one at a time, and returns at its exec. The calling goroutine must be locked to a thread that
// has unshared CLONE_FS: the child shares that thread's current folder, so the
// folder can still be read after the child has ended.
func (s *Spawner) Fork(c Command) (*Child, error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(sockets[1])
	p, rest := &plan{steps: make([]step, 0, 160)}, new([]step)
	defer p.pinned.Unpin()
	if s.confine(p, c, sockets[1]); c.Hold == nil {
		p.exec(c)
	} else {
		rest = c.Hold.attach(p, sockets[0])
	}
	clone := s.clone(p)
	if p.err != nil {
		c.Hold.detach()
		unix.Close(sockets[0])
		return nil, p.err
	}

	all, old := unix.Sigset_t{}, unix.Sigset_t{}
	all.Val[0] = ^all.Val[0]
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old) // Fails only for bad arguments.
	pid := fork(&clone, p.steps, rest, uintptr(sockets[1]))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	runtime.KeepAlive(p)
	s.forking.Store(0)
	released := c.Hold.detach()
	if pid < 0 {
		unix.Close(sockets[0])
		return nil, fmt.Errorf("fork: %w", syscall.Errno(-pid))
	} else if !released {
		unix.Close(sockets[0])
		for err = unix.EINTR; err == unix.EINTR; {
			_, err = unix.Wait4(pid, nil, 0, nil)
		}
		return nil, errDismissed
	}
	return &Child{PID: pid, status: sockets[0], steps: append(p.steps, *rest...)}, nil
}

// Nudge lets a Fork go on whose child the workload has stopped.
func (s *Spawner) Nudge() {
	if pid := s.forking.Load(); pid > 0 {
		_ = unix.Kill(int(pid), unix.SIGCONT) // It may have ended.
	}
}

func (s *Spawner) clone(p *plan) step {
	// The OOM killer passes over a vforked child, whose end would be the agent's too.
	const flags = unix.CLONE_FS | unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_PARENT_SETTID
	if s.cgroup < 0 {
		return step{trap: unix.SYS_CLONE, args: [5]uintptr{flags | uintptr(unix.SIGCHLD), 0, address(p, &s.forking)}}
	}
	// Moving a process into a version 2 cgroup waits for an RCU grace period,
	// some 10 ms. Starting it there does not.
	args := &struct {
		flags, pidFD, childTID, parentTID, exitSignal uint64
		stack, stackSize, tls, setTID, setTIDSize     uint64
		cgroup                                        uint64
	}{flags: flags | unix.CLONE_INTO_CGROUP | unix.CLONE_NEWCGROUP, parentTID: uint64(address(p, &s.forking)), exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(s.cgroup)}
	return step{trap: unix.SYS_CLONE3, args: [5]uintptr{address(p, args), unsafe.Sizeof(*args)}}
}

// Started says how the exec went. It returns the descriptor on which the filter
// notifies, or -1 where the kernel would not give one.
func (c *Child) Started() (listener int, err error) {
	defer unix.Close(c.status)
	listener = -1
	var data [unsafe.Sizeof(report{})]byte
	control := make([]byte, unix.CmsgSpace(4))
	for {
		n, size, _, _, err := unix.Recvmsg(c.status, data[:], control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case err == unix.EINTR, err == unix.ECONNRESET: // A child that fails early leaves its release unread.
		case err != nil || n == 0:
			return listener, err
		case size > 0:
			listener = int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
		case n == len(data):
			failed := c.steps[binary.NativeEndian.Uint32(data[:])]
			errno := syscall.Errno(binary.NativeEndian.Uint32(data[4:]))
			if failed.trap == unix.SYS_EXECVE {
				return listener, &ExecError{errno}
			}
			return listener, fmt.Errorf("%s: %w", failed.name, errno)
		}
	}
}

// Program wraps a compiled seccomp filter for the kernel.
func Program(filter []byte) *unix.SockFprog {
	return &unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(filter))),
	}
}
