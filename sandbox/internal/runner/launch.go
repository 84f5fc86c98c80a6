package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

// An agent is the guest agent's process, seen from the host.
type agent struct {
	// started waits for the exec, and must return before the fields are used.
	started func() error
	stream  *os.File
	rights  int
	stderr  *os.File
	ended   chan struct{}

	mu  sync.Mutex
	pid int // 0 unless it is safe to signal
}

// launch starts the agent in new namespaces, without waiting for it.
func launch(guest string, id *identity, cgroupDir string) *agent {
	a := &agent{rights: -1, ended: make(chan struct{})}
	result := make(chan error, 1)
	a.started = sync.OnceValue(func() error { return <-result })
	go func() {
		defer close(a.ended)
		// The agent is killed when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		pid, err := a.fork(guest, id, cgroupDir)
		a.setPID(pid)
		if result <- err; err != nil {
			return
		}
		for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR { //nolint:revive // The condition does the work.
		}
		a.setPID(0)
		_, _ = unix.Wait4(pid, nil, 0, nil) // It has ended, and its status says nothing.
	}()
	return a
}

func (a *agent) fork(guest string, id *identity, cgroupDir string) (int, error) {
	var theirs []int
	defer func() {
		for _, fd := range theirs {
			unix.Close(fd)
		}
	}()
	var ours [3]int
	for i := range ours {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			theirs = append(theirs, ours[:i]...)
			return 0, fmt.Errorf("make a socket for the guest agent: %w", err)
		}
		ours[i], theirs = pair[0], append(theirs, pair[1])
	}
	err := unix.SetNonblock(ours[1], true)
	a.stderr, a.stream, a.rights = os.NewFile(uintptr(ours[0]), "guest log"), os.NewFile(uintptr(ours[1]), "guest"), ours[2]
	if err != nil {
		return 0, err
	}
	log := uintptr(theirs[0])
	attr := &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{log, log, log, uintptr(theirs[1]), uintptr(theirs[2])},
		Env: []string{"GOMAXPROCS=2"},
		Sys: &syscall.SysProcAttr{
			Cloneflags: cloneFlags(oci.Namespaces()), Setsid: true, Pdeathsig: unix.SIGKILL,
			UidMappings: idMaps(id.UIDs), GidMappings: idMaps(id.GIDs), AmbientCaps: wire.BootCapabilities,
		},
	}
	path := guest
	if id.root {
		// Root's groups are shed. The new user may be unable to walk to the binary.
		attr.Sys.GidMappingsEnableSetgroups = true
		attr.Sys.Credential = &syscall.Credential{Uid: id.User.UID, Gid: id.User.GID}
		binary, err := unix.Open(guest, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("open %s: %w", guest, err)
		}
		theirs = append(theirs, binary)
		path, attr.Files = fmt.Sprintf("/proc/self/fd/%d", len(attr.Files)), append(attr.Files, uintptr(binary))
	}
	if cgroupDir != "" {
		fd, err := unix.Open(cgroupDir, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, fmt.Errorf("open %s: %w", cgroupDir, err)
		}
		theirs = append(theirs, fd)
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, fd
		// From inside a cgroup namespace the agent could not reach the workload's
		// cgroup. It gives each process a namespace of its own instead.
		attr.Sys.Cloneflags &^= unix.CLONE_NEWCGROUP
	}
	pid, err := syscall.ForkExec(path, []string{"cordon-guest"}, attr)
	if err != nil {
		return 0, diagnoseStart(err, guest, id.root)
	}
	return pid, nil
}

func cloneFlags(namespaces []specs.LinuxNamespace) (flags uintptr) {
	known := map[specs.LinuxNamespaceType]uintptr{
		specs.UserNamespace: unix.CLONE_NEWUSER, specs.MountNamespace: unix.CLONE_NEWNS, specs.PIDNamespace: unix.CLONE_NEWPID,
		specs.NetworkNamespace: unix.CLONE_NEWNET, specs.IPCNamespace: unix.CLONE_NEWIPC, specs.UTSNamespace: unix.CLONE_NEWUTS,
		specs.CgroupNamespace: unix.CLONE_NEWCGROUP,
	}
	for _, ns := range namespaces {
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

func (a *agent) setPID(pid int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pid = pid
}

// kill ends the agent, and with it every process in its namespace.
func (a *agent) kill() {
	if a.started() != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pid != 0 {
		_ = unix.Kill(a.pid, unix.SIGKILL) // It is our child and not yet reaped.
	}
}

// close waits for a killed agent.
func (a *agent) close() {
	<-a.ended
	if a.stream != nil {
		a.stream.Close()
		a.stderr.Close()
		unix.Close(a.rights)
	}
}

// explain ends an agent that failed to boot, and says why it did.
func (a *agent) explain(err error) error {
	a.kill()
	if boot, ok := errors.AsType[*client.BootError](err); ok {
		return diagnoseBoot(boot)
	}
	words, _ := io.ReadAll(io.LimitReader(a.stderr, 500)) // Whatever there is helps.
	if len(words) > 0 {
		return fmt.Errorf("%w; the agent said %q", err, strings.TrimSpace(string(words)))
	}
	return err
}
