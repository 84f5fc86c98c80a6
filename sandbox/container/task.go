package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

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
	// options, if set, are for runc's shim, which is then the one used.
	options *options.Options

	daemon *daemon
	id     string
	link   *link
	// background is what must end before the connection to containerd does.
	background sync.WaitGroup
	// ended is cancelled when containerd reports the agent's end, or no longer can.
	ended context.Context
	// lost is set if containerd went away while the agent ran.
	lost    atomic.Pointer[error]
	closing atomic.Bool

	mu     sync.Mutex
	closed bool // the link
}

// launch is a runner.Launcher.
func (t *task) launch(ctx context.Context, l runner.Launch) (runner.Process, error) {
	if t.runtime == runc {
		// The workload cannot use one, and each would count against a small quota.
		t.options = &options.Options{NoNewKeyring: true}
	}
	describe := func(door string) (*specs.Spec, error) { return agentSpec(l, door) }
	keep := func(agent *link, _ int) (*link, error) { return agent, nil }
	if err := t.run(ctx, l, describe, []int{l.Log, l.Stream, l.Rights}, keep); err != nil {
		return nil, err
	}
	return t, nil
}

// run starts the container that describe returns for a door, and gives fds to
// what calls there. From that caller and the container's process id, hold makes the link.
func (t *task) run(ctx context.Context, l runner.Launch, describe func(door string) (*specs.Spec, error), fds []int,
	hold func(caller *link, pid int) (*link, error),
) (err error) {
	t.id = "cordon-" + l.ID
	owner, err := ownerOf(l.Dir)
	if err != nil {
		return err
	}
	l.Dir = owner.dir
	if t.daemon, err = dial(t.address); err != nil {
		return err
	}
	if _, err := t.daemon.version(ctx); err != nil {
		t.daemon.close()
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	door, err := openDoor(l)
	if err != nil {
		return fmt.Errorf("listen for the guest agent: %w", err)
	}
	defer door.close()
	spec, err := describe(door.path)
	if err = errors.Join(err, owner.record(t.address)); err != nil {
		return err
	}
	// What cannot be removed now is tried again at the next start.
	t.background.Go(func() { _ = t.daemon.sweep(owner, t.id) })

	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer time.AfterFunc(workTime, func() { giveUp(fmt.Errorf("the guest agent did not call in %v", workTime)) }).Stop()
	admit := sync.OnceValues(func() (*link, error) { return door.admit(waiting, fds) })
	go admit() //nolint:errcheck // The call below has the result.
	pid, err := t.start(ctx, spec, owner.labels(), giveUp)
	if err != nil {
		giveUp(err)
	}
	caller, errCall := admit()
	if err = cmp.Or(err, errCall); err != nil {
		if caller != nil {
			caller.close()
		}
		return err
	}
	if t.link, err = hold(caller, pid); err == nil {
		context.AfterFunc(t.ended, t.Kill)
	}
	return err
}

// start uses the client's services directly. Its Container and Task read back
// what they have just written, and make pipes that the agent has no use for.
func (t *task) start(ctx context.Context, spec *specs.Spec, labels map[string]string, ended func(error)) (pid int, err error) {
	container := containers.Container{ID: t.id, Labels: labels, Runtime: containers.RuntimeInfo{Name: t.runtime}}
	if container.Spec, err = typeurl.MarshalAny(spec); err != nil {
		return 0, err
	}
	if t.options != nil {
		container.Runtime.Name = runc
		if container.Runtime.Options, err = typeurl.MarshalAny(t.options); err != nil {
			return 0, err
		}
	}
	// A step that was cut short could finish after the removal of what it makes.
	work, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTime)
	defer cancel()
	d := t.daemon
	if _, err := d.ContainerService().Create(work, container); err != nil {
		return 0, d.explain("record the container", err)
	}
	leased := make(chan error, 1)
	go func() {
		_, err := d.LeasesService().Create(work, leases.WithID(t.id), leases.WithLabels(labels))
		leased <- d.explain("make a lease", err)
	}()
	// The root only holds mount points, so it needs no snapshot.
	root := &types.Mount{Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=777", "size=64k"}}
	_, err = d.TaskService().Create(work, &tasks.CreateTaskRequest{ContainerID: t.id, Rootfs: []*types.Mount{root}})
	if err := cmp.Or(d.explain("create the container", err), <-leased); err != nil {
		return 0, err
	}
	t.watch()
	context.AfterFunc(t.ended, func() { ended(context.Cause(t.ended)) })
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	started, err := d.TaskService().Start(work, &tasks.StartRequest{ContainerID: t.id})
	return int(started.GetPid()), d.explain("start the container", err)
}

func (t *task) watch() {
	var end context.CancelCauseFunc
	t.ended, end = context.WithCancelCause(context.Background())
	go func() {
		exit, err := t.daemon.TaskService().Wait(context.Background(), &tasks.WaitRequest{ContainerID: t.id})
		if err != nil {
			err = unavailable(fmt.Sprintf("containerd at %s, or its shim, went away (%v)", t.address, native(err)), "look at its log, and start it again")
			if !t.closing.Load() {
				t.lost.Store(&err)
			}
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
	t.closing.Store(true)
	if t.link != nil {
		t.link.wait()
		t.mu.Lock()
		t.closed = true
		t.link.close()
		t.mu.Unlock()
		select {
		case <-t.ended.Done():
		case <-time.After(answerTime): // Removing says what is wrong.
		}
	}
	err := t.daemon.remove(t.id, t.link == nil)
	t.background.Wait()
	t.daemon.close()
	if t.ended != nil {
		<-t.ended.Done()
	}
	if errors.Is(err, sandbox.ErrUnavailable) {
		return nil // Nothing runs, and the labels let the next start remove the records.
	}
	return err
}
