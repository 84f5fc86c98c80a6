package cgroup

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Everything else of a sandbox ends with Cordon's process, but a cgroup stays
// until it is removed. The shell is the cheapest program that can wait for that.
const janitorScript = `read -r _
for dir; do
	tries=0
	while [ -d "$dir" ] && ! rmdir "$dir" && [ $((tries += 1)) -lt 300 ]; do sleep 0.1; done
done`

// StartJanitor starts a process that removes dirs if this one is killed.
// dismiss ends it.
func StartJanitor(dirs []string) (dismiss func(), err error) {
	var life [2]int
	if err := unix.Pipe2(life[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	defer unix.Close(life[0])
	// Its output goes nowhere: the read end of a pipe takes no writes.
	in := uintptr(life[0])
	pid, err := syscall.ForkExec("/bin/sh", append([]string{"sh", "-c", janitorScript, "cordon-janitor"}, dirs...), &syscall.ProcAttr{
		Dir: "/", Env: []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}, Files: []uintptr{in, in, in},
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		unix.Close(life[1])
		return nil, fmt.Errorf("start /bin/sh to look after cgroups: %w", err)
	}
	return func() {
		_ = unix.Kill(pid, unix.SIGKILL) // It is our child and not yet reaped.
		unix.Close(life[1])
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(pid, nil, 0, nil)
		}
	}, nil
}
