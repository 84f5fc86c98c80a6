package microvm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/cpu"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/firecracker"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/qemu"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// A monitor is a VMM that this host can run.
type monitor struct {
	vmm.Driver
	vmm.Description
}

func (m *monitor) String() string { return m.Name + ", confined by " + m.Confinement }

func unavailable(cause, fix string) error {
	return fmt.Errorf("%w %q: %s. To fix it, %s", sandbox.ErrUnavailable, sandbox.MicroVM, cause, fix)
}

// findMonitor remembers only success, so that a long-lived process sees a fix.
func (b *backend) findMonitor(ctx context.Context) (*monitor, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.monitor != nil {
		return b.monitor, nil
	}
	driver, err := b.chooseDriver()
	if err != nil {
		return nil, err
	}
	description, err := driver.Describe(ctx)
	if err == nil {
		b.monitor = &monitor{driver, description}
	}
	return b.monitor, err
}

func (b *backend) chooseDriver() (vmm.Driver, error) {
	switch {
	case b.VMM != "" && b.VMM != Firecracker && b.VMM != QEMU:
		return nil, fmt.Errorf("there is no VMM %q: use %s or %s", b.VMM, Firecracker, QEMU)
	case b.VMM == Firecracker && b.Emulate:
		return nil, errors.New("only QEMU can emulate a machine, and Firecracker was asked for")
	case runtime.GOARCH != "amd64":
		return nil, unavailable("its images and machines are x86-64, and this host is "+runtime.GOARCH, "use another tier")
	}
	if !b.Emulate {
		if err := checkKVM(cpu.Virtualises(), "/dev/kvm"); err != nil {
			return nil, err
		}
	}
	const qemuFix = "install QEMU (Debian's qemu-system-x86), or name it in CORDON_QEMU"
	const firecrackerFix = "put Firecracker 1.16 on PATH, or name it in CORDON_FIRECRACKER"
	fix := qemuFix
	if b.VMM != QEMU && !b.Emulate {
		path, named, err := findProgram("CORDON_FIRECRACKER", "firecracker")
		if err == nil {
			return firecracker.New(firecracker.Options{Path: path, Confiner: confiner{b.runner}}), nil
		} else if named || b.VMM == Firecracker {
			return nil, unavailable("Firecracker was not found: "+err.Error(), firecrackerFix)
		}
		fix = firecrackerFix + "; or " + qemuFix
	}
	path, _, err := findProgram("CORDON_QEMU", "qemu-system-x86_64")
	if err != nil {
		return nil, unavailable("no VMM was found: "+err.Error(), fix)
	}
	return qemu.New(qemu.Options{Path: path, Emulate: b.Emulate, Confiner: confiner{b.runner}}), nil
}

// findProgram reports whether the variable named it.
func findProgram(variable, name string) (path string, named bool, err error) {
	if value := os.Getenv(variable); value != "" {
		name, named = value, true
	}
	if path, err = exec.LookPath(name); err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return path, named, err
}

// checkKVM asks the processor first, and opens nothing: some hosts have a
// /dev/kvm with something behind it that cannot run a stock kernel.
func checkKVM(virtualises bool, device string) error {
	const emulate = "; or pass --emulate, which is slow and no security boundary by itself"
	if !virtualises {
		return unavailable("there is no KVM, as the processor offers no virtualisation (neither vmx nor svm)",
			"switch that on in the firmware, or nested virtualisation for this VM"+emulate)
	}
	switch err := unix.Access(device, unix.R_OK|unix.W_OK); {
	case errors.Is(err, fs.ErrNotExist):
		return unavailable("there is no KVM, as "+device+" is missing",
			"load the kvm_intel or kvm_amd module, or give this container the device"+emulate)
	case err != nil:
		return unavailable(fmt.Sprintf("KVM may not be used (%s: %v)", device, err),
			"run: sudo usermod -aG kvm $USER, and log in again"+emulate)
	}
	return nil
}
