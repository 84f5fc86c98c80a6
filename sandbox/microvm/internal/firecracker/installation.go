package firecracker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/cpu"
)

// oldestMinor is the first 1.x release in which a vsock connection made just
// after a restore is safe from the guest's reset of the old ones.
const oldestMinor = 16

var versionLine = regexp.MustCompile(`(?m)^(Firecracker|Jailer) v((\d+)\.(\d+)\.\d+[-+.\w]*)$`)

// An installation is a Firecracker that can be used.
type installation struct {
	version string
	stamp   string // changes when the program is replaced
	jailer  string // empty unless Cordon is root
}

// inspect runs the programs only when Firecracker's file is new to it.
func (d *driver) inspect(ctx context.Context) (*installation, error) {
	info, err := os.Stat(d.Path)
	if err != nil {
		return nil, unavailable(fmt.Sprintf("Firecracker is missing (%v)", err), "install it, or name it in $CORDON_FIRECRACKER")
	}
	found := &installation{stamp: fmt.Sprint(info.Size(), info.ModTime().UnixNano())}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.found != nil && d.found.stamp == found.stamp {
		return d.found, nil
	}
	if found.version, err = askVersion(ctx, d.Path, "Firecracker"); err != nil {
		return nil, err
	}
	if d.jailed {
		if found.jailer, err = findJailer(ctx, d.Path, found.version); err != nil {
			return nil, err
		}
	}
	d.found = found
	return found, nil
}

// askVersion returns the version of a program that calls itself name, if it is supported.
func askVersion(ctx context.Context, path, name string) (string, error) {
	fix := fmt.Sprintf("install Firecracker 1.%d or a later 1.x", oldestMinor)
	var output tail
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = []string{}, &output, &output, time.Second
	if err := cmd.Run(); ctx.Err() != nil {
		return "", fmt.Errorf("ask %s for its version: %w", path, context.Cause(ctx))
	} else if err != nil {
		return "", unavailable(fmt.Sprintf("%s --version failed (%v) and printed %q", path, err, &output), fix)
	}
	match := versionLine.FindStringSubmatch(output.String())
	if match == nil || match[1] != name {
		return "", unavailable(fmt.Sprintf("%s is not %s: --version printed %q", path, name, &output), fix)
	}
	if minor, _ := strconv.Atoi(match[4]); match[3] != "1" || minor < oldestMinor {
		return "", unavailable(fmt.Sprintf("%s is %s %s, which is not supported", path, name, match[2]), fix)
	}
	return match[2], nil
}

func findJailer(ctx context.Context, firecracker, version string) (string, error) {
	const fix = "put the jailer of the same release beside it, or run Cordon as another user"
	// A release names its files firecracker-VERSION-ARCH and jailer-VERSION-ARCH.
	candidates := []string{filepath.Join(filepath.Dir(firecracker), "jailer"), "jailer"}
	if suffix, ok := strings.CutPrefix(filepath.Base(firecracker), "firecracker-"); ok {
		candidates = slices.Insert(candidates, 0, candidates[0]+"-"+suffix)
	}
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		theirs, err := askVersion(ctx, path, "Jailer")
		if err == nil && theirs != version {
			err = unavailable(fmt.Sprintf("%s is version %s, but %s is %s", path, theirs, firecracker, version), fix)
		}
		return path, err
	}
	return "", unavailable(fmt.Sprintf("root runs Firecracker under its jailer, and there is none on PATH or beside %s", firecracker), fix)
}

// key covers all that Firecracker wants unchanged between saving and restoring.
func (i *installation) key() string {
	var host unix.Utsname
	_ = unix.Uname(&host) // It fails only for a bad pointer.
	sum := sha256.Sum256(fmt.Appendln(nil, i.version, i.stamp, kernelArgs, host.Release, host.Version, cpu.Model()))
	return fmt.Sprintf("firecracker-%x", sum[:16])
}
