// Package qemu drives QEMU's microvm machine, with KVM or emulated.
package qemu

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/cpu"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

// Where QEMU finds its files.
const (
	kernelPath    = "/boot/kernel"
	initramfsPath = "/boot/initramfs"
	rootPath      = "/boot/root"
	statePath     = "/boot/state"
)

// stateFile is a snapshot: a migration stream. Mapping the memory from a file
// would be faster, but QEMU before 8.2 then opens that file for writing, and
// one machine's monitor could change every other's memory.
const stateFile = "state"

// Options configure the driver.
type Options struct {
	// Path is that of qemu-system-x86_64.
	Path     string
	Emulate  bool
	Confiner vmm.Confiner
}

type driver struct{ Options }

// New returns the driver.
func New(o Options) vmm.Driver { return driver{o} }

func (d driver) Sweep(dir string) error { return d.Confiner.Sweep(dir) }

func (d driver) Describe(context.Context) (vmm.Description, error) {
	info, err := os.Stat(d.Path)
	if err != nil {
		return vmm.Description{}, fmt.Errorf("%w: %w", sandbox.ErrUnavailable, err)
	}
	var host unix.Utsname
	_ = unix.Uname(&host) // Fails only for a bad pointer.
	name := "QEMU with KVM"
	if d.Emulate {
		name = "QEMU, emulating"
	}
	return vmm.Description{
		Name: name, Confinement: "the namespace tier",
		Key: fmt.Sprintln(d.Path, info.Size(), info.ModTime().UnixNano(), cpu.Model(), unix.ByteSliceToString(host.Release[:]), d.arguments(vmm.Config{})),
	}, nil
}

func (d driver) Start(ctx context.Context, c vmm.Config) (vmm.Machine, error) {
	program := vmm.Program{
		Dir: c.Dir, Args: d.arguments(c), Files: map[string]string{}, Hidden: c.Hidden,
		KVM: !d.Emulate, Limits: c.Limits, Output: c.Console,
	}
	if c.Root != "" {
		program.Files[rootPath] = c.Root
	}
	if c.Snapshot != "" {
		program.Files[statePath], program.Input = filepath.Join(c.Snapshot, stateFile), statePath
		program.Args = append(program.Args, "-incoming", "fd:0")
	} else if err := d.checkVersion(ctx); err != nil {
		return nil, err
	} else {
		program.Files[kernelPath], program.Files[initramfsPath] = c.Kernel, c.Initramfs
		program.Args = append(program.Args, "-kernel", kernelPath, "-initrd", initramfsPath, "-append", d.commandLine(c))
	}
	if c.Template {
		program.Args = append(program.Args, "-qmp", "unix:"+controlSocket+",server=on,wait=off")
	}
	process, err := d.Confiner.Start(ctx, program)
	if err != nil {
		return nil, err
	}
	return machine{process}, nil
}

// arguments describe the machine, which must be the same when it is restored.
func (d driver) arguments(c vmm.Config) []string {
	args := []string{
		d.Path, "-M", "microvm,acpi=on,pcie=off,usb=off,rtc=on,mem-merge=off,dump-guest-core=off",
		"-m", strconv.Itoa(c.MemoryMiB), "-smp", strconv.Itoa(c.CPUs),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-chardev", "file,id=console,path=/dev/stdout,append=on", "-serial", "chardev:console",
		"-global", "virtio-mmio.force-legacy=false", "-device", "virtio-serial-device,max_ports=3",
	}
	if d.Emulate {
		// Vector instructions are slower than plain ones here, so there are few.
		args = append(args, "-accel", "tcg,tb-size=256", "-cpu", "Nehalem-v1")
	} else {
		args = append(args, "-accel", "kvm", "-cpu", "host,-vmx,-svm")
	}
	for _, port := range []vmm.Port{wire.AgentPort, wire.FilesPort} {
		name := socketOf(port)
		args = append(args, "-chardev", fmt.Sprintf("socket,id=%s,path=%[1]s,server=on,wait=off", name),
			"-device", fmt.Sprintf("virtserialport,chardev=%s,name=%[1]s", name))
	}
	if c.Root != "" {
		args = append(args, "-drive", "id=root,if=none,format=raw,readonly=on,file.locking=off,file="+rootPath, "-device", "virtio-blk-device,drive=root")
	}
	return args
}

func (d driver) commandLine(c vmm.Config) string {
	args := []string{"console=ttyS0", "reboot=t", "panic=-1", "pci=off", "cordon_channel=serial"}
	if d.Emulate {
		// The guest's own measurement of its clock fails on a busy host, and then hangs.
		args = append(args, "tsc=reliable", "tsc_early_khz="+strconv.FormatUint(cpu.CounterKHz(), 10),
			// They defend nothing on an emulated processor, and cost much.
			"mitigations=off")
	}
	return strings.Join(append(args, c.KernelArgs...), " ")
}

func socketOf(port vmm.Port) string { return "cordon." + strconv.Itoa(int(port)) }

type machine struct{ vmm.Process }

func (m machine) Connect(ctx context.Context, port vmm.Port) (*os.File, error) {
	return vmm.Dial(ctx, m.Process, socketOf(port))
}
