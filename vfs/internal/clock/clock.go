// Package clock orders events against file timestamps, which the kernel takes
// from a clock that moves only once a tick.
package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// A Mark is a moment in the order of file timestamps.
type Mark struct {
	// Time is at least the ctime of every change made before the mark.
	Time int64
	// Sharp says that every change after the mark has a later ctime already.
	// Otherwise that holds from when Pass(Time) returns.
	Sharp bool
}

// Set takes a mark by giving mode to the folder at path, which was just made.
//
// Since Linux 6.13, changing an inode whose times were read in the same tick
// takes a precise timestamp, and no later timestamp on the machine is earlier.
// That splits the tick in two without waiting for it to end.
func Set(path string, mode uint32) (Mark, error) {
	now := Coarse()
	var before, after unix.Stat_t
	if err := unix.Stat(path, &before); err != nil {
		return Mark{}, err
	}
	if err := unix.Chmod(path, mode); err != nil {
		return Mark{}, err
	}
	if err := unix.Stat(path, &after); err != nil {
		return Mark{}, err
	}
	m := Mark{Time: max(now, before.Ctim.Nano())}
	m.Sharp = after.Ctim.Nano() > m.Time
	return m, nil
}

// Coarse reads the clock that files are stamped with.
func Coarse() int64 {
	var ts unix.Timespec
	if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &ts) != nil {
		return time.Now().UnixNano()
	}
	return ts.Nano()
}

// Pass waits until a change would be stamped later than t, which takes a tick
// or two at most. It does not wait for a t that is far in the future.
func Pass(t int64) {
	const farAhead = int64(50 * time.Millisecond)
	for now := Coarse(); now <= t && t-now < farAhead; now = Coarse() {
		time.Sleep(250 * time.Microsecond)
	}
}
