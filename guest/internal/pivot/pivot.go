// Package pivot changes the root of the agent's mount namespace.
package pivot

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Here makes the current folder the root, and leaves no way to the old one.
func Here() error {
	old, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(old)
	// This stacks the old root on the new one, which needs no spare folder.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	// The agent's /proc/self/exe keeps one old mount alive, and a script that
	// begins "#!/proc/self/exe" would hand the workload the host's file.
	dead := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOEXEC}
	if err := unix.MountSetattr(old, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &dead); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}
