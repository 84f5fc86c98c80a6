package worker

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/internal/seccomp"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// confine leaves the process with its memory and the descriptors that it is sent.
func confine(setup *link.Setup, tasks []int) error {
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"join its cgroups", func() error { return join(tasks) }},
		{"close inherited descriptors", closeInherited},
		{"set its limits", func() error { return setLimits(setup) }},
		{"change its ids", func() error { return changeIDs(setup) }},
		{"give up new privileges", func() error { return onAllThreads(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1) }},
		{"use Landlock", landlock},
		{"load its seccomp filter", loadFilter},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

// closeInherited closes what Cordon itself was started with, and so passed on.
// The Go runtime's own descriptors are told apart by being closed on exec.
func closeInherited() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name()) // They are all numbers.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > socketFD && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	return err
}

func onAllThreads(call, a, b uintptr) error {
	switch _, _, errno := syscall.AllThreadsSyscall(call, a, b, 0); errno {
	case 0:
		return nil
	case unix.ENOTSUP:
		return errors.New("it was built with cgo; build it with CGO_ENABLED=0")
	default:
		return errno
	}
}

// thisThread is what a thread writes to a tasks file to join. Moving others takes milliseconds.
var thisThread = [1]byte{'0'}

func join(tasks []int) error {
	for _, fd := range tasks {
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(&thisThread)), 1); errno != 0 {
			return errno
		}
	}
	return nil
}

func setLimits(setup *link.Setup) error {
	var size unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_FSIZE, &size)
	if setup.FileSize > 0 {
		size.Max = min(size.Max, uint64(setup.FileSize))
	}
	setup.FileSize, size.Cur = int64(size.Max), size.Max
	return errors.Join(err, unix.Setrlimit(unix.RLIMIT_FSIZE, &size), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
}

func changeIDs(setup *link.Setup) error {
	if setup.UID == 0 {
		return nil
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(setup.GID), syscall.Setuid(setup.UID)); err != nil {
		return err
	}
	// That has cleared it. If Cordon has gone meanwhile, the answer to Setup fails.
	return onAllThreads(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
}

// landlock, where the kernel has it, refuses every path a second time.
func landlock() error {
	handled := uint64(1<<13 - 1) // every right of its first version
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return nil
	}
	defer unix.Close(int(ruleset))
	return onAllThreads(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
}

// profile has no call that takes a path, makes a socket or starts a program.
func profile() *specs.LinuxSeccomp {
	p := &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, DefaultErrnoRet: new(uint(unix.EPERM))}
	allow := func(name string, arg uint, mask, value uint64) {
		p.Syscalls = append(p.Syscalls, specs.LinuxSyscall{
			Names: []string{name}, Action: specs.ActAllow, Args: []specs.LinuxSeccompArg{{Index: arg, Op: specs.OpMaskedEqual, Value: mask, ValueTwo: value}},
		})
	}
	const all = 1<<32 - 1
	allow("clone", 0, unix.CLONE_THREAD, unix.CLONE_THREAD)
	allow("tgkill", 0, all, uint64(os.Getpid()))
	allow("prlimit64", 0, all, 0)
	allow("fallocate", 1, all, 0)
	allow("fcntl", 1, all, unix.F_SETFL)
	allow("sendmsg", 0, all, socketFD)
	p.Syscalls = append(p.Syscalls, specs.LinuxSyscall{Action: specs.ActAllow, Names: []string{
		"read", "readv", "pread64", "preadv", "write", "writev", "pwritev", "lseek", "fstat", "ftruncate", "fsync", "close", "recvmsg",
		"mmap", "munmap", "mprotect", "madvise", "futex", "nanosleep", "sched_yield", "clock_gettime", "getrandom", "restart_syscall",
		"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "getpid", "gettid", "exit", "exit_group",
		"epoll_create1", "epoll_ctl", "epoll_pwait", "eventfd2",
	}})
	return p
}

func loadFilter() error {
	code, err := seccomp.Compile(profile())
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(code) / unix.SizeofSockFilter), Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0]))}
	const flags = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
