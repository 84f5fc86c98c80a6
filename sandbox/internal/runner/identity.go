package runner

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox/internal/oci"
)

const (
	// workloadID is the workload's user and group wherever Cordon's own would be
	// 0. Programs that see 0 try what only root can do, such as tar's chown.
	workloadID = 1000
	rangeSize  = 1 << 16
	// defaultRange starts a range that neither useradd nor systemd hands out.
	defaultRange = 0x7000_0000
)

// An identity is who a sandbox's processes are.
type identity struct {
	oci.Identity
	// root says that Cordon is root. The workload then gets host ids that own
	// nothing, and sees its files through id-mapped mounts.
	root             bool
	hostUID, hostGID int
	// mapper is for root, and is shared by all of a Runner's identities.
	*mapper
}

// as returns the identity in which the workload is an image's user. On the host
// it keeps its ids, so that a session's files stay its own in any image.
func (id *identity) as(user images.User) *identity {
	other := *id
	other.User = specs.User{UID: user.UID, GID: user.GID, Username: user.Name, Umask: id.User.Umask}
	if id.root {
		other.User.AdditionalGids = user.Groups
		other.UIDs, other.GIDs = swapped(user.UID, id.uids), swapped(user.GID, id.gids)
	} else {
		other.UIDs, other.GIDs = single(user.UID, id.hostUID), single(user.GID, id.hostGID)
	}
	return &other
}

func single(inside uint32, host int) []specs.LinuxIDMapping {
	return []specs.LinuxIDMapping{{ContainerID: inside, HostID: uint32(host), Size: 1}}
}

func chooseIdentity() (*identity, error) {
	id, err := chooseIDs()
	if err != nil {
		return nil, err
	}
	// The system call cannot read the umask without changing it for all threads.
	id.User.Umask = new(uint32(0o022))
	_, rest, _ := strings.Cut(readText("/proc/self/status"), "Umask:")
	_, _ = fmt.Sscanf(rest, "%o", id.User.Umask) // If it is not there, the usual one stays.
	return id, nil
}

func chooseIDs() (*identity, error) {
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		ownUIDs := readText("/proc/self/uid_map")
		uids, okUID := unprivilegedRange(ownUIDs, readText("/etc/subuid"))
		gids, okGID := unprivilegedRange(readText("/proc/self/gid_map"), readText("/etc/subgid"))
		// Root of a user namespace is some other user on the host, and cannot id-map.
		if fields := strings.Fields(ownUIDs); len(fields) < 2 || fields[1] == "0" {
			if !okUID || !okGID {
				if cause, fix := readHost().restriction(nil); cause != "" {
					return nil, unavailable(cause, fix)
				}
				return nil, unavailable("Cordon is the host's root, and has no other ids to give the workload", "run it as another user")
			}
			return rootIdentity(uids, gids), nil
		}
	}
	user := specs.User{UID: uint32(cmp.Or(uid, workloadID)), GID: uint32(cmp.Or(gid, workloadID)), Username: "sandbox"}
	if name := os.Getenv("USER"); name != "" && name != "root" && !strings.ContainsAny(name, ":\n") {
		user.Username = name
	}
	return &identity{hostUID: uid, hostGID: gid, Identity: oci.Identity{
		User: user, UIDs: single(user.UID, uid), GIDs: single(user.GID, gid),
	}}, nil
}

func (id *identity) String() string {
	if id.root {
		return fmt.Sprintf("user %d inside is the unprivileged user %d on the host; files are id-mapped", id.User.UID, id.hostUID)
	}
	if id.User.UID == 0 {
		return fmt.Sprintf("root inside is the host's %d:%d, and there is no other id: chown and su report success and change nothing", id.hostUID, id.hostGID)
	}
	return fmt.Sprintf("one id, the host's %d:%d, so chown fails, and so does changing a file of another owner or group "+
		"unless --snapshot copies it", id.hostUID, id.hostGID)
}

func rootIdentity(uids, gids uint32) *identity {
	return &identity{
		root: true, hostUID: int(uids + workloadID), hostGID: int(gids + workloadID),
		mapper: &mapper{uids: uids, gids: gids, made: map[idMapKey]*os.File{}},
		Identity: oci.Identity{
			User: specs.User{UID: workloadID, GID: workloadID, Username: "sandbox"},
			UIDs: []specs.LinuxIDMapping{{HostID: uids, Size: rangeSize}},
			GIDs: []specs.LinuxIDMapping{{HostID: gids, Size: rangeSize}},
		},
	}
}

// unprivilegedRange picks the first of a range of ids: those set aside for
// "cordon" in a subuid file, else the default. own is this process's id map.
func unprivilegedRange(own, subordinate string) (first uint32, ok bool) {
	first = defaultRange
	for line := range strings.Lines(subordinate) {
		var start, size uint32
		if _, err := fmt.Sscanf(line, "cordon:%d:%d", &start, &size); err == nil && start > 0 && size >= rangeSize {
			first = start
		}
	}
	for fields := range slices.Chunk(strings.Fields(own), 3) {
		start, _ := strconv.ParseUint(fields[0], 10, 32)
		size, _ := strconv.ParseUint(fields[len(fields)-1], 10, 32)
		ok = ok || start <= uint64(first) && uint64(first)+rangeSize <= start+size
	}
	return first, ok
}
