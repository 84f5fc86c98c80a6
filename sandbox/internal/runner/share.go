package runner

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// OpenMount opens a folder that the sandbox has mounted, for the wasm tier.
func (l *limiter) OpenMount(_ int, m vfs.Mount) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.proc == nil {
		return -1, sandbox.ErrGone
	}
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	root, err := unix.Openat(l.proc.fd, "..", flags, 0)
	if err != nil {
		return -1, fmt.Errorf("open the sandbox's root: %w", err)
	}
	defer unix.Close(root)
	// The workload may have put a link or a folder of its own on the way.
	fd, err := unix.Openat2(root, m.At, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return -1, fmt.Errorf("open the sandbox's %s: %w", m.At, err)
	}
	var st unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &st) != nil || st.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		unix.Close(fd)
		return -1, fmt.Errorf("the sandbox no longer has it mounted at %s", m.At)
	}
	return fd, nil
}

// An Identity is who a workload is on the host.
type Identity struct {
	UID, GID int
	// Root says that Cordon is root, and that the ids are not its own.
	Root bool
}

// HostIdentity returns the identity that every sandbox of this process has.
func HostIdentity() (Identity, error) {
	id, err := chooseIDs()
	if err != nil {
		return Identity{}, err
	}
	return Identity{id.hostUID, id.hostGID, id.root}, nil
}

// HandOver gives the workload the folders that Cordon made for it, as starting a sandbox would.
func (id Identity) HandOver(layers []vfs.Layer) error {
	if !id.Root {
		return nil
	}
	p := planner{id: &identity{hostUID: id.UID, hostGID: id.GID}}
	for _, l := range layers {
		if err := p.giveOwn(l); err != nil {
			return fmt.Errorf("show %s: %w", l.Source, err)
		}
	}
	return nil
}
