package assist

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// asCaller runs f with a process's rights over files. They differ from the
// agent's only in a sandbox whose workload can change its user.
func asCaller(pid int, f func() unix.Errno) unix.Errno {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status") // It may have ended.
	uid, okUser := fileID(string(status), "\nUid:")
	gid, okGroup := fileID(string(status), "\nGid:")
	switch {
	case !okUser || !okGroup:
		return errDeclined
	case uid == unix.Getuid() && gid == unix.Getgid() && (uid == 0 || !canChangeUser()):
		return f()
	}
	result := make(chan unix.Errno)
	go func() {
		// Never unlocked: the thread has ids of its own, and ends here.
		runtime.LockOSThread()
		// Leaving root's id is what takes the rights over files away. These calls never report a failure.
		_, _, _ = unix.Setfsgid(gid), unix.Setfsuid(0), unix.Setfsuid(uid)
		result <- f()
	}()
	return <-result
}

// fileID reads the last of the four ids on a line of a process's status.
func fileID(status, key string) (id int, ok bool) {
	_, line, _ := strings.Cut(status, key)
	_, err := fmt.Sscan(line, &id, &id, &id, &id)
	return id, err == nil
}

func canChangeUser() bool {
	var sets [2]unix.CapUserData
	return unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_SETUID) != 0
}
