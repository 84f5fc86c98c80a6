package firecracker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

// jailCgroups hold a jail to its limits. The jailer's own cgroup options are not
// used, since they change every cgroup from the root of the hierarchy down.
type jailCgroups struct {
	group   *cgroup.Group
	v2      *os.File
	dismiss func() // the janitor
}

// newJailCgroups returns something to close even if it fails.
func newJailCgroups(dir string, limits sandbox.Limits) (c *jailCgroups, err error) {
	c = &jailCgroups{group: cgroup.Plan(rand.Text(), oci.Resources(limits))}
	dirs := c.group.Dirs()
	if len(dirs) == 0 {
		return c, nil
	}
	if err := c.group.Record(dir); err != nil {
		return c, err
	}
	if c.dismiss, err = cgroup.StartJanitor(dirs); err != nil {
		return c, err
	}
	if err = errors.Join(c.group.CreateV1(), c.group.CreateV2(0)); err == nil && c.group.Workload != "" {
		c.v2, err = os.Open(c.group.Workload)
	}
	return c, err
}

// enter makes the calling thread's next child start in the cgroups. With
// version 1 that takes moving the thread itself.
func (c *jailCgroups) enter(child *syscall.SysProcAttr) error {
	if c.v2 != nil {
		child.UseCgroupFD, child.CgroupFD = true, int(c.v2.Fd())
	}
	for _, tasks := range c.group.Tasks {
		if _, err := unix.Write(tasks, []byte("0")); err != nil {
			return fmt.Errorf("join the jail's cgroups: %w", err)
		}
	}
	return nil
}

func (c *jailCgroups) close() error {
	c.v2.Close()
	if c.dismiss != nil {
		defer c.dismiss()
	}
	return c.group.Close()
}

// describeJail owns up to the limits that only the machine's size would hold.
func describeJail() string {
	description := "its jailer"
	missing := cgroup.Plan("", oci.Resources(sandbox.Limits{Memory: 1, CPUs: 1})).Missing
	for _, c := range []cgroup.Controller{cgroup.Memory, cgroup.CPU} {
		if why := missing[c]; why != nil {
			description += fmt.Sprintf(", with no %s cgroup (%v)", c, why)
		}
	}
	return description
}
