package boot

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/spawn"
)

// dropCapabilities leaves every thread with what confining a child takes:
// SETPCAP to empty its bounding set and, with a version 2 cgroup, SYS_ADMIN to
// give it a cgroup namespace.
func (b *booter) dropCapabilities() error {
	keep := uint32(1 << unix.CAP_SETPCAP)
	if b.cgroup >= 0 {
		keep |= 1 << unix.CAP_SYS_ADMIN
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func filterAgent(program []byte) error {
	if len(program) == 0 {
		return nil
	}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(spawn.Program(program))))
	if errno != 0 {
		return errno
	}
	if thread != 0 {
		return unix.ESRCH
	}
	return nil
}

// resetSignals removes the Go runtime's handlers. The kernel drops a signal
// sent to PID 1 unless it has a handler, whereas the runtime would take a
// forged SIGSEGV for a crash. Children inherit the clean state too. SIGURG
// stays for the scheduler, which tolerates strays.
func resetSignals() error {
	var defaultAction [4]uint64
	for sig := unix.Signal(1); sig <= 64; sig++ {
		if sig == unix.SIGKILL || sig == unix.SIGSTOP || sig == unix.SIGURG {
			continue
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
		if errno != 0 {
			return errno
		}
	}
	return nil
}
