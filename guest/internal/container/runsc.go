package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// runscFlags leave cgroups to Cordon, and cache nothing, since the host changes the files too.
var runscFlags = []string{"runsc", "--platform=ptrace", "--network=none", "--ignore-cgroups", "--file-access=shared", "--overlay2=none"}

// IsRuntimeCall reports whether arguments are those of containerd's shim for its runtime.
func IsRuntimeCall(args []string) bool { return len(args) > 2 && args[0] == "--root" }

// Runsc becomes runsc, and returns only an error. It must run on the main thread.
func Runsc(args []string) error {
	after := func(flag string) string {
		if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
			return args[i+1]
		}
		return ""
	}
	path, err := exec.LookPath("runsc")
	if bundle := after("--bundle"); err == nil && bundle != "" {
		err = prepare(bundle)
	}
	if err == nil {
		err = unix.Exec(path, slices.Concat(runscFlags, args), os.Environ())
	}
	// The shim looks for the cause there.
	line, _ := json.Marshal(map[string]string{"level": "error", "msg": err.Error()})
	return errors.Join(err, os.WriteFile(after("--log"), line, 0o600))
}

// prepare gives this process what the container is to inherit.
func prepare(bundle string) error {
	var spec struct{ Annotations map[string]string }
	data, err := os.ReadFile(bundle + "/config.json")
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err != nil {
		return err
	}
	_, fds, err := call(spec.Annotations[wire.LinkAnnotation], 4)
	if err != nil {
		return fmt.Errorf("reach Cordon: %w", err)
	}
	for dir := range strings.SplitSeq(spec.Annotations[wire.CgroupsAnnotation], "\n") {
		if err := os.WriteFile(dir+"/cgroup.procs", []byte("0"), 0); err != nil {
			return err
		}
	}
	if err := show(fds[3], bundle+"/rootfs"); err != nil {
		return fmt.Errorf("show runsc the sandbox's files: %w", err)
	}
	return errors.Join(unix.Dup3(fds[0], 0, 0), unix.Dup3(fds[1], 1, 0), unix.Dup3(fds[2], 2, 0))
}

// show mounts a sandbox's tree on a folder, in a new mount namespace. The host's
// never has it, so nothing that clears that folder can reach into the tree.
func show(proc int, at string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	own, errOwn := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	sandbox, err := unix.Openat(proc, "1/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err = errors.Join(errOwn, err); err == nil {
		err = unix.Setns(sandbox, unix.CLONE_NEWNS)
	}
	if err != nil {
		return err
	}
	tree, err := unix.OpenTree(unix.AT_FDCWD, "/", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err = errors.Join(err, unix.Setns(own, unix.CLONE_NEWNS)); err != nil {
		return err
	}
	if err := unix.MoveMount(tree, "", unix.AT_FDCWD, at, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	// gVisor has its own, and must not be able to reach the host kernel's.
	for _, dir := range []string{"/proc", "/sys", "/dev"} {
		if err := unix.Unmount(at+dir, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
			return fmt.Errorf("unmount %s: %w", dir, err)
		}
	}
	// runsc binds this one by its path on the host, so it must be no link.
	var tmp unix.Stat_t
	if err := unix.Lstat(at+"/tmp", &tmp); err != nil || tmp.Mode&unix.S_IFMT != unix.S_IFDIR {
		return errors.New("/tmp is not a folder")
	}
	return nil
}
