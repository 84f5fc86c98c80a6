// Package machine is the first process of a virtual machine. It does there what
// the host does for a sandbox on its own kernel: it starts the agent in new
// namespaces, beside a cgroup and the files to show.
package machine

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/filerelay"
	"github.com/cordon-run/cordon/guest/wire"
)

type machine struct {
	hasRoot bool
	relay   *filerelay.Relay
	rights  int // to the agent
	ports   ports
}

// Run never returns. If anything ends, it says why on the console and resets
// the machine, which ends the monitor.
func Run(args []string) {
	m := &machine{hasRoot: slices.Contains(args, wire.RootArg)}
	err := m.prepare()
	if err == nil {
		fmt.Println(wire.MachineReady)
		err = m.wake()
	}
	if err == nil {
		go serveClock(m.rights)
		err = awaitChild()
	}
	fmt.Println("cordon-guest:", err)
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // Waits for the console, if there is one.
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
	os.Exit(1) // The kernel then panics, to the same effect.
}

// prepare does all that can be shared by the machines restored from one snapshot.
func (m *machine) prepare() error {
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"mount the kernel's file systems", mountSystem},
		{"load modules", loadModules},
		{"mount the root image", m.mountRoot},
		{"warm the caches", m.warm},
		{"mount the host's files", m.mountFiles},
		{"make cgroups", makeCgroups},
		{"start the agent", func() (err error) { m.rights, err = startAgent(); return err }},
		{"open the channel to the host", func() (err error) { m.ports, err = openPorts(os.Getenv("cordon_channel")); return err }},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func (m *machine) mountFiles() (err error) {
	if err = os.Mkdir(wire.MachineFiles, 0o755); err == nil {
		m.relay, err = filerelay.Mount(wire.MachineFiles)
	}
	return err
}

func awaitChild() error {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case status.Signaled():
			return fmt.Errorf("process %d, which the machine needs, was ended by %s", pid, unix.SignalName(status.Signal()))
		default:
			return fmt.Errorf("process %d, which the machine needs, ended with status %d", pid, status.ExitStatus())
		}
	}
}
