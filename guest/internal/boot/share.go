package boot

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// shareQueues holds the sandbox to half of what the kernel counts for the host's
// user, across namespaces and outside any cgroup. With all of it, one workload
// could leave none to other sandboxes, or to the user's own programs.
func (b *booter) shareQueues() error {
	if b.plan.Remote {
		return nil // The kernel is the sandbox's own.
	}
	// The agent takes these on itself, and every workload inherits them.
	for _, resource := range []int{unix.RLIMIT_SIGPENDING, unix.RLIMIT_MSGQUEUE} {
		var limit unix.Rlimit
		if err := unix.Getrlimit(resource, &limit); err != nil {
			return err
		}
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: limit.Cur / 2, Max: limit.Cur / 2}); err != nil {
			return err
		}
	}
	return nil
}

// shareInotify does the same for inotify, in the user namespace's own settings.
func (b *booter) shareInotify() error {
	if b.plan.Remote || b.plan.Extends {
		return nil
	}
	for _, what := range []string{"instances", "watches"} {
		all, err := readNumber(b.tree.root, "proc/sys/fs/inotify/max_user_"+what)
		if errors.Is(err, unix.ENOENT) {
			return nil // This kernel has no inotify.
		}
		if err == nil {
			err = writeFile(b.tree.root, "proc/sys/user/max_inotify_"+what, strconv.Itoa(all/2), 0)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	return nil
}

func readNumber(dir int, name string) (int, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var text [32]byte
	n, err := unix.Read(fd, text[:])
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(bytes.TrimSpace(text[:n])))
}
