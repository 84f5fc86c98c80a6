package runner

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox/internal/plan"
)

// addKVM shows /dev/kvm. An ordinary user's workload opens the host's node with
// that user's rights. Root's has none, and gets a node of its own.
func (p *planner) addKVM(root *wire.Root) (err error) {
	source := wire.Tree{Path: "/dev"}
	if p.id.root {
		if source.FD, err = p.ownNode("kvm"); err != nil {
			return fmt.Errorf("make a node for /dev/kvm: %w", err)
		}
	}
	root.Mounts = append(root.Mounts, plan.Device(len(root.Layers), "kvm"))
	root.Layers = append(root.Layers, wire.Layer{Source: source})
	return nil
}

// ownNode makes a tmpfs that is mounted nowhere, and holds the workload's copy of a device node.
func (p *planner) ownNode(name string) (number int, err error) {
	var device unix.Stat_t
	if err := unix.Stat("/dev/"+name, &device); err != nil {
		return 0, err
	}
	fs, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fs)
	if err := unix.FsconfigCreate(fs); err != nil {
		return 0, err
	}
	mount, err := unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID)
	if err != nil {
		return 0, err
	}
	p.owned = append(p.owned, mount)
	return p.send(mount), errors.Join(
		unix.Mknodat(mount, name, unix.S_IFCHR|0o600, int(device.Rdev)),
		unix.Fchownat(mount, name, p.id.hostUID, p.id.hostGID, 0))
}
