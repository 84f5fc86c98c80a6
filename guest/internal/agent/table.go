package agent

import (
	"errors"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A family is what the reaper knows of a running call.
type family struct {
	stream uint32
	first  int
	exited chan unix.WaitStatus
	// Guarded by the table's mu.
	reaped bool
	cpu    time.Duration
	peak   int64
}

// The table reaps every process in the sandbox, and credits each to its call.
type table struct {
	idle func(last uint32)

	mu       sync.Mutex
	started  sync.Cond
	last     uint32 // the newest stream
	families map[uint32]*family
}

// newTable starts the reaper. It calls idle whenever no process is left.
func newTable(idle func(last uint32)) *table {
	t := &table{idle: idle, families: map[uint32]*family{}}
	t.started.L = &t.mu
	go t.reap()
	return t
}

// adopt runs fork and records the child before the reaper can see it end.
func (t *table) adopt(stream uint32, fork func() (int, error)) (*family, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pid, err := fork()
	if err != nil {
		return nil, err
	}
	f := &family{stream: stream, first: pid, exited: make(chan unix.WaitStatus, 1)}
	t.families[stream], t.last = f, stream
	t.started.Signal()
	return f, nil
}

// skip accounts for a stream that has no process.
func (t *table) skip(stream uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = max(t.last, stream)
	t.started.Signal()
}

// forget returns what the family's ended processes used.
func (t *table) forget(f *family) (cpu time.Duration, peakMemory int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.families, f.stream)
	return f.cpu, f.peak
}

// signal signals each of a stream's processes once.
func (t *table) signal(stream uint32, sig unix.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	pids := members(stream)
	// The first may be too young to have its tag.
	if f := t.families[stream]; f != nil && !f.reaped && !slices.Contains(pids, f.first) {
		pids = append(pids, f.first)
	}
	for _, pid := range pids {
		_ = unix.Kill(pid, sig) // It may have ended.
	}
}

func (t *table) reap() {
	for seen := uint32(0); ; {
		t.mu.Lock()
		for t.last == seen {
			t.started.Wait()
		}
		seen = t.last
		t.mu.Unlock()
		for {
			pid, err := peek(0)
			if errors.Is(err, unix.ECHILD) {
				break
			} else if err == nil {
				t.collect(pid)
			}
		}
		t.idle(seen)
	}
}

func (t *table) collect(pid int) {
	stream, _ := streamOf(pid) // Readable until the process is reaped.
	t.mu.Lock()
	defer t.mu.Unlock()
	var status unix.WaitStatus
	var usage unix.Rusage
	if _, err := unix.Wait4(pid, &status, unix.WALL, &usage); err != nil {
		return
	}
	owner := t.families[stream]
	for _, f := range t.families {
		if f.first == pid && !f.reaped {
			owner, f.reaped = f, true
			f.exited <- status
		}
	}
	if owner != nil {
		owner.cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		owner.peak = max(owner.peak, usage.Maxrss<<10)
	}
}

// empty reports that the sandbox has no process but the agent.
func (t *table) empty() bool {
	_, err := peek(unix.WNOHANG)
	return errors.Is(err, unix.ECHILD)
}

// peek waits for any child to end, and leaves it to be reaped.
func peek(options int) (pid int, err error) {
	var info unix.Siginfo
	err = unix.Waitid(unix.P_ALL, 0, &info, options|unix.WEXITED|unix.WNOWAIT|unix.WALL, nil)
	// si_pid follows three numbers and their padding.
	return int(*(*int32)(unsafe.Add(unsafe.Pointer(&info), 16))), err
}
