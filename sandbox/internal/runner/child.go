package runner

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

// A child is an agent that this process started itself.
type child struct {
	ended chan struct{}

	mu  sync.Mutex
	pid int // 0 unless it is safe to signal
}

// launchChild is the Launcher that needs no other program.
func launchChild(_ context.Context, l Launch) (Process, error) {
	c := &child{ended: make(chan struct{})}
	result := make(chan error, 1)
	go func() {
		defer close(c.ended)
		// The agent is killed when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		pid, err := l.fork()
		c.setPID(pid)
		if result <- err; err != nil {
			return
		}
		for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR { //nolint:revive // The condition does the work.
		}
		c.setPID(0)
		_, _ = unix.Wait4(pid, nil, 0, nil) // It has ended, and its status says nothing.
	}()
	if err := <-result; err != nil {
		return nil, err
	}
	return c, nil
}

func (l Launch) fork() (int, error) {
	log := uintptr(l.Log)
	attr := &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{log, log, log, uintptr(l.Stream), uintptr(l.Rights)},
		Env: []string{wire.AgentEnv},
		Sys: &syscall.SysProcAttr{
			Cloneflags: l.CloneFlags(), Setsid: true, Pdeathsig: unix.SIGKILL,
			UidMappings: idMaps(l.UIDs), GidMappings: idMaps(l.GIDs), AmbientCaps: wire.BootCapabilities,
		},
	}
	path := l.Guest
	if l.Privileged {
		// Root's groups are shed. The new user may be unable to walk to the binary.
		attr.Sys.GidMappingsEnableSetgroups = true
		attr.Sys.Credential = &syscall.Credential{Uid: l.User.UID, Gid: l.User.GID}
		binary, err := unix.Open(l.Guest, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("open %s: %w", l.Guest, err)
		}
		defer unix.Close(binary)
		path, attr.Files = fmt.Sprintf("/proc/self/fd/%d", len(attr.Files)), append(attr.Files, uintptr(binary))
	}
	if l.Cgroup != "" {
		fd, err := unix.Open(l.Cgroup, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("open %s: %w", l.Cgroup, err)
		}
		defer unix.Close(fd)
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, fd
	}
	pid, err := syscall.ForkExec(path, []string{"cordon-guest"}, attr)
	if err != nil {
		return 0, diagnoseStart(err, l.Guest, l.Privileged)
	}
	return pid, nil
}

// Namespaces lists those that the agent starts in.
func (l Launch) Namespaces() []specs.LinuxNamespace {
	return slices.DeleteFunc(oci.Namespaces(), func(ns specs.LinuxNamespace) bool {
		return ns.Type == specs.CgroupNamespace && l.Cgroup != ""
	})
}

// CloneFlags is Namespaces as the kernel takes them.
func (l Launch) CloneFlags() (flags uintptr) {
	known := map[specs.LinuxNamespaceType]uintptr{
		specs.UserNamespace: unix.CLONE_NEWUSER, specs.MountNamespace: unix.CLONE_NEWNS, specs.PIDNamespace: unix.CLONE_NEWPID,
		specs.NetworkNamespace: unix.CLONE_NEWNET, specs.IPCNamespace: unix.CLONE_NEWIPC, specs.UTSNamespace: unix.CLONE_NEWUTS,
		specs.CgroupNamespace: unix.CLONE_NEWCGROUP,
	}
	for _, ns := range l.Namespaces() {
		flags |= known[ns.Type]
	}
	return flags
}

func idMaps(mappings []specs.LinuxIDMapping) (maps []syscall.SysProcIDMap) {
	for _, m := range mappings {
		maps = append(maps, syscall.SysProcIDMap{ContainerID: int(m.ContainerID), HostID: int(m.HostID), Size: int(m.Size)})
	}
	return maps
}

func (c *child) setPID(pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pid = pid
}

func (c *child) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pid != 0 {
		_ = unix.Kill(c.pid, unix.SIGKILL) // It is our child and not yet reaped.
	}
}

func (c *child) Close() error {
	<-c.ended
	return nil
}
