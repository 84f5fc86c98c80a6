package microvm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
	"github.com/cordon-run/cordon/vfs"
)

// A confiner runs monitors in namespace sandboxes that hold the host's system
// folders and the machine's own files, and nothing of the session's.
type confiner struct{ runner *runner.Runner }

func (confiner) Sweep(dir string) error { return runner.Sweep(dir) }

func (c confiner) Start(ctx context.Context, program vmm.Program) (vmm.Process, error) {
	p := &process{dir: filepath.Join(program.Dir, "work"), ended: make(chan struct{})}
	if err := os.Mkdir(p.dir, 0o700); err != nil {
		return nil, err
	}
	layers := []vfs.Layer{{Access: vfs.Scratch, Source: p.dir, Mounts: []vfs.Mount{{At: vmm.WorkDir}}}}
	for at, file := range program.Files {
		layers = append(layers, publicFile(file, at))
	}
	var err error
	p.Box, err = c.runner.Start(ctx, runner.Spec{
		Spec: sandbox.Spec{Dir: program.Dir, Layers: layers, Hidden: program.Hidden, Limits: program.Limits}, KVM: program.KVM,
		Compose: func(o images.HostOptions) (*images.Image, error) { return systemWith(program.Args[0], o) },
	})
	if err != nil {
		return nil, fmt.Errorf("confine the VMM: %w", err)
	}
	go p.run(program)
	go p.watch()
	return p, nil
}

func publicFile(file, at string) vfs.Layer {
	return vfs.Layer{Source: file, Public: true, Mounts: []vfs.Mount{{At: at}}}
}

// systemWith adds a program that lies outside the system's folders.
func systemWith(program string, o images.HostOptions) (*images.Image, error) {
	o.Hidden = slices.DeleteFunc(slices.Clone(o.Hidden), func(hidden string) bool {
		// It could not run without its libraries and firmware.
		return strings.HasPrefix(program+"/", hidden+"/") || slices.ContainsFunc([]string{"/usr/bin", "/usr/lib", "/usr/share"},
			func(needed string) bool { return strings.HasPrefix(hidden, needed) })
	})
	image, err := images.System(o)
	if err == nil && !slices.ContainsFunc(image.Layers, func(l vfs.Layer) bool { return strings.HasPrefix(program+"/", l.Source+"/") }) {
		image.Layers = append(image.Layers, publicFile(program, program))
	}
	return image, err
}

type process struct {
	*runner.Box
	dir    string
	ended  chan struct{}
	status int // set before ended is closed
}

func (p *process) run(program vmm.Program) {
	defer close(p.ended)
	if program.Input != "" {
		// Opened on the host, the file could be made writable through its descriptor.
		program.Args = append([]string{"/bin/sh", "-c", `exec "$@" < "$0"`, program.Input}, program.Args...)
	}
	exit, err := p.Exec(context.Background(), sandbox.Command{
		Place: sandbox.Place{Dir: vmm.WorkDir, MaxFileSize: program.Limits.FileSize}, Args: program.Args, Stdout: program.Output,
	})
	if p.status = exit.Status; err != nil {
		p.status = 128 + int(syscall.SIGKILL) // As its sandbox has ended.
	}
}

// watch holds the limits that no cgroup does. A sound monitor never meets them.
func (p *process) watch() {
	for {
		select {
		case <-p.ended:
			return
		case <-time.After(time.Second):
			p.Watch()
		}
	}
}

func (p *process) Dir() string               { return p.dir }
func (p *process) Signal(sig syscall.Signal) { p.SignalAll(sig) }
func (p *process) Ended() <-chan struct{}    { return p.ended }

func (p *process) Status() int {
	<-p.ended
	return p.status
}

func (p *process) Close() error {
	err := p.Box.Close()
	<-p.ended
	return err
}
