// Package microvm is the tier that gives each sandbox a kernel of its own, in a
// Firecracker or QEMU machine with no network device.
//
// The machine runs the same agent, in the same confinement, as the namespace
// tier does on the host. Its writable folders stay on the host, where a file
// server in a namespace sandbox serves them. Machines are restored from a
// snapshot that is made once for each image and shape.
package microvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/firecracker"
	"github.com/cordon-run/cordon/vfs"
)

// A VMM names a virtual machine monitor.
type VMM string

// Each is looked for in $CORDON_FIRECRACKER or $CORDON_QEMU, and then on PATH.
const (
	Firecracker VMM = "firecracker"
	QEMU        VMM = "qemu"
)

// Options configure the back end.
type Options struct {
	// Guest is the path of cordon-guest. By default it is $CORDON_GUEST, or lies
	// beside this program, or is on PATH.
	Guest string
	// VMM is by default Firecracker if that is installed, and otherwise QEMU.
	VMM VMM
	// Emulate runs QEMU without KVM. That is slow, and the emulator is no
	// security boundary: what holds is the namespace sandbox around it.
	Emulate bool
	// ColdBoot boots each machine, and neither makes nor uses snapshots.
	ColdBoot bool
	// Progress, if set, is told of slow first steps, such as building an image.
	Progress io.Writer
}

type backend struct {
	Options
	runner *runner.Runner
	// bootTime is how long a kernel may take to start the guest's first process.
	bootTime time.Duration
	// pulse is the time between two of the watchdog's questions.
	pulse time.Duration

	mu      sync.Mutex
	monitor *monitor // once one has been found
}

// New returns the back end, which is a sandbox.Checker, Preparer and Warmer too.
// Whether the host can run it shows at Start.
func New(o Options) sandbox.Backend {
	o.Progress = cmp.Or(o.Progress, io.Discard)
	return &backend{Options: o, runner: runner.New(o.Guest), bootTime: 90 * time.Second, pulse: 5 * time.Second}
}

func (*backend) Tier() sandbox.Tier { return sandbox.MicroVM }

func (b *backend) Sweep(dir string) error {
	err := runner.Sweep(dir)
	entries, _ := os.ReadDir(dir) // Its owner reports a folder that cannot be read.
	for _, entry := range entries {
		if ours, _ := filepath.Match(machineFolders, entry.Name()); ours {
			// That covers QEMU's too, which has only the confiner's.
			driver := firecracker.New(firecracker.Options{Confiner: confiner{b.runner}})
			machine := filepath.Join(dir, entry.Name())
			if failure := driver.Sweep(machine); failure != nil {
				err = errors.Join(err, failure)
			} else {
				err = errors.Join(err, vfs.RemoveAll(machine)) // dir may live on.
			}
		}
	}
	return err
}

func (b *backend) Check(ctx context.Context) (string, error) {
	m, err := b.findMonitor(ctx)
	if err != nil {
		return "", err
	}
	return m.String(), nil
}

func (b *backend) Prepare(ctx context.Context, spec sandbox.Spec) error {
	l, err := b.newLaunch(ctx, spec)
	if err != nil {
		return err
	}
	defer l.image.Release()
	if b.ColdBoot {
		return nil
	}
	snapshot, err := l.snapshot(ctx)
	if err == nil {
		snapshot.Release()
	}
	return err
}

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	l, err := b.newLaunch(ctx, spec)
	if err != nil {
		return nil, err
	}
	s, err := l.start(ctx)
	if err != nil {
		l.image.Release()
		return nil, err
	}
	return s, nil
}

// useImage returns the kernel and root disk. The host's image and OCI images
// need no disk, as the file server has their files.
func (b *backend) useImage(ctx context.Context, spec sandbox.Spec) (image *vm.Image, err error) {
	if spec.Images == "" {
		return nil, errors.New("a microVM needs a folder to keep its images in, and Spec.Images is empty")
	}
	store := vm.Open(spec.Images)
	if !spec.Furnished && (spec.Image == "" || runner.IsBuilt(spec)) {
		image, err = store.Use(ctx, cmp.Or(spec.Image, vm.Base), b.Progress)
	} else if _, err = runner.WithImage(ctx, spec, sandbox.MicroVM); err == nil {
		image, err = store.UseKernel(ctx, b.Progress)
	} else if errors.Is(err, oci.ErrUnknown) && !oci.IsReference(spec.Image) {
		// A plain word is likelier meant for a built image, and this error lists those.
		_, err = store.Recipe(spec.Image)
		err = fmt.Errorf("%w, or get it with \"cordon image pull\"", cmp.Or(err, vm.ErrUnknown))
	}
	if errors.Is(err, vm.ErrUnavailable) {
		return nil, fmt.Errorf("%w %q: %w", sandbox.ErrUnavailable, sandbox.MicroVM, err)
	}
	return image, err
}
