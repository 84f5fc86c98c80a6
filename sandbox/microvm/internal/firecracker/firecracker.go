// Package firecracker runs machines with Firecracker: under its jailer when
// Cordon is root, and otherwise under a vmm.Confiner.
package firecracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// A snapshot records paths, so the monitor sees the same ones however it is confined.
const (
	kernelPath    = "/machine/kernel"
	initramfsPath = "/machine/initramfs"
	rootPath      = "/machine/root"
	snapshotDir   = "/machine/snapshot"
)

// The sockets in vmm.WorkDir.
const (
	apiSocket   = "api.sock"
	vsockSocket = "vsock.sock"
)

// Options configure the driver.
type Options struct {
	// Path is the absolute path of the firecracker program.
	Path string
	// Confiner confines it unless Cordon is root.
	Confiner vmm.Confiner
}

type driver struct {
	Options
	jailed bool

	mu    sync.Mutex
	found *installation // the last one that passed its checks
}

// New returns the driver. Whether it can be used shows at Describe.
func New(o Options) vmm.Driver { return &driver{Options: o, jailed: isHostRoot()} }

func (d *driver) Describe(ctx context.Context) (vmm.Description, error) {
	found, err := d.inspect(ctx)
	if err != nil {
		return vmm.Description{}, err
	}
	description := vmm.Description{
		Name: fmt.Sprintf("Firecracker %s with KVM", found.version), Confinement: "the namespace tier", Key: found.key(),
	}
	if d.jailed {
		description.Confinement = describeJail()
	}
	return description, nil
}

func (d *driver) Start(ctx context.Context, c vmm.Config) (vmm.Machine, error) {
	found, err := d.inspect(ctx)
	if err != nil {
		return nil, err
	}
	m := &machine{config: c}
	program := vmm.Program{
		Dir: c.Dir, Files: sharedFiles(c), KVM: true, Hidden: c.Hidden, Limits: c.Limits, Output: &m.output,
		Args: []string{d.Path, "--api-sock", vmm.WorkDir + "/" + apiSocket, "--level", "Error"},
	}
	// It writes nothing larger than a snapshot.
	program.Limits.FileSize = cmp.Or(c.Limits.FileSize, max(int64(c.MemoryMiB)<<20, maxState))
	if c.Console != nil {
		program.Output = io.MultiWriter(&m.output, c.Console)
	}
	if d.jailed {
		m.Process, err = startJail(found.jailer, program, c.Template)
	} else {
		m.Process, err = d.Confiner.Start(ctx, program)
	}
	if err != nil {
		return nil, fmt.Errorf("start Firecracker: %w", err)
	}
	if err := m.start(ctx, found.version); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (d *driver) Sweep(dir string) error {
	return errors.Join(cgroup.Sweep(dir), d.Confiner.Sweep(dir))
}

// sharedFiles maps the paths that the monitor will open to the host's files.
func sharedFiles(c vmm.Config) map[string]string {
	files := map[string]string{}
	if c.Root != "" {
		files[rootPath] = c.Root
	}
	if c.Snapshot != "" {
		for _, name := range []string{stateFile, memoryFile} {
			files[snapshotDir+"/"+name] = filepath.Join(c.Snapshot, name)
		}
		return files
	}
	files[kernelPath] = c.Kernel
	if c.Initramfs != "" {
		files[initramfsPath] = c.Initramfs
	}
	return files
}

func unavailable(cause, fix string) error {
	return fmt.Errorf("%w %q: %s. To fix it, %s", sandbox.ErrUnavailable, sandbox.MicroVM, cause, fix)
}
