package boot

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/spawn"
)

// becomeUser has little to do unless the agent was started before its image was
// known, as in a snapshot.
func (b *booter) becomeUser() error {
	w := b.plan.Workload
	if len(w.Groups) > 0 {
		if err := syscall.Setgroups(w.Groups); err != nil {
			return err
		}
	}
	if unix.Getuid() == w.UID && unix.Getgid() == w.GID {
		return nil
	}
	return errors.Join(syscall.Setresgid(w.GID, w.GID, w.GID), syscall.Setresuid(w.UID, w.UID, w.UID))
}

// without runs f with some of this thread's capabilities out of effect, and
// then puts all that it has in effect.
func without(capabilities uint32, f func() error) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Effective &^= capabilities
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return err
	}
	err := f()
	sets[0].Effective = sets[0].Permitted
	return errors.Join(err, unix.Capset(&header, &sets[0]))
}

// asRoot runs f with root's id for files, where the sandbox has such a user. A
// machine's file server goes by the id, and sees no capabilities.
func asRoot(f func() error) error {
	// Leaving that id takes capabilities out of effect.
	return without(0, func() error {
		// These calls never report a failure.
		_, _ = unix.Setfsuid(0), unix.Setfsgid(0)
		defer func() { _, _ = unix.Setfsuid(unix.Getuid()), unix.Setfsgid(unix.Getgid()) }()
		return f()
	})
}

// dropCapabilities leaves every thread with what confining a child takes:
// SETPCAP to empty its bounding set and, with a version 2 cgroup, SYS_ADMIN to
// give it a cgroup namespace. A workload with capabilities can change its user,
// and the agent must still be able to read its tag and look into it.
func (b *booter) dropCapabilities() error {
	keep := uint32(1 << unix.CAP_SETPCAP)
	if b.cgroup >= 0 {
		keep |= 1 << unix.CAP_SYS_ADMIN
	}
	if granted := b.plan.Workload.Capabilities; granted != 0 {
		keep |= granted | 1<<unix.CAP_KILL | 1<<unix.CAP_SYS_RESOURCE | 1<<unix.CAP_SYS_PTRACE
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
