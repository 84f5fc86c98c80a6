package microvm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images/vm"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

// A machineError is a failure of the machine itself, for which a snapshot may be to blame.
type machineError struct{ error }

func (e machineError) Unwrap() error { return e.error }

// open restores or, without a snapshot, boots a machine, and builds the sandbox
// in it. The sandbox takes over the image and the snapshot.
func (l *launch) open(ctx context.Context, snapshot *vm.Derived) (_ *box, err error) {
	s := newBox()
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	var stream, files *os.File
	var machineErr error
	var starting sync.WaitGroup
	booting, abandon := context.WithTimeoutCause(ctx, 2*l.bootTime, fmt.Errorf("the VM did not answer in %v", 2*l.bootTime))
	defer abandon()
	starting.Go(func() { stream, files, machineErr = l.connect(booting, s, snapshot) })
	if s.files, err = l.startFileServer(ctx); err != nil {
		abandon()
	}
	starting.Wait()
	if err != nil || machineErr != nil {
		stream.Close()
		files.Close()
		if err == nil {
			err = machineError{machineErr}
		}
		return nil, err
	}
	s.files.serve(files, l.spec)

	if err := client.Wake(ctx, stream, l.wake); err != nil {
		return nil, machineError{fmt.Errorf("wake the VM: %w", s.explain(ctx, err))}
	}
	if s.Client, err = client.Boot(ctx, stream, s.files.plan, s.files.env, client.Network{Connect: l.spec.Connect}, func() { close(s.lost) }); err != nil {
		_, told := errors.AsType[*client.BootError](err)
		if err = fmt.Errorf("build the sandbox in the VM: %w", s.explain(ctx, err)); !told {
			err = machineError{err}
		}
		return nil, err
	}
	// The time in Wake was old by when it had been set.
	if err := s.SetClock(booting); err != nil {
		return nil, err
	}
	s.info = l.describe(s.files.Info().Notes)
	s.info.Offline = s.Offline()
	s.release = func() {
		if snapshot != nil {
			snapshot.Release()
		}
		l.image.Release()
	}
	go s.watchdog(l.pulse)
	return s, nil
}

// connect starts the box's machine, and returns the streams to it.
func (l *launch) connect(ctx context.Context, s *box, snapshot *vm.Derived) (agent, files *os.File, err error) {
	config := l.config
	config.Limits.FileSize = mib // It has nothing to write.
	if cpus := l.spec.Limits.CPUs; cpus > 0 {
		config.Limits.CPUs = cpus + monitorCPUs
	}
	if snapshot != nil {
		config.Snapshot = snapshot.Dir
	}
	if s.machine, err = l.monitor.startMachine(ctx, l.spec.Dir, config); err != nil {
		return nil, nil, err
	}
	if snapshot == nil {
		if err := s.machine.awaitBoot(ctx, l.kernelName(), l.bootTime); err != nil {
			return nil, nil, err
		}
	}
	if files, err = s.machine.Connect(ctx, wire.FilesPort); err == nil {
		agent, err = s.machine.Connect(ctx, wire.AgentPort)
	}
	if err != nil && ctx.Err() == nil {
		err = s.machine.explain(err)
	}
	return agent, files, err
}

func (l *launch) wake() *wire.Wake {
	wake := &wire.Wake{Entropy: make([]byte, 64)}
	_, _ = rand.Read(wake.Entropy) // It never fails.
	cgroup.EachLimit(oci.Resources(l.spec.Limits), func(file, value string) {
		wake.Limits = append(wake.Limits, wire.Setting{Name: file, Value: value})
	})
	wake.Time = time.Now().UnixNano()
	return wake
}

func (l *launch) describe(notes []string) sandbox.Info {
	return sandbox.Info{
		Image: l.imageName(), Boundary: l.monitor.String(), Notes: notes,
		Identity: fmt.Sprintf("user %d in the VM, whose files are served with the rights of a namespace sandbox", wire.MachineUser),
		Enforced: map[string]string{
			"memory": fmt.Sprintf("cgroup v2 in a VM of %d MiB", l.config.MemoryMiB),
			"cpus":   fmt.Sprintf("cgroup v2 in a VM with %d of the host's processors", l.config.CPUs),
			"pids":   "cgroup v2 in the VM",
		},
	}
}
