package firecracker

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// furnish mounts a jail's root in a new mount namespace of the calling thread's,
// and opens its working folder.
//
// The root is a tmpfs with little room beyond the jailer's copy of the program.
// So the state folder may be nodev or noexec, no device node is left on the
// host, and a monitor that its guest has taken over cannot fill the disk.
func furnish(root string, p vmm.Program, template bool, id int) (*os.File, error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nil, fmt.Errorf("make the jail's mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, fmt.Errorf("keep the jail's mounts from the host: %w", err)
	}
	unix.Umask(0o022) // The thread has its own, since it has its own mounts.
	program, err := os.Stat(p.Args[0])
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	if err := unix.Mount("jail", root, "tmpfs", unix.MS_NOSUID, fmt.Sprintf("mode=700,nr_inodes=128,size=%d", program.Size()+4<<20)); err != nil {
		return nil, fmt.Errorf("mount the jail's root: %w", err)
	}
	for inside, file := range p.Files {
		if err := share(file, root+inside); err != nil {
			return nil, err
		}
	}
	work := root + vmm.WorkDir
	if err := os.Mkdir(work, 0o700); err != nil {
		return nil, err
	}
	// A template needs the disk for its snapshot, and runs no workload.
	if template {
		disk := filepath.Join(p.Dir, "work")
		if err := os.Mkdir(disk, 0o700); err != nil {
			return nil, err
		}
		if err := bind(disk, work, 0); err != nil {
			return nil, err
		}
	}
	if err := os.Chown(work, id, id); err != nil {
		return nil, err
	}
	return os.OpenFile(work, unix.O_PATH|unix.O_DIRECTORY, 0)
}

// share shows a file read-only. It keeps its owner, and may be on any file system.
func share(file, target string) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if info.Mode()&0o004 == 0 {
		return fmt.Errorf("the jail's user may not read %s; allow it with chmod o+r", file)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(target, nil, 0); err != nil {
		return err
	}
	return bind(file, target, unix.MS_RDONLY)
}

func bind(source, target string, flags uintptr) error {
	err := unix.Mount(source, target, "", unix.MS_BIND, "")
	if err == nil {
		err = unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC|flags, "")
	}
	if err != nil {
		return fmt.Errorf("mount %s in the jail: %w", source, err)
	}
	return nil
}
