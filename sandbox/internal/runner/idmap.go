package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

type owner struct{ uid, gid uint32 }

type idMapKey struct {
	owner
	// alone leaves every other owner out, so that no file can be given to one.
	alone bool
}

// mapper holds the user namespaces for id-mapped mounts.
type mapper struct {
	uids, gids uint32 // the first of each range

	mu   sync.Mutex
	made map[idMapKey]*os.File
}

// idMap returns a user namespace that, put on a mount, gives an owner's files
// to the workload.
func (m *mapper) idMap(key idMapKey) (*os.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ns := m.made[key]; ns != nil {
		return ns, nil
	}
	uids, gids := swapped(key.uid, m.uids), swapped(key.gid, m.gids)
	if key.alone {
		uids, gids = uids[:1], gids[:1]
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
	if err := os.WriteFile(proc+"/uid_map", mapFile(uids), 0); err != nil {
		return nil, err
	}
	if err := os.WriteFile(proc+"/gid_map", mapFile(gids), 0); err != nil {
		return nil, err
	}
	ns, err := os.Open(proc + "/ns/user")
	if err == nil {
		m.made[key] = ns
	}
	return ns, err
}

func mapFile(mappings []specs.LinuxIDMapping) (text []byte) {
	for _, m := range mappings {
		text = fmt.Appendln(text, m.ContainerID, m.HostID, m.Size)
	}
	return text
}

// swapped returns an id map onto the range that starts at base, in which id and
// the workload's have changed places. Id comes first. Other owners stay mapped,
// since overlayfs cannot copy up what has no owner.
func swapped(id, base uint32) (mappings []specs.LinuxIDMapping) {
	line := func(from, to, size uint32) {
		if size > 0 {
			mappings = append(mappings, specs.LinuxIDMapping{ContainerID: from, HostID: base + to, Size: size})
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
	return mappings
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
