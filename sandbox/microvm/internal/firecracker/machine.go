package firecracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// kernelArgs make a panic or a reboot end the monitor, and skip the probing of
// hardware that is not there.
var kernelArgs = []string{
	"console=ttyS0", "reboot=k", "panic=-1", "cordon_channel=vsock", "swiotlb=noforce",
	"i8042.noaux", "i8042.nomux", "i8042.nopnp", "i8042.dumbkbd",
}

// guestCID can be the same for all, since Firecracker's vsock never reaches the host's.
const guestCID = 3

// A machine is one Firecracker process.
type machine struct {
	vmm.Process
	config vmm.Config
	output tail
	// folder is read-locked while Dir is in use. A jail's names a descriptor,
	// which after Close could lead to another machine.
	folder sync.RWMutex
}

func (m *machine) start(ctx context.Context, version string) error {
	reply, err := m.api().GetFirecrackerVersion(operations.NewGetFirecrackerVersionParamsWithContext(ctx))
	if err != nil {
		return m.explain(ctx, "ask for Firecracker's version", err)
	}
	if running := reply.Payload.FirecrackerVersion; running == nil {
		return errors.New("ask for Firecracker's version: the reply has none")
	} else if *running != version {
		return unavailable(fmt.Sprintf("Firecracker was %s when checked, but runs as %q", version, clip(*running)), "try again if it was just replaced")
	}
	if m.config.Snapshot != "" {
		return m.explain(ctx, "restore the machine", m.restore(ctx))
	}
	return m.explain(ctx, "boot the machine", m.boot(ctx))
}

func (m *machine) boot(ctx context.Context) error {
	api, c := m.api(), m.config
	shape := &models.MachineConfiguration{VcpuCount: new(int64(c.CPUs)), MemSizeMib: new(int64(c.MemoryMiB)), TrackDirtyPages: c.Template}
	if _, err := api.PutMachineConfiguration(operations.NewPutMachineConfigurationParamsWithContext(ctx).WithBody(shape)); err != nil {
		return err
	}
	source := &models.BootSource{KernelImagePath: new(kernelPath), BootArgs: strings.Join(slices.Concat(kernelArgs, c.KernelArgs), " ")}
	if c.Initramfs != "" {
		source.InitrdPath = initramfsPath
	}
	if _, err := api.PutGuestBootSource(operations.NewPutGuestBootSourceParamsWithContext(ctx).WithBody(source)); err != nil {
		return err
	}
	if c.Root != "" {
		// The initramfs mounts it. For a root device Firecracker would add root= to the arguments.
		drive := &models.Drive{DriveID: new("root"), PathOnHost: new(rootPath), IsReadOnly: new(true), IsRootDevice: new(false)}
		if _, err := api.PutGuestDriveByID(operations.NewPutGuestDriveByIDParamsWithContext(ctx).WithDriveID(*drive.DriveID).WithBody(drive)); err != nil {
			return err
		}
	}
	vsock := &models.Vsock{GuestCid: new(int64(guestCID)), UdsPath: new(vmm.WorkDir + "/" + vsockSocket)}
	if _, err := api.PutGuestVsock(operations.NewPutGuestVsockParamsWithContext(ctx).WithBody(vsock)); err != nil {
		return err
	}
	action := &models.InstanceActionInfo{ActionType: new(models.InstanceActionInfoActionTypeInstanceStart)}
	_, err := api.CreateSyncAction(operations.NewCreateSyncActionParamsWithContext(ctx).WithInfo(action))
	return err
}

// explain finds the cause behind a failed exchange with the monitor.
func (m *machine) explain(ctx context.Context, doing string, err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*fault](err); ok {
		return fmt.Errorf("%s: %w", doing, refused)
	}
	// A dying process closes its sockets a moment before it is seen to end.
	select {
	case <-m.Ended():
		return fmt.Errorf("%s: Firecracker %s; its last output was %q", doing, m.ending(), &m.output)
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", doing, context.Cause(ctx))
	case <-time.After(time.Second):
		return fmt.Errorf("%s: Firecracker's socket gave %q", doing, clip(err.Error()))
	}
}

func (m *machine) Close() error {
	m.Signal(syscall.SIGKILL) // That ends any wait for its sockets.
	m.folder.Lock()
	defer m.folder.Unlock()
	return m.Process.Close()
}
