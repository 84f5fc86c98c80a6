package spawn

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// An action is the kernel's sigaction. The zero one is a signal's default.
type action struct{ handler, flags, restorer, mask uint64 }

// catchable yields each signal that can have an action.
func catchable(yield func(unix.Signal) bool) {
	for sig := unix.Signal(1); sig <= 64; sig++ {
		if sig != unix.SIGKILL && sig != unix.SIGSTOP && !yield(sig) {
			return
		}
	}
}

// IgnoreSignals keeps the workload from ending the agent. The Go runtime's handlers
// would take a forged SIGSEGV for a crash. The default action would not do either:
// the kernel spares PID 1 only while the thread that is addressed has the signal unblocked.
func IgnoreSignals() error {
	const ignore = 1
	for sig := range catchable {
		act := action{handler: ignore}
		switch sig {
		case unix.SIGURG: // The scheduler needs it, and tolerates strays.
			continue
		case unix.SIGCHLD: // Ignoring it would discard the children's statuses.
			act = action{}
		}
		if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&act)), 0, 8, 0, 0); errno != 0 {
			return errno
		}
	}
	return nil
}

// resetSignals undoes that for a child, in which it would outlast exec.
func (p *plan) resetSignals() {
	zeros := address(p, new(action))
	for sig := range catchable {
		p.add("reset a signal", unix.SYS_RT_SIGACTION, uintptr(sig), zeros, 0, 8)
	}
	p.add("unblock signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeros, 0, 8)
}
