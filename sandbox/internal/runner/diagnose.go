package runner

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/client"
)

// A host holds the facts that explain a refused sandbox.
type host struct {
	maxUserNamespaces, unprivilegedClone, appArmorRestricts string
	filtered, container                                     bool
}

func readHost() host {
	_, docker := os.Stat("/.dockerenv")
	_, podman := os.Stat("/run/.containerenv")
	return host{
		maxUserNamespaces: readText("/proc/sys/user/max_user_namespaces"),
		unprivilegedClone: readText("/proc/sys/kernel/unprivileged_userns_clone"),
		appArmorRestricts: readText("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"),
		filtered:          strings.Contains(readText("/proc/self/status"), "Seccomp:\t2"),
		container:         docker == nil || podman == nil,
	}
}

func readText(path string) string {
	data, _ := os.ReadFile(path) // Most hosts lack most of these.
	return strings.TrimSpace(string(data))
}

const containerFix = "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
	"--security-opt systempaths=unconfined, as an ordinary --user, and put CORDON_HOME on a volume"

// restriction names what on this host refused a namespace or a mount, and the fix.
func (h host) restriction(err error) (cause, fix string) {
	denied := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)
	switch {
	case h.maxUserNamespaces == "0":
		return "user namespaces are switched off (user.max_user_namespaces is 0)", "run: sudo sysctl -w user.max_user_namespaces=15000"
	case denied && h.unprivilegedClone == "0":
		return "user namespaces are reserved for root (kernel.unprivileged_userns_clone is 0)",
			"run: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case denied && h.filtered && h.container:
		return "this container's seccomp filter refuses user namespaces", containerFix
	case denied && h.appArmorRestricts == "1":
		self, _ := os.Executable()
		return "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns is 1)",
			fmt.Sprintf(`allow them for Cordon: echo 'abi <abi/4.0>, profile cordon "%s{,-full}" flags=(unconfined) { userns, }' | `+
				`sudo tee /etc/apparmor.d/cordon && sudo apparmor_parser -r /etc/apparmor.d/cordon`, strings.TrimSuffix(self, "-full"))
	case denied && h.filtered:
		return "a seccomp filter on this process refuses user namespaces",
			"run Cordon outside that sandbox, or lift RestrictNamespaces= in its systemd unit"
	case denied && h.container:
		return "this container does not allow the mounts that a sandbox in user namespaces needs", containerFix
	}
	return "", ""
}

func unavailable(cause, fix string) error {
	return fmt.Errorf("%w %q: %s. To fix it, %s", sandbox.ErrUnavailable, sandbox.Namespace, cause, fix)
}

// diagnoseStart explains why the agent could not be started in its namespaces.
func diagnoseStart(err error, guest string, root bool) error {
	if info, _ := os.Stat(guest); root && errors.Is(err, unix.EACCES) && info != nil && info.Mode()&0o001 == 0 {
		return unavailable("the sandbox's unprivileged user may not run "+guest, "run: chmod a+rx "+guest)
	}
	if cause, fix := readHost().restriction(err); cause != "" {
		return unavailable(cause, fix)
	}
	switch {
	case errors.Is(err, unix.ENOSPC):
		return unavailable("a limit on the number of namespaces has been reached", "raise the user.max_*_namespaces sysctls")
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EINVAL):
		return unavailable(fmt.Sprintf("the kernel refused new user namespaces (%v)", err),
			"run Cordon outside any chroot, on a kernel built with CONFIG_USER_NS")
	}
	return fmt.Errorf("start %s: %w", guest, err)
}

// diagnoseBoot explains why the agent could not build the sandbox.
func diagnoseBoot(err *client.BootError) error {
	during := func(step string) bool { return strings.Contains(err.Failure, step) }
	switch {
	case errors.Is(err, unix.ENOSYS):
		return unavailable("the kernel is too old ("+err.Failure+")", "use Linux 5.15 or later; 5.19 when Cordon runs as root")
	case during("mount an overlay") && (errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENODEV)):
		return unavailable("the kernel refused an overlay ("+err.Failure+")",
			"load the overlay module and put CORDON_HOME on a local file system such as ext4, xfs or btrfs; "+
				"if only that folder's file system is the trouble, use --snapshot")
	case during("host name") || during("network") || during("propagation") || during("a tmpfs") || during("mount /proc:") || during("mount /sys:"):
		if cause, fix := readHost().restriction(err); cause != "" {
			return unavailable(cause, fix)
		}
	}
	return fmt.Errorf("build the sandbox: %w", err)
}
