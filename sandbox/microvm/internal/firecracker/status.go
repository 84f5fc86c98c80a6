package firecracker

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// caught gives the signal behind each code that Firecracker exits with when it
// catches one. A shell would take these for other signals.
var caught = map[int]unix.Signal{
	148: unix.SIGSYS, 149: unix.SIGBUS, 150: unix.SIGSEGV, 151: unix.SIGXFSZ, 154: unix.SIGXCPU, 156: unix.SIGHUP, 157: unix.SIGILL,
}

func (m *machine) Status() int {
	status := m.Process.Status()
	if signal, ok := caught[status]; ok {
		return 128 + int(signal)
	}
	return status
}

// ending says how the monitor ended.
func (m *machine) ending() string {
	status := m.Process.Status()
	if signal, ok := caught[status]; ok {
		return "was ended by " + unix.SignalName(signal)
	}
	return fmt.Sprint("ended with status ", status)
}
