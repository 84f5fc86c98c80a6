package worker

import (
	"errors"
	"math"
	"runtime/debug"
	"runtime/metrics"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/wasi"
)

var errOutOfMemory = errors.New("out of memory")

// A linearMemory is a mapping of its own, so that it grows without being copied,
// costs only what is touched, and is gone when its module is.
type linearMemory struct {
	limit    uint64 // zero is none
	reserved []byte
	shown    *wasi.Memory
}

func (m *linearMemory) Allocate(_, most uint64) experimental.LinearMemory {
	if m.limit > 0 {
		most = min(most, m.limit)
	}
	// If this fails, so does Reallocate.
	m.reserved, _ = unix.Mmap(-1, 0, int(max(most, 1)), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	return m
}

// Reallocate ends a module that passes the limit. Told of the failure, most would
// end with an error that hides the cause.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > uint64(len(m.reserved)) || unix.Mprotect(m.reserved[:size], unix.PROT_READ|unix.PROT_WRITE) != nil {
		panic(errOutOfMemory)
	}
	*m.shown = m.reserved[:size]
	return m.reserved[:size]
}

// Free leaves the work to unmap.
func (*linearMemory) Free() {}

func (m *linearMemory) unmap() {
	if m.reserved != nil {
		_ = unix.Munmap(m.reserved) // It was mapped by Allocate.
		m.reserved, *m.shown = nil, nil
	}
}

// A collector frees garbage only at times when no compiled code runs. Go cannot
// interrupt that code, and would spend a processor on trying.
type collector struct {
	sample [1]metrics.Sample
	live   uint64
}

// start leaves collecting to Go, for compiling or interpreting.
func (*collector) start(limit int64) {
	debug.SetGCPercent(200)
	if limit > 0 {
		debug.SetMemoryLimit(limit / 4 * 3)
	}
}

func (*collector) stop() {
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(math.MaxInt64)
}

func (c *collector) collectIfDue() {
	const least = 6 << 20
	if c.used() > c.live+max(c.live/2, least) {
		debug.FreeOSMemory()
		c.live = c.used()
	}
}

func (c *collector) used() uint64 {
	c.sample[0].Name = "/memory/classes/heap/objects:bytes"
	metrics.Read(c.sample[:])
	return c.sample[0].Value.Uint64()
}
