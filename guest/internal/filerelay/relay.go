// Package filerelay mounts the host's files in a virtual machine, and carries
// FUSE between the guest's kernel and a stream to the file server.
package filerelay

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// A Relay is a mount that waits for its stream.
type Relay struct{ device int }

// Mount needs real root. Whatever touches the mount blocks until Start.
func Mount(at string) (*Relay, error) {
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/fuse: %w", err)
	}
	// Without default_permissions, since the host's kernel checks.
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=0,group_id=0,allow_other,max_read=%d", device, unix.S_IFDIR, fuse.MaxData)
	if err := unix.Mount("cordon", at, "fuse", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		unix.Close(device)
		return nil, fmt.Errorf("mount FUSE at %s: %w", at, err)
	}
	raiseReadahead(at)
	return &Relay{device}, nil
}

// raiseReadahead does what the server cannot, which may only lower it. Without
// /sys, large files take more requests.
func raiseReadahead(at string) {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, at, unix.AT_STATX_DONT_SYNC, 0, &st) == nil {
		setting := fmt.Sprintf("/sys/class/bdi/%d:%d/read_ahead_kb", st.Dev_major, st.Dev_minor)
		_ = os.WriteFile(setting, fmt.Append(nil, fuse.Readahead>>10), 0)
	}
}

// Start forks a child for each direction, and may be called once. One of them
// ends when the stream or the mount does. They keep no other descriptor, and
// the caller may close its own for the stream.
func (r *Relay) Start(stream int) error {
	_, err := r.start(stream)
	return err
}

func (r *Relay) start(stream int) (pids []int, err error) {
	defer unix.Close(r.device)
	if err := unix.SetNonblock(stream, false); err != nil {
		return nil, fmt.Errorf("open the file stream: %w", err)
	}
	// Pages that are never touched cost nothing, which the heap does not promise.
	buf, err := unix.Mmap(-1, 0, 2*fuse.MaxMessage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("allocate the file relay's buffer: %w", err)
	}
	defer unix.Munmap(buf) //nolint:errcheck // It was mapped above.

	// The children keep signals blocked: Go's handlers cannot run there.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, old := unix.Sigset_t{}, unix.Sigset_t{}
	all.Val[0] = ^all.Val[0]
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old)  // Fails only for bad arguments.
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) //nolint:errcheck // Likewise.

	c := child{device: uintptr(r.device), stream: uintptr(stream), buf: buf}
	for _, way := range []direction{toHost, toGuest} {
		pid, errno := c.fork(way)
		if errno != 0 {
			for _, pid := range pids {
				_ = unix.Kill(pid, unix.SIGKILL) // It is our child, and not yet reaped.
			}
			return nil, fmt.Errorf("fork the file relay: %w", errno)
		}
		pids = append(pids, int(pid))
	}
	return pids, nil
}
