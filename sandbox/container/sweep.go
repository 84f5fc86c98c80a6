package container

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/errdefs"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
)

// Each container has a lease of the same name, made after it and removed before
// it, so finding the one finds the other. Both have these labels.
const (
	// homeLabel identifies the folder that holds the sessions of one user's CORDON_HOME.
	homeLabel = "cordon.v1.home"
	// dirLabel is the sandbox's Spec.Dir.
	dirLabel = "cordon.v1.dir"
)

// recordFile, in a Spec.Dir, holds recordVersion and the address of the containerd that was used.
const (
	recordFile    = "containerd"
	recordVersion = "1\n"
)

// An owner is the session that a container belongs to.
type owner struct{ home, dir string }

func ownerOf(dir string) (owner, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return owner{}, err
	}
	// The same path is another folder to a Cordon in another mount namespace.
	var home unix.Stat_t
	if err := unix.Stat(filepath.Dir(dir), &home); err != nil {
		return owner{}, fmt.Errorf("look at %s: %w", filepath.Dir(dir), err)
	}
	return owner{fmt.Sprintf("%d-%d-%d", os.Geteuid(), home.Dev, home.Ino), dir}, nil
}

func (o owner) labels() map[string]string {
	return map[string]string{homeLabel: o.home, dirLabel: o.dir}
}

func (o owner) record(address string) error {
	return os.WriteFile(filepath.Join(o.dir, recordFile), []byte(recordVersion+address), 0o600)
}

// leftOver reports whether labels are of the owner's folder, or of one beside it that is gone.
func (o owner) leftOver(labels map[string]string) bool {
	dir := labels[dirLabel]
	if labels[homeLabel] != o.home || filepath.Dir(dir) != filepath.Dir(o.dir) {
		return false
	}
	_, err := os.Lstat(dir)
	return dir == o.dir || errors.Is(err, fs.ErrNotExist)
}

func (*backend) Sweep(dir string) error {
	err := sweepContainers(dir)
	if errors.Is(err, sandbox.ErrUnavailable) {
		err = nil // Once the folder is gone, the next start finds them by that.
	}
	return errors.Join(err, runner.Sweep(dir))
}

func sweepContainers(dir string) error {
	record, err := os.ReadFile(filepath.Join(dir, recordFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	address, ok := strings.CutPrefix(string(record), recordVersion)
	if !ok {
		return nil
	}
	o, err := ownerOf(dir)
	if err != nil {
		return err
	}
	d, err := dial(address)
	if err != nil {
		return err
	}
	defer d.close()
	return d.sweep(o, "")
}

// sweep removes the owner's leftovers, but for the container that is named.
func (d *daemon) sweep(o owner, keep string) error {
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	found, err := d.ContainerService().List(ctx, fmt.Sprintf("labels.%q==%q", homeLabel, o.home))
	if err != nil {
		return d.explain("list its containers", err)
	}
	for _, c := range found {
		if c.ID != keep && o.leftOver(c.Labels) {
			err = errors.Join(err, d.remove(c.ID, true))
		}
	}
	return err
}

// remove removes whatever there is of a container. Unless told to kill its
// task, it counts on containerd having seen that end.
func (d *daemon) remove(id string, kill bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), workTime)
	defer cancel()
	released := make(chan error, 1)
	go func() { released <- d.LeasesService().Delete(ctx, leases.Lease{ID: id}) }()
	if kill {
		// Deleting reports whatever matters of these two failing.
		_, _ = d.TaskService().Kill(ctx, &tasks.KillRequest{ContainerID: id, Signal: uint32(unix.SIGKILL)})
		_, _ = d.TaskService().Wait(ctx, &tasks.WaitRequest{ContainerID: id})
	}
	request := &tasks.DeleteTaskRequest{ContainerID: id}
	_, err := d.TaskService().Delete(ctx, request)
	// The shim has died, and containerd is itself removing the task.
	for err != nil && strings.Contains(err.Error(), "ttrpc: closed") && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
		_, err = d.TaskService().Delete(ctx, request)
	}
	if errLease := <-released; gone(err) {
		err = errLease
	}
	if gone(err) {
		err = d.ContainerService().Delete(ctx, id)
	}
	if gone(err) {
		return nil
	}
	return d.explain("remove the container "+id, err)
}

func gone(err error) bool { return err == nil || errdefs.IsNotFound(native(err)) }
