package firecracker

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// firstJailID starts a range with room for every process id. It lies above the
// namespace tier's, and neither useradd nor systemd hands it out.
const firstJailID = 0x7100_0000

// isHostRoot is false for the root of a user namespace, who cannot make the jailer's devices.
func isHostRoot() bool {
	if os.Geteuid() != 0 {
		return false
	}
	ids, err := os.ReadFile("/proc/self/uid_map")
	return err != nil || slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"})
}

// jailID returns the user and group of the jail with this keeper. The keeper
// outlives the jail's other processes, so no two jails have the same at once,
// even those of different Cordons.
func jailID(keeper int) (int, error) {
	id := firstJailID + keeper
	for _, file := range []string{"/etc/subuid", "/etc/subgid"} {
		ranges, _ := os.ReadFile(file) // Without the file nothing is set aside.
		if owner := subordinateOwner(string(ranges), id); owner != "" {
			return 0, unavailable(fmt.Sprintf("%s gives %s the id %d, which a jail needs", file, owner, id),
				fmt.Sprintf("keep the ids from %d to %d free", firstJailID, firstJailID+1<<22))
		}
	}
	return id, nil
}

func subordinateOwner(ranges string, id int) string {
	for line := range strings.Lines(ranges) {
		var first, count int
		owner, numbers, _ := strings.Cut(line, ":")
		if _, err := fmt.Sscanf(numbers, "%d:%d", &first, &count); err == nil && first <= id && id < first+count {
			return owner
		}
	}
	return ""
}
