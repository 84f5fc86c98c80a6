package container

import (
	"fmt"
	"regexp"
	"strings"
)

const runc = "io.containerd.runc.v2"

// findRuntime returns containerd's name for a runtime.
func findRuntime(name string) (string, error) {
	switch {
	case name == "" || name == "runc":
		return runc, nil
	case name == "runsc" || strings.HasPrefix(name, "io.containerd.runsc."):
		return "", unavailable("gVisor (runsc) lacks the mount calls, descriptor passing and seccomp notification that the guest agent confines a workload with",
			"use --runtime runc, or --tier microvm for a kernel of the sandbox's own")
	// containerd would take a path too, and run it as root.
	case !regexp.MustCompile(`^[\w-]{1,64}(\.[\w-]{1,64}){1,8}$`).MatchString(name):
		return "", fmt.Errorf("unknown runtime %q: use runc, runsc, or containerd's full name for one, such as %s", name, runc)
	}
	return name, nil
}
