// Package container takes the agent from where a container's runtime starts it
// to where Cordon's own runner would have.
package container

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/pivot"
	"github.com/cordon-run/cordon/guest/wire"
)

// Enter fetches the agent's descriptors, and makes the host's files its root.
func Enter() (stream, rights int, err error) {
	link, fds, err := call(wire.ContainerLink, 3)
	if err != nil {
		return -1, -1, fmt.Errorf("reach the host: %w", err)
	}
	// The agent is not Cordon's child, so no signal tells it of Cordon's death.
	go func() {
		_, _ = os.NewFile(uintptr(link), "link").Read(make([]byte, 1)) // Nothing more is sent.
		os.Exit(0)
	}()
	for standard := range 3 {
		err = errors.Join(err, unix.Dup3(fds[0], standard, 0))
	}
	if err = errors.Join(err, unix.Close(fds[0]), pivotToHost()); err != nil {
		return -1, -1, fmt.Errorf("leave the container's root: %w", err)
	}
	return fds[1], fds[2], nil
}

// call fetches descriptors from the host's socket.
func call(socket string, want int) (link int, fds []int, err error) {
	// A socket's own path must be short.
	place, errPlace := unix.Open(socket, unix.O_PATH|unix.O_CLOEXEC, 0)
	defer unix.Close(place)
	self, errSelf := unix.PidfdOpen(os.Getpid(), 0)
	defer unix.Close(self)
	link, err = unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err = errors.Join(errPlace, errSelf, err); err == nil {
		err = unix.Connect(link, &unix.SockaddrUnix{Name: fmt.Sprint("/proc/self/fd/", place)})
	}
	if err == nil {
		err = wire.SendFDs(link, []int{self})
	}
	if err == nil {
		fds, err = wire.ReceiveFDs(link)
	}
	if err == nil && len(fds) != want {
		err = fmt.Errorf("%w: %d descriptors in place of %d", wire.ErrProtocol, len(fds), want)
	}
	return link, fds, err
}

func pivotToHost() error {
	if err := unix.Chdir(wire.ContainerHost); err != nil {
		return err
	}
	return pivot.Here()
}

// Nest runs the agent in a user namespace that this process's user owns, and
// waits for it. args are as wire.ContainerEnv says.
func Nest(args []string, stream, rights int) error {
	var flags uintptr
	var uid, gid int
	if _, err := fmt.Sscan(strings.Join(args[1:], " "), &flags, &uid, &gid); err != nil {
		return fmt.Errorf("read the arguments: %w", err)
	}
	pid, err := syscall.ForkExec(args[0], []string{"cordon-guest"}, &syscall.ProcAttr{
		Dir: "/", Env: []string{wire.AgentEnv}, Files: []uintptr{0, 1, 2, uintptr(stream), uintptr(rights)},
		Sys: &syscall.SysProcAttr{
			Cloneflags: flags, Setsid: true, AmbientCaps: wire.BootCapabilities,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getegid(), Size: 1}},
		},
	})
	if err != nil {
		return fmt.Errorf("start %s in a user namespace: %w", args[0], err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, nil, 0, nil)
	}
	return err
}

// dropCapabilities is for every thread, since these count on the host itself.
func dropCapabilities() error {
	header, none := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	return nil
}
