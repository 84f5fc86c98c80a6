package microvm

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox/internal/client"
)

const (
	// consoleKept is enough for a panic's whole report.
	consoleKept = 32 << 10
	// consoleLimit is far more than a sound machine prints in its life.
	consoleLimit = 1 << 20
)

// A console keeps the end of what a machine and its monitor print.
type console struct {
	ready, flooded chan struct{}

	mu      sync.Mutex
	tail    []byte
	total   int
	isReady bool
}

func newConsole() *console {
	return &console{ready: make(chan struct{}), flooded: make(chan struct{})}
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total > consoleLimit {
		return len(p), nil
	}
	if c.total += len(p); c.total > consoleLimit {
		close(c.flooded)
	}
	c.tail = append(c.tail, p...)
	// With the line's end, so that a snapshot has none of it left to print.
	if !c.isReady && bytes.Contains(c.tail[max(0, len(c.tail)-len(p)-64):], []byte(wire.MachineReady+"\r\n")) {
		c.isReady = true
		close(c.ready)
	}
	c.tail = c.tail[max(0, len(c.tail)-consoleKept):]
	return len(p), nil
}

// lines returns the last lines, made safe to show.
func (c *console) lines() (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for line := range strings.Lines(string(c.tail)) {
		if line = strings.TrimSpace(line); line != "" && line != wire.MachineReady {
			lines = append(lines, client.Printable(line))
		}
	}
	return lines
}

// verdict is the guest's own account of its end, if it gave one.
func (c *console) verdict() string {
	for _, line := range slices.Backward(c.lines()) {
		if _, why, ok := strings.Cut(line, "Kernel panic - not syncing: "); ok {
			return "the guest kernel panicked: " + strings.TrimSuffix(why, " ]---")
		}
		if _, why, ok := strings.Cut(line, "cordon-guest: "); ok {
			return "the guest stopped: " + why
		}
	}
	return ""
}

// lastWords is a clause to end an error with, or empty.
func (c *console) lastWords() string {
	lines := c.lines()
	if len(lines) == 0 {
		return ""
	}
	return "; its last output was: " + strings.Join(lines[max(0, len(lines)-3):], " | ")
}
