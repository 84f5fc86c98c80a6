package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/types"
	"github.com/containerd/containerd/api/types/runc/options"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
)

// A task is one agent that containerd runs.
type task struct {
	address, runtime string

	daemon *daemon
	id     string
	link   *link
	// background is what must end before the connection to containerd does.
	background sync.WaitGroup
	// ended is cancelled when containerd reports the agent's end, or no longer can.
	ended context.Context
	// lost is set if containerd went away while the agent ran.
	lost atomic.Pointer[error]

	mu     sync.Mutex
	closed bool // the link
}

// launch is a runner.Launcher.
func (t *task) launch(ctx context.Context, l runner.Launch) (_ runner.Process, err error) {
	t.id = "cordon-" + l.ID
	owner, err := ownerOf(l.Dir)
	if err != nil {
		return nil, err
	}
	l.Dir = owner.dir
	if t.daemon, err = dial(t.address); err != nil {
		return nil, err
	}
	if _, err := t.daemon.version(ctx); err != nil {
		t.daemon.close()
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	door, err := openDoor(l)
	if err != nil {
		return nil, fmt.Errorf("listen for the guest agent: %w", err)
	}
	defer door.close()
	spec, err := agentSpec(l, door.path)
	if err = errors.Join(err, owner.record(t.address)); err != nil {
		return nil, err
	}
	// What cannot be removed now is tried again at the next start.
	t.background.Go(func() { _ = t.daemon.sweep(owner, t.id) })
	if err := t.start(ctx, spec, owner.labels()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, workTime, fmt.Errorf("the guest agent did not call in %v", workTime))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(t.ended, func() { fail(context.Cause(t.ended)) })()
	if t.link, err = door.admit(ctx, l); err != nil {
		return nil, err
	}
	context.AfterFunc(t.ended, t.Kill)
	return t, nil
}

// start uses the client's services directly. Its Container and Task read back
// what they have just written, and make pipes that the agent has no use for.
func (t *task) start(ctx context.Context, spec *specs.Spec, labels map[string]string) (err error) {
	container := containers.Container{ID: t.id, Labels: labels, Runtime: containers.RuntimeInfo{Name: t.runtime}}
	if container.Spec, err = typeurl.MarshalAny(spec); err != nil {
		return err
	}
	if t.runtime == runc {
		// The workload cannot use one, and each would count against a small quota.
		if container.Runtime.Options, err = typeurl.MarshalAny(&options.Options{NoNewKeyring: true}); err != nil {
			return err
		}
	}
	// A step that was cut short could finish after the removal of what it makes.
	work, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTime)
	defer cancel()
	d := t.daemon
	if _, err := d.LeasesService().Create(work, leases.WithID(t.id), leases.WithLabels(labels)); err != nil {
		return d.explain("make a lease", err)
	}
	if _, err := d.ContainerService().Create(work, container); err != nil {
		return d.explain("record the container", err)
	}
	// The root only holds mount points, so it needs no snapshot.
	root := &types.Mount{Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=777", "size=64k"}}
	if _, err := d.TaskService().Create(work, &tasks.CreateTaskRequest{ContainerID: t.id, Rootfs: []*types.Mount{root}}); err != nil {
		return d.explain("create the container", err)
	}
	t.watch()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	_, err = d.TaskService().Start(work, &tasks.StartRequest{ContainerID: t.id})
	return d.explain("start the container", err)
}

func (t *task) watch() {
	var end context.CancelCauseFunc
	t.ended, end = context.WithCancelCause(context.Background())
	go func() {
		exit, err := t.daemon.TaskService().Wait(context.Background(), &tasks.WaitRequest{ContainerID: t.id})
		if err != nil {
			err = unavailable(fmt.Sprintf("containerd at %s, or its shim, went away (%v)", t.address, native(err)), "look at its log, and start it again")
			t.lost.Store(&err)
			end(err)
			return
		}
		end(fmt.Errorf("the guest agent ended with status %d before it reached Cordon: the runtime %s must share the host's kernel and files, "+
			"and cordon-guest be of this build", exit.ExitStatus, t.runtime))
	}()
}

func (t *task) Kill() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.link.kill()
	}
}

func (t *task) Close() error {
	if t.link != nil {
		t.link.wait()
		t.mu.Lock()
		t.closed = true
		t.link.close()
		t.mu.Unlock()
	}
	err := t.daemon.remove(t.id, t.link == nil)
	t.background.Wait()
	t.daemon.close()
	if t.ended != nil {
		<-t.ended.Done()
	}
	if errors.Is(err, sandbox.ErrUnavailable) {
		return nil // Nothing runs, and the lease lets the next start remove the records.
	}
	return err
}
