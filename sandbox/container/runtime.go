package container

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

const (
	runc = "io.containerd.runc.v2"
	// runsc goes through runc's shim, since gVisor's own cannot be given the sandbox's files.
	runsc = "runsc"
)

// findRuntime returns runsc, or containerd's name for another runtime.
func findRuntime(name string) (string, error) {
	switch {
	case name == "" || name == "runc":
		return runc, nil
	case name == runsc || strings.HasPrefix(name, "io.containerd.runsc."):
		if os.Geteuid() != 0 {
			return "", unavailable("gVisor (runsc) needs a range of user ids, which Cordon has only as root", "run Cordon as root, or use --runtime runc")
		}
		return runsc, nil
	// containerd would take a path too, and run it as root.
	case !regexp.MustCompile(`^[\w-]{1,64}(\.[\w-]{1,64}){1,8}$`).MatchString(name):
		return "", fmt.Errorf("unknown runtime %q: use runc, runsc, or containerd's full name for one, such as %s", name, runc)
	}
	return name, nil
}
