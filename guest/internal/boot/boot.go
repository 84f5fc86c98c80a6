// Package boot turns fresh namespaces into a sandbox, and then gives up the
// privileges that this took.
package boot

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/spawn"
	"github.com/cordon-run/cordon/guest/wire"
)

type booter struct {
	plan   *wire.Boot
	rights int
	fds    []int
	cgroup int
	tree   *rootTree
}

type step struct {
	name string
	do   func() error
}

func take(steps ...step) error {
	for _, step := range steps {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

// Run builds the sandbox and returns the means to start confined processes in
// it. Descriptors come from the rights socket; the sandbox's /proc and
// /dev/shm go back on it, so that the host can watch limits by itself.
// connected waits for the network, which is set up meanwhile.
// If the plan is made ahead, next waits for the one that completes it.
func Run(plan *wire.Boot, rights int, connected func() error, next func() (*wire.Boot, error)) (*spawn.Spawner, error) {
	b := &booter{plan: plan, rights: rights, cgroup: -1}
	err := take(
		step{"become the workload's user", b.becomeUser},
		// The workload has the agent's user id, and could otherwise open its memory.
		step{"protect the agent", func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }},
		step{"set the host name", func() error { return unix.Sethostname([]byte(plan.Hostname)) }},
		step{"limit signal and message queues", b.shareQueues},
	)
	for err == nil {
		err = take(
			step{"receive descriptors", b.receive},
			step{"build the file system", b.build},
			step{"set up the network", connected},
			// Before /proc/sys becomes read-only.
			step{"apply kernel settings", b.sysctls},
			step{"limit inotify", b.shareInotify},
			step{"cover paths", func() error { return b.tree.coverAll() }},
		)
		if err != nil || !plan.Ahead {
			break
		}
		plan, err = next()
		b.plan = plan
	}
	if err == nil {
		err = take(
			step{"open the cgroup", b.openCgroup},
			step{"seal the file system", b.tree.seal},
			step{"leave the host's root", b.tree.pivot},
			step{"report to the host", b.report},
			step{"drop capabilities", b.dropCapabilities},
			step{"filter the agent's system calls", func() error { return filterAgent(plan.AgentFilter) }},
			// Last, since the Go runtime reaches its other threads by a signal.
			step{"ignore signals", spawn.IgnoreSignals},
		)
	}
	if err != nil {
		return nil, err
	}
	tasks := make([]int, len(plan.Workload.TaskFDs))
	for i, n := range plan.Workload.TaskFDs {
		tasks[i] = b.fds[n-1]
	}
	return spawn.New(plan.Workload, tasks, b.cgroup), nil
}

func (b *booter) receive() (err error) {
	if !b.plan.Remote {
		b.fds, err = wire.ReceiveFDs(b.rights)
	}
	return err
}

// build mounts the plan's Root, on what was mounted ahead or in its place.
func (b *booter) build() error {
	if b.tree != nil && b.plan.Extends {
		return b.tree.add(b.plan, b.fds)
	}
	if b.tree != nil {
		b.tree.close()
		if err := unix.Unmount(stage, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount what was made ahead: %w", err)
		}
	}
	b.tree = &rootTree{pins: map[int]int{}, root: -1}
	return b.tree.add(b.plan, b.fds)
}

// openCgroup takes a read-only mount of the workload's cgroup alone. That is
// enough to start processes in it, but not to change a limit or to look above.
func (b *booter) openCgroup() error {
	if b.plan.Workload.Cgroup == "" {
		return nil
	}
	mount, err := cloneTree(unix.AT_FDCWD, b.plan.Workload.Cgroup, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	b.cgroup, err = unix.Openat(mount, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return err
}

func (b *booter) sysctls() error {
	for _, s := range b.plan.Sysctls {
		path := "proc/sys/" + strings.ReplaceAll(s.Name, ".", "/")
		if err := writeFile(b.tree.root, path, s.Value, 0); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

func (b *booter) report() error {
	var fds []int
	for _, path := range []string{"/proc", "/dev/shm"} {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		fds = append(fds, fd)
	}
	return wire.SendFDs(b.rights, fds)
}
