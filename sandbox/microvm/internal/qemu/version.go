package qemu

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

// checkVersion is for booting only: it would add a tenth to a restore, whose
// snapshot this same program has made.
func (d driver) checkVersion(ctx context.Context) error {
	const oldestMajor, oldestMinor = 6, 2
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, d.Path, "--version")
	cmd.WaitDelay = time.Second
	output, _ := cmd.CombinedOutput() // What it printed says more.
	var major, minor int
	if _, err := fmt.Sscanf(string(output), "QEMU emulator version %d.%d", &major, &minor); err != nil {
		return fmt.Errorf("%w: %s is not QEMU: asked for its version, it said %.200q", sandbox.ErrUnavailable, d.Path, output)
	}
	if major < oldestMajor || major == oldestMajor && minor < oldestMinor {
		return fmt.Errorf("%w: %s is QEMU %d.%d, and %d.%d or later is needed", sandbox.ErrUnavailable, d.Path, major, minor, oldestMajor, oldestMinor)
	}
	return nil
}
