// Package cgroup holds a workload to its limits with cgroups, version 1 or 2,
// made below the process's own.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// A Controller is one kind of limit.
type Controller string

// The controllers that Cordon uses.
const (
	Memory Controller = "memory"
	Pids   Controller = "pids"
	CPU    Controller = "cpu"
)

var controllers = []Controller{Memory, Pids, CPU}

// Prefix begins the name of every cgroup that Cordon makes for a sandbox.
const Prefix = "cordon-"

// A Group is one sandbox's cgroups. It holds the limits that the host lets it.
type Group struct {
	// Held gives the cgroup version that holds each limit.
	Held map[Controller]int
	// Missing says why each of the others is not held.
	Missing map[Controller]error
	// Tasks are open tasks files of version 1 cgroups, for the workload to join.
	Tasks []int
	// Agent and Workload are version 2 cgroups to start in, or empty.
	Agent, Workload string

	resources *specs.LinuxResources
	v1        map[Controller]string
	v2        []string // the controllers wanted from version 2
	events    map[Controller]int
}

// Plan works out which cgroups can be had, and makes none yet.
func Plan(id string, r *specs.LinuxResources) *Group {
	g := &Group{
		Held: map[Controller]int{}, Missing: map[Controller]error{},
		resources: r, v1: map[Controller]string{}, events: map[Controller]int{},
	}
	for _, c := range controllers {
		if len(settings(c, 1, r)) == 0 {
			continue
		}
		if home := ownHomes().v1[c]; home != "" {
			if err := unix.Access(home, unix.W_OK); err != nil {
				g.Missing[c] = fmt.Errorf("%s: %w", home, err)
			} else {
				g.v1[c] = filepath.Join(home, Prefix+id)
			}
		} else if offered, err := delegated(); err != nil {
			g.Missing[c] = err
		} else if !slices.Contains(offered, string(c)) {
			g.Missing[c] = fmt.Errorf("the %s controller was not delegated", c)
		} else {
			g.v2 = append(g.v2, string(c))
		}
	}
	if len(g.v2) > 0 {
		// Starting a process in another cgroup takes the right to write to their
		// common parent, so the agent gets a sibling that has no limits.
		parent := filepath.Join(ownHomes().v2, Prefix+id)
		g.Agent, g.Workload = parent+"/agent", parent+"/workload"
	}
	return g
}

// Dirs lists the group's folders in the order to remove them in.
func (g *Group) Dirs() (dirs []string) {
	if g.Workload != "" {
		dirs = []string{g.Workload, g.Agent, filepath.Dir(g.Workload)}
	}
	for _, c := range controllers {
		if dir := g.v1[c]; dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Limiting lists the folders of the cgroups that a workload joins.
func (g *Group) Limiting() []string {
	return slices.DeleteFunc(g.Dirs(), func(dir string) bool { return g.Agent != "" && (dir == g.Agent || dir == filepath.Dir(g.Agent)) })
}

// CreateV2 makes the version 2 cgroups, if any, for an agent with the given
// user id on the host.
func (g *Group) CreateV2(agentUID int) error {
	if g.Workload == "" {
		return nil
	}
	parent := filepath.Dir(g.Workload)
	err := errors.Join(mkdir(parent), enable(parent, g.v2), mkdir(g.Agent), mkdir(g.Workload),
		os.Chown(parent+"/cgroup.procs", agentUID, -1), os.Chown(g.Workload+"/cgroup.procs", agentUID, -1))
	for _, name := range g.v2 {
		if err == nil {
			err = g.limit(Controller(name), 2, g.Workload)
		}
	}
	return err
}

// CreateV1 makes the version 1 cgroups, if any.
func (g *Group) CreateV1() error {
	for c, dir := range g.v1 {
		// Controllers that are mounted together share a folder.
		if err := mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := g.limit(c, 1, dir); c == CPU && errors.Is(err, unix.EINVAL) {
			g.Missing[c] = errors.New("the quota is above that of Cordon's own cgroup")
			continue
		} else if err != nil {
			return err
		}
		tasks, err := open(dir, "tasks", unix.O_WRONLY)
		if err != nil {
			return err
		}
		g.Tasks = append(g.Tasks, tasks)
	}
	return nil
}

// mkdir makes a cgroup that the agent can reach whatever the umask.
func mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// maxPids is the most that the kernel takes, and the most processes that it can have.
const maxPids = 1 << 22

type setting struct {
	file, value string
	// optional files are absent on kernels that do not account for swap.
	optional bool
}

func settings(c Controller, version int, r *specs.LinuxResources) []setting {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	switch {
	case c == Memory && r.Memory != nil && version == 1:
		return []setting{
			{file: "memory.limit_in_bytes", value: number(*r.Memory.Limit)},
			{"memory.memsw.limit_in_bytes", number(*r.Memory.Swap), true},
			{file: "memory.oom_control", value: "0"}, // A parent may have switched killing off.
		}
	case c == Memory && r.Memory != nil:
		return []setting{
			{file: "memory.max", value: number(*r.Memory.Limit)},
			{"memory.swap.max", number(*r.Memory.Swap - *r.Memory.Limit), true},
		}
	case c == Pids && r.Pids != nil:
		return []setting{{file: "pids.max", value: number(min(*r.Pids.Limit, maxPids))}}
	case c == CPU && r.CPU != nil && version == 1:
		return []setting{
			{file: "cpu.cfs_period_us", value: number(int64(*r.CPU.Period))},
			{file: "cpu.cfs_quota_us", value: number(*r.CPU.Quota)},
		}
	case c == CPU && r.CPU != nil:
		return []setting{{file: "cpu.max", value: number(*r.CPU.Quota) + " " + number(int64(*r.CPU.Period))}}
	}
	return nil
}

// EachLimit names the files and values that give a version 2 cgroup its
// limits, on a machine that has no swap.
func EachLimit(r *specs.LinuxResources, set func(file, value string)) {
	for _, c := range controllers {
		for _, s := range settings(c, 2, r) {
			if !s.optional {
				set(s.file, s.value)
			}
		}
	}
}

func (g *Group) limit(c Controller, version int, dir string) error {
	if err := g.set(c, version, dir); err != nil {
		return err
	}
	if c != CPU {
		name := string(c) + ".events"
		if c == Memory && version == 1 {
			name = "memory.oom_control"
		}
		fd, err := open(dir, name, unix.O_RDONLY)
		if err != nil {
			return err
		}
		g.events[c] = fd
	}
	g.Held[c] = version
	return nil
}

// Breaches counts the processes killed for Memory, or the forks refused for Pids.
func (g *Group) Breaches(c Controller) int {
	fd, ok := g.events[c]
	if !ok {
		return 0
	}
	var buf [512]byte
	n, _ := unix.Pread(fd, buf[:], 0) // On failure nothing is found.
	key := "max "
	if c == Memory {
		key = "oom_kill "
	}
	for line := range strings.Lines(string(buf[:max(n, 0)])) {
		if value, ok := strings.CutPrefix(line, key); ok {
			count, _ := strconv.Atoi(strings.TrimSpace(value))
			return count
		}
	}
	return 0
}

// Close removes the cgroups, whose processes must have been killed.
func (g *Group) Close() error {
	for _, fd := range g.events {
		unix.Close(fd)
	}
	g.events = nil
	g.CloseTasks()
	return removeGroups(g.Dirs())
}

// CloseTasks closes Tasks, once whoever starts the processes has its own.
func (g *Group) CloseTasks() {
	for _, fd := range g.Tasks {
		unix.Close(fd)
	}
	g.Tasks = nil
}

// removeGroups removes those of dirs that exist, and gives dying processes a moment
// to leave them.
func removeGroups(dirs []string) (err error) {
	for _, dir := range dirs {
		if !strings.Contains(dir, "/"+Prefix) {
			continue
		}
		failure := unix.Rmdir(dir)
		for wait := 100 * time.Microsecond; failure == unix.EBUSY && wait < 2*time.Second; wait *= 2 {
			time.Sleep(wait)
			failure = unix.Rmdir(dir)
		}
		if failure != nil && failure != unix.ENOENT {
			err = errors.Join(err, fmt.Errorf("remove the cgroup %s: %w", dir, failure))
		}
	}
	return err
}
