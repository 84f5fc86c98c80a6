package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// homes says where this process's own cgroups are. Ours go below them only.
type homes struct {
	v1 map[Controller]string
	v2 string
	// v2Name is v2 from the root of its hierarchy.
	v2Name string
}

var ownHomes = sync.OnceValue(func() homes {
	// Without either file there are no cgroups to use, which Create reports.
	cgroups, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return findHomes(string(cgroups), string(mounts))
})

func findHomes(cgroups, mountinfo string) homes {
	paths := map[string]string{} // by controller; version 2 has none
	for line := range strings.Lines(cgroups) {
		if parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(parts) == 3 {
			for name := range strings.SplitSeq(parts[1], ",") {
				paths[name] = parts[2]
			}
		}
	}
	h := homes{v1: map[Controller]string{}, v2Name: paths[""]}
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		if !strings.HasPrefix(after, "cgroup") {
			continue
		}
		mount, fs := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(fs) < 3 {
			continue
		}
		locate := func(name string) string { return below(unescape(mount[4]), unescape(mount[3]), paths[name]) }
		if fs[0] == "cgroup2" && h.v2 == "" {
			h.v2 = locate("")
		}
		for _, c := range controllers {
			if slices.Contains(strings.Split(fs[2], ","), string(c)) && h.v1[c] == "" {
				h.v1[c] = locate(string(c))
			}
		}
	}
	return h
}

// below finds a cgroup in a mount that shows the hierarchy from root down, which
// in a container may be a part that lacks it. The kernel writes what lies
// outside the cgroup namespace as "/../name", so neither path may be cleaned.
func below(mountPoint, root, cgroup string) string {
	rel, inside := strings.CutPrefix(cgroup+"/", strings.TrimSuffix(root, "/")+"/")
	if cgroup == "" || !inside || strings.HasPrefix(rel, "../") {
		return ""
	}
	return filepath.Join(mountPoint, rel)
}

// Name returns what the kernel calls a version 2 cgroup whose folder Plan chose.
func Name(dir string) string {
	h := ownHomes()
	return filepath.Join(h.v2Name, strings.TrimPrefix(dir, h.v2))
}

// unescape decodes a path in the mount table.
func unescape(path string) string {
	if !strings.Contains(path, `\`) {
		return path
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(path)
}

// delegated returns the controllers that version 2 cgroups below ours can use.
var delegated = sync.OnceValues(func() ([]string, error) {
	home := ownHomes().v2
	if home == "" {
		return nil, errors.New("no cgroup file system is mounted")
	}
	if err := unix.Access(home, unix.W_OK); err != nil {
		return nil, fmt.Errorf("%s: %w", home, err)
	}
	// Enabling cpu or pids beside processes, as some containers do, makes a cgroup
	// threaded, and those below it unfit for processes. The root has no type.
	if kind := words(home, "cgroup.type"); len(kind) > 0 && !slices.Equal(kind, []string{"domain"}) {
		return nil, fmt.Errorf("%s is a threaded cgroup", home)
	}
	if enabled := words(home, "cgroup.subtree_control"); len(enabled) > 0 {
		return enabled, nil
	}
	// A cgroup hands controllers down only while it holds no process itself. One
	// that was delegated to this process alone is Cordon's to arrange.
	if !slices.Equal(words(home, "cgroup.procs"), []string{strconv.Itoa(os.Getpid())}) || !isDelegated(home) {
		return nil, fmt.Errorf("%s was not delegated to Cordon", home)
	}
	leaf := filepath.Join(home, "cordon")
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return nil, err
	}
	if err := write(leaf, "cgroup.procs", "0"); err != nil {
		return nil, err
	}
	offered := words(home, "cgroup.controllers")
	offered = slices.DeleteFunc(offered, func(name string) bool { return !slices.Contains(controllers, Controller(name)) })
	return offered, enable(home, offered)
})

// isDelegated looks for systemd's mark, or for the handing over to a user that
// the kernel calls delegation.
func isDelegated(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && st.Uid != 0 && int(st.Uid) == os.Geteuid()
}

func enable(dir string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return write(dir, "cgroup.subtree_control", "+"+strings.Join(names, " +"))
}

func words(dir, name string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, name)) // An unreadable list offers nothing.
	return strings.Fields(string(data))
}

func open(dir, name string, flags int) (int, error) {
	path := filepath.Join(dir, name)
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

func write(dir, name, value string) error {
	fd, err := open(dir, name, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// Version 1 gives up setting a memory limit when any signal is pending, and Go's scheduler sends them.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Write(fd, []byte(value))
	}
	if err != nil {
		return fmt.Errorf("write %q to %s/%s: %w", value, dir, name, err)
	}
	return nil
}
