package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/containerd/containerd/api/types/runc/options"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
	"github.com/cordon-run/cordon/sandbox/internal/plan"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
	"github.com/cordon-run/cordon/sandbox/internal/seccomp"
	"github.com/cordon-run/cordon/vfs"
)

// gVisor shares the workload's cgroups, and these are the room for it. Each of
// the workload's processes takes many of the host's threads, and no fixed number.
const (
	gvisorMemory  = 128 << 20
	gvisorThreads = 1024
	gvisorFactor  = 16
)

// gvisorNote tells of the differences that would otherwise pass unseen, or for the workload's own faults.
const gvisorNote = "Under runsc there is no network, Ctrl-C does nothing with -t, renaming a folder that was already there fails, " +
	"touch, chmod and truncate on read-only files report success but change nothing, " +
	"and commands can tamper with the guest agent, and so with what later calls report."

// A gvisorBox is a sandbox under runsc, in which the agent cannot mount. So a
// namespace sandbox that runs nothing holds the files and the cgroups.
type gvisorBox struct {
	*client.Client
	holder *runner.Box
	frame  runner.Frame
	agent  *runner.Agent
	info   sandbox.Info
	close  func() error
}

func (b *backend) startGVisor(ctx context.Context, t *task, spec runner.Spec) (_ *gvisorBox, err error) {
	if slices.ContainsFunc(spec.Layers, func(l vfs.Layer) bool { return l.Access == vfs.WriteThrough }) {
		return nil, errors.New("runsc cannot write through to a host folder, since its file server could give files there any owner: " +
			"use --apply, or --runtime runc")
	}
	if spec.Furnished {
		return nil, errors.New("runsc cannot give an account sudo, since it has no ambient capabilities: use --runtime runc, or --tier microvm")
	}
	guest, err := b.runner.Guest()
	if err != nil {
		return nil, err
	}
	asked := spec
	if spec.Connect = nil; spec.Limits.Memory > 0 {
		spec.Limits.Memory += gvisorMemory
	}
	if spec.Limits.Pids > 0 {
		spec.Limits.Pids = spec.Limits.Pids*gvisorFactor + gvisorThreads
	}
	g := new(gvisorBox)
	if g.holder, err = b.runner.Start(ctx, spec); err != nil {
		return nil, err
	}
	g.close = sync.OnceValue(g.teardown)
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	if g.frame = g.holder.Frame(); g.frame.NoMemoryCgroup != nil || len(g.frame.Cgroups) == 0 {
		return nil, unavailable(fmt.Sprintf("only a cgroup can hold runsc to a memory limit, and there is none (%v)", g.frame.NoMemoryCgroup),
			"set a limit and give Cordon a cgroup (systemd-run --scope -q -p Delegate=yes cordon …), or use --runtime runc")
	}
	o := g.frame.Options
	o.Limits, o.Writable, o.Filter = asked.Limits, false, seccomp.Options{CallTag: wire.GVisorTag}
	confinement := oci.Spec(o)
	boot, err := plan.Boot(confinement, nil, nil)
	if err != nil {
		return nil, err
	}
	boot = &wire.Boot{Workload: boot.Workload, Shell: g.frame.Shell, Network: wire.Network{Relay: true}}
	t.options = &options.Options{BinaryName: guest}
	g.agent = runner.StartAgent(ctx, func(ctx context.Context, l runner.Launch) (runner.Process, error) {
		return g.launch(ctx, t, l, confinement)
	}, runner.Launch{ID: g.frame.ID, Dir: spec.Dir})
	if g.Client, err = g.agent.Boot(ctx, boot, g.frame.Env); err != nil {
		return nil, err
	}
	g.describe(asked.Spec)
	return g, nil
}

func (g *gvisorBox) launch(ctx context.Context, t *task, l runner.Launch, confinement *specs.Spec) (runner.Process, error) {
	theirs, life, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	describe := func(door string) (*specs.Spec, error) { return gvisorSpec(confinement, door, g.frame.Cgroups), nil }
	// What calls at the door is the runtime, which soon ends.
	replace := func(runtime *link, pid int) (*link, error) {
		runtime.close()
		return g.hold(pid, int(theirs.Fd()), life)
	}
	if err := t.run(ctx, l, describe, []int{int(theirs.Fd()), l.Stream, l.Log, g.frame.Proc}, replace); err != nil {
		life.Close()
		return nil, err
	}
	return t, nil
}

// hold has the host's kernel kill gVisor when life, a pipe to its input, closes.
// The agent cannot be counted on to end it, since gVisor lets a workload stop the agent.
func (g *gvisorBox) hold(pid, input int, life *os.File) (*link, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, fmt.Errorf("find gVisor's process: %w", err)
	}
	if !slices.Contains(g.frame.Processes(), strconv.Itoa(pid)) {
		err = unavailable("gVisor's process is not in the sandbox's cgroup", "run Cordon in containerd's own PID and cgroup namespaces")
	}
	for _, set := range [][2]int{{unix.F_SETOWN, pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC | unix.O_NONBLOCK}} {
		if err == nil {
			_, err = unix.FcntlInt(uintptr(input), set[0], set[1])
		}
	}
	if err != nil {
		unix.Close(process)
		return nil, err
	}
	return &link{life, process}, nil
}

// gvisorSpec describes the agent's container. The agent applies the workload's filter and limits.
func gvisorSpec(confinement *specs.Spec, door string, cgroups []string) *specs.Spec {
	granted := []uintptr{unix.CAP_SETPCAP}
	for _, name := range confinement.Process.Capabilities.Bounding {
		granted = append(granted, uintptr(oci.RootCapabilities[name]))
	}
	if len(granted) > 1 {
		granted = append(granted, unix.CAP_SYS_RESOURCE, unix.CAP_SYS_PTRACE)
	}
	return &specs.Spec{
		Version: specs.Version, Hostname: confinement.Hostname, Root: &specs.Root{Path: "rootfs"},
		Annotations: map[string]string{wire.LinkAnnotation: door, wire.CgroupsAnnotation: strings.Join(cgroups, "\n")},
		Process: &specs.Process{
			Args: []string{wire.AgentPath}, Env: []string{wire.AgentEnv, wire.GVisorEnv + "=1"}, Cwd: "/",
			User: confinement.Process.User, Capabilities: holding(granted...), NoNewPrivileges: true,
			Rlimits: confinement.Process.Rlimits, OOMScoreAdj: new(ownOOMScore()),
		},
		// Unless /tmp is named, gVisor covers it with one in memory.
		Mounts: append(slices.Clone(confinement.Mounts), specs.Mount{Destination: "/tmp", Type: "bind", Source: "rootfs/tmp", Options: []string{"rbind"}}),
		Linux:  &specs.Linux{Namespaces: confinement.Linux.Namespaces, UIDMappings: confinement.Linux.UIDMappings, GIDMappings: confinement.Linux.GIDMappings},
	}
}

func (g *gvisorBox) describe(spec sandbox.Spec) {
	g.info = g.holder.Info()
	g.info.Boundary = "gVisor (runsc), on its ptrace platform"
	g.info.Enforced["memory"] += fmt.Sprintf(", with %d MiB more for gVisor; meeting it may end the sandbox", gvisorMemory>>20)
	g.info.Notes, g.info.Unenforced = append(slices.Clip(g.info.Notes), gvisorNote), nil
	for name, set := range map[string]bool{"cpus": spec.Limits.CPUs > 0 && !strings.HasPrefix(g.info.Enforced["cpus"], "cgroup"), "pids": spec.Limits.Pids > 0} {
		if set {
			delete(g.info.Enforced, name)
			g.info.Unenforced = append(g.info.Unenforced, name)
		}
	}
	slices.Sort(g.info.Unenforced)
	if spec.Connect != nil {
		g.info.Offline = "connections cannot be captured under runsc. To fix it, use --runtime runc, or --tier microvm"
	}
}

func (g *gvisorBox) Watch() sandbox.Breaches { return g.holder.Watch() }
func (g *gvisorBox) Unlinked() int64         { return g.frame.Unlinked() }
func (g *gvisorBox) Info() sandbox.Info      { return g.info }
func (g *gvisorBox) Close() error            { return g.close() }

// OpenMount is for the wasm tier.
func (g *gvisorBox) OpenMount(layer int, m vfs.Mount) (int, error) {
	return g.holder.OpenMount(layer, m)
}

func (g *gvisorBox) teardown() (err error) {
	if g.agent != nil {
		g.agent.Kill()
		if g.Client != nil {
			g.Client.Close()
		}
		err = g.agent.Close()
	}
	return errors.Join(err, g.holder.Close())
}
