package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

type owner struct{ uid, gid uint32 }

// idMap returns a user namespace that, put on a mount, gives an owner's files
// to the workload.
func (id *identity) idMap(o owner) (*os.File, error) {
	id.mu.Lock()
	defer id.mu.Unlock()
	if ns := id.idMaps[o]; ns != nil {
		return ns, nil
	}
	pid, err := exitedChildInUserNamespace()
	if err != nil {
		return nil, fmt.Errorf("make a user namespace for an id-mapped mount: %w", err)
	}
	defer func() {
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(pid, nil, unix.WALL, nil)
		}
	}()
	proc := "/proc/" + strconv.Itoa(pid)
	if err := os.WriteFile(proc+"/uid_map", []byte(swapped(o.uid, id.UIDs[0].HostID)), 0); err != nil {
		return nil, err
	}
	if err := os.WriteFile(proc+"/gid_map", []byte(swapped(o.gid, id.GIDs[0].HostID)), 0); err != nil {
		return nil, err
	}
	ns, err := os.Open(proc + "/ns/user")
	if err == nil {
		id.idMaps[o] = ns
	}
	return ns, err
}

// swapped writes an id map onto the range that starts at base, in which id and
// the workload's have changed places. Other owners stay mapped, since
// overlayfs cannot copy up what has no owner.
func swapped(id, base uint32) string {
	var b strings.Builder
	line := func(from, to, size uint32) {
		if size > 0 {
			fmt.Fprintln(&b, from, base+to, size)
		}
	}
	low, high := min(id, workloadID), max(id, workloadID)
	line(id, workloadID, 1)
	line(0, 0, low)
	if low < high {
		line(low+1, low+1, min(high, rangeSize)-low-1)
	}
	if high < rangeSize {
		line(high+1, high+1, rangeSize-high-1)
		if low < high {
			line(workloadID, id, 1)
		}
	}
	return b.String()
}

// exitedChildInUserNamespace makes a user namespace the cheapest way: a child
// that ends at once holds it until it is reaped.
func exitedChildInUserNamespace() (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, old := unix.Sigset_t{}, unix.Sigset_t{}
	all.Val[0] = ^all.Val[0]
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old) // Fails only for bad arguments.
	pid := cloneAndExit(unix.CLONE_NEWUSER | unix.CLONE_VM | unix.CLONE_FILES)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if pid < 0 {
		return 0, syscall.Errno(-pid)
	}
	return pid, nil
}

// cloneAndExit returns the child's id, or a negated error number. The child
// shares our memory, and so must end without touching it; hence assembly.
func cloneAndExit(flags uintptr) int
