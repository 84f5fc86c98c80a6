package view

import (
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Owner is a user and a group of the host.
type Owner struct{ UID, GID int }

// An actor gives one of root's threads an owner's rights to files and no more.
// That does for a folder what an id-mapped mount does in the other tiers.
type actor struct {
	acting      bool
	now         Owner
	deathSignal int32
}

type credentials struct {
	Owner
	groups       []uint32
	capabilities [2]unix.CapUserData
}

// own is nil unless Cordon is root.
var own = sync.OnceValue(func() *credentials {
	if os.Geteuid() != 0 {
		return nil
	}
	c := &credentials{Owner: Owner{0, os.Getegid()}}
	groups, _ := os.Getgroups() // Fails only for a bad pointer, as does the next.
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &c.capabilities[0])
	for _, gid := range groups {
		c.groups = append(c.groups, uint32(gid))
	}
	return c
})

func (a *actor) become(o Owner) error {
	root := own()
	if root == nil || a.acting && a.now == o {
		return nil
	}
	if !a.acting {
		runtime.LockOSThread()
		a.acting = true
		// A change of ids clears it.
		_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&a.deathSignal)), 0)
		if len(root.groups) > 0 {
			setGroups(nil)
		}
	}
	a.now = o
	setIDs(o)
	few := root.capabilities
	few[0].Effective &= 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	few[1].Effective = 0
	return setCapabilities(few)
}

func (a *actor) resign() {
	if !a.acting {
		return
	}
	root := own()
	setIDs(root.Owner)
	if len(root.groups) > 0 {
		setGroups(root.groups)
	}
	if a.deathSignal != 0 {
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(a.deathSignal), 0, 0, 0) // The kernel gave the number.
	}
	// A thread that stays locked ends with its goroutine.
	if setCapabilities(root.capabilities) == nil {
		runtime.UnlockOSThread()
	}
}

// setIDs cannot report failure. A worker, which needs the same right, has not started then.
func setIDs(o Owner) {
	_, _, _ = unix.RawSyscall(unix.SYS_SETFSGID, uintptr(o.GID), 0, 0)
	_, _, _ = unix.RawSyscall(unix.SYS_SETFSUID, uintptr(o.UID), 0, 0)
}

// setGroups fails in a user namespace, whose root is an ordinary user with groups of its own.
func setGroups(groups []uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(unsafe.SliceData(groups))), 0)
}

func setCapabilities(sets [2]unix.CapUserData) error {
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}
